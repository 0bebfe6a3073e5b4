"""An Agent Server as a source. It gives out JSON snapshots, from which checkpoints are rebuilt."""

from forkpoint.deferred import on_first_use

__getattr__ = on_first_use(__name__)
