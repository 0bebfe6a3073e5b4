"""How a node has to be called. No checkpoint says whether the app used `invoke` or `ainvoke`."""

import dis
import inspect
import sqlite3
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode

from forkpoint.graphs import code
from forkpoint.pregel import tool_nodes

_DEPTH = 60
"""Each middleware wraps the next in a few closures."""
_TWINS = ("_run", "_arun", "_generate", "_agenerate")


class Manner(NamedTuple):
    is_sync: bool
    """Its async side would fail, and its sync side would not."""
    is_homebound: bool
    """It uses a connection that works only on the thread that made it."""


def manner_of(steps: Sequence[Any]) -> Manner:
    """`steps` are the node's runnables. Call this on any thread but the one that imported them."""
    nodes = [item for item in code.mentioned([*steps], depth=3) if isinstance(item, ToolNode)]
    wrappers = [wrapper for node in nodes for wrapper in tool_nodes.wrappers(node)]
    items = code.mentioned([*steps, *wrappers], depth=_DEPTH)
    missing = {inspect.iscoroutinefunction(each) for each in _functions(items) if _is_missing(each)}
    is_async_only = any(getattr(item, "func", True) is None for item in items if _has_two_sides(item))
    return Manner(missing == {True} and not is_async_only, any(map(_is_homebound, items)))


def _has_two_sides(item: Any) -> bool:
    return isinstance(item, BaseTool) or type(item).__name__ == "RunnableCallable"


def _functions(items: Sequence[Any]) -> Iterator[FunctionType]:
    for item in items:
        if isinstance(item, FunctionType):
            yield item
        elif isinstance(item, BaseTool | BaseChatModel):
            twins = (getattr(type(item), name, None) for name in _TWINS)
            yield from (twin for twin in twins if isinstance(twin, FunctionType))


def _is_missing(function: FunctionType) -> bool:
    """Whether it only raises, as the side of a middleware, tool or model that nobody wrote does."""
    is_twin = function.__name__ in _TWINS or function.__name__.startswith(("wrap_", "awrap_"))
    return is_twin and not any(
        step.opname in ("RETURN_VALUE", "RETURN_CONST") for step in dis.get_instructions(function)
    )


def _is_homebound(item: Any) -> bool:
    connection = item.connection if isinstance(item, sqlite3.Cursor) else item
    try:
        if isinstance(connection, sqlite3.Connection):
            connection.cursor().close()
    except sqlite3.ProgrammingError:
        return True
    return False
