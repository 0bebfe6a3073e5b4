"""Loading a user's graph, and what can be learned from it without running it."""

from forkpoint.deferred import on_first_use

__getattr__ = on_first_use(__name__)
