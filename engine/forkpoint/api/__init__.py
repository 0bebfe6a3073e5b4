"""What the manual names: `Debugger`, `Thread`, `Snapshot` and `Run`."""

from forkpoint.deferred import on_first_use

__getattr__ = on_first_use(__name__)
