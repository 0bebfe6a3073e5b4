"""What the fronts ask of the engine, and the process in which the engine answers."""

from forkpoint.deferred import on_first_use

__getattr__ = on_first_use(__name__)
