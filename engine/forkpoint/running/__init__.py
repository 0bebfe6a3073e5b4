"""Running the user's graph: execution, breakpoints, the rule for tools, repeat and check."""

from forkpoint.deferred import on_first_use

__getattr__ = on_first_use(__name__)
