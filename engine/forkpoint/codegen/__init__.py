"""Generated Python."""

from forkpoint.deferred import on_first_use

__getattr__ = on_first_use(__name__)
