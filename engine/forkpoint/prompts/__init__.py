"""What a step asked its model: rebuilt, shown, changed, sampled and continued from."""

from forkpoint.deferred import on_first_use

__getattr__ = on_first_use(__name__)
