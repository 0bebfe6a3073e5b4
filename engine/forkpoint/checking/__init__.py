"""Trying today's code, or a playground variant, on the recorded tasks of many threads."""

from forkpoint.deferred import on_first_use

__getattr__ = on_first_use(__name__)
