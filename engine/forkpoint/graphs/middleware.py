"""The nodes that `create_agent` makes of middleware. Their names tell them, so no graph is needed."""

from typing import NamedTuple

from forkpoint.pregel.layout import END, START

_WRAPPED = {"before_agent": START, "before_model": "model", "after_model": "model", "after_agent": END}


class Hook(NamedTuple):
    middleware: str
    moment: str
    """Such as `before_model`."""

    @property
    def wrapped(self) -> str:
        """The node that it runs before or after."""
        return _WRAPPED[self.moment]


def hook_of(node: str) -> Hook | None:
    """None for a node that is not middleware."""
    middleware, _, moment = node.rpartition(".")
    return Hook(middleware, moment) if middleware and moment in _WRAPPED else None
