"""Finding threads: the filter language, and a cache of facts about each thread that answers it."""

from forkpoint.deferred import on_first_use

__getattr__ = on_first_use(__name__)
