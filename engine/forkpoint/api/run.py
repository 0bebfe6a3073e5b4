"""`Run` has moved to `thread`."""

from forkpoint.api.thread import Run

__all__ = ["Run"]
