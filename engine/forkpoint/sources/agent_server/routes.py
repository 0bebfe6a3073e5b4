"""Where a finished task led. A server gives out neither that nor a `Send`'s argument, so the graph is asked.

Reading a thread must do nothing else, so a router is called only if its code can do no more than look at
the state. Any other is asked when the user acts on the snapshot.
"""

import builtins
import dis
import enum
import functools
import inspect
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

import langsmith
from langgraph.types import Send

from forkpoint.graphs import code
from forkpoint.graphs.program import Graph
from forkpoint.pregel import layout, routers
from forkpoint.values.codec import Codec, is_data_class

Route = tuple[str, Any]
"""A write that makes a node pending: its channel and its value."""

_PREBUILT = ("langchain.agents.", "langgraph.prebuilt.")
_REACHING_OUT = {"open", "print", "input", "exec", "eval", "__import__", "breakpoint", "globals", "exit"}
_DATA = (str, bytes, int, float, type(None), enum.Enum)


def _only_looks(item: Any, seen: tuple[Any, ...] = ()) -> bool:
    if isinstance(item, _DATA) or any(item is each for each in seen):
        return True
    if isinstance(item, type):
        return item is Send or is_data_class(item)
    if type(item) in (list, tuple, set, frozenset, dict):
        return all(
            _only_looks(each, (*seen, item)) for each in (item.values() if type(item) is dict else item)
        )
    if not isinstance(item, FunctionType):
        return False
    if item.__module__.startswith(_PREBUILT):
        return True
    steps = [step for body in code.bodies(item.__code__) for step in dis.get_instructions(body)]
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    if names & _REACHING_OUT or any(s.opname in ("IMPORT_NAME", "STORE_GLOBAL") for s in steps):
        return False
    used = [
        item.__globals__.get(name) for name in names if name in item.__globals__ or name not in vars(builtins)
    ]
    used += [*inspect.getclosurevars(item).nonlocals.values(), item.__defaults__, item.__kwdefaults__]
    return all(_only_looks(each, (*seen, item)) for each in used)


def branches(graph: Graph, node: str) -> list[Any]:
    builder = getattr(graph, "builder", None)
    return [*builder.branches.get(node, {}).values()] if builder else []


@functools.lru_cache(1024)
def _can_be_asked(graph: Graph, node: str) -> bool:
    functions = [code.function_of(branch.path) for branch in branches(graph, node)]
    return all(
        isinstance(function, FunctionType)
        and not inspect.iscoroutinefunction(function)
        and len(inspect.signature(function).parameters) == 1
        and _only_looks(function)
        for function in functions
    )


@functools.lru_cache(1024)
def by_edges(graph: Graph, node: str) -> tuple[Route, ...]:
    builder = getattr(graph, "builder", None)
    if builder is None:
        return ()
    plain = [
        (layout.trigger(end), None) for start, end in builder.edges if start == node and end != layout.END
    ]
    joins = [name for name in graph.channels if layout.is_join(name) and node in layout.joined(name)]
    return (*sorted(plain), *((name, node) for name in joins))


def by_routers(
    graph: Graph, node: str, values: Mapping[str, Any], updates: Sequence[Route], step: int, codec: Codec
) -> list[Route] | None:
    """What the node's routers say to the values before its step and its own updates. None if unknown."""
    if not branches(graph, node):
        return []
    if not _can_be_asked(graph, node):
        return None
    try:
        state, own = codec.copy([dict(values), [*updates]], runnable=True)
        with langsmith.tracing_context(enabled=False):
            decided = routers.ask_in_place(graph, node, state, own, step)
    except Exception:
        # The user's code may raise anything on values from an earlier version of it.
        return None
    return [(channel, codec.freeze(value)) for channel, value in decided]


@functools.lru_cache(1024)
def may_go_to(graph: Graph, node: str) -> bool:
    """Whether the node can choose its successor itself, with `Command(goto)`."""
    builder = getattr(graph, "builder", None)
    if builder is None or node not in builder.nodes:
        return False
    functions = [item for item in code.mentioned(graph.nodes[node].bound) if isinstance(item, FunctionType)]
    constants = [
        constant
        for function in functions
        if not function.__module__.startswith(_PREBUILT)
        for body in code.bodies(function.__code__)
        for constant in body.co_consts
    ]
    return bool(builder.nodes[node].ends) or any(type(each) is tuple and "goto" in each for each in constants)


def likelihood(graph: Graph, node: str, target: str, *, was_asked: bool) -> int:
    """How well the node explains that `target` became pending, where no edge or router does."""
    builder = getattr(graph, "builder", None)
    if builder and node in builder.nodes and target in (builder.nodes[node].ends or ()):
        return 2
    ends = [branch.ends for branch in branches(graph, node) if not was_asked]
    if any(each and target in each.values() for each in ends):
        return 2
    return int(may_go_to(graph, node) or any(not each for each in ends))
