"""Reading and revising messages."""

from forkpoint.deferred import on_first_use

__getattr__ = on_first_use(__name__)
