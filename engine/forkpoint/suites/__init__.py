"""Suites: recorded tasks in one file, which are checked without their source."""

from forkpoint.deferred import on_first_use

__getattr__ = on_first_use(__name__)
