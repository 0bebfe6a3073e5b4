"""Sums up many threads from their index."""

from forkpoint.deferred import on_first_use

__getattr__ = on_first_use(__name__)
