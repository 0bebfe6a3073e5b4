"""`Snapshot` has moved to `thread`."""

from forkpoint.api.thread import Snapshot

__all__ = ["Snapshot"]
