"""Runs one node for a saved test. This file is copied into each, so it imports only LangGraph."""

import asyncio
import contextlib
import dataclasses
import functools
import inspect
import math
from collections.abc import Collection, Iterator
from typing import Any
from unittest import SkipTest, mock

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver, empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send
from pydantic import BaseModel


def comparable(value: Any) -> Any:
    """The value without what differs between any two runs."""
    if isinstance(value, BaseMessage):
        calls = [(call["name"], call["args"]) for call in getattr(value, "tool_calls", [])]
        return value.type, value.text, calls, getattr(value, "status", None)
    if isinstance(value, Send):
        return value.node, comparable(value.arg)
    if isinstance(value, BaseModel):
        return type(value).__name__, comparable(dict(value))
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return type(value).__name__, comparable(fields)
    if isinstance(value, dict):
        is_message_or_call = {"role", "content"} <= value.keys() or {"name", "args"} <= value.keys()
        ignored = ("id", "tool_call_id") if is_message_or_call else ("remaining_steps", "is_last_step")
        return {key: comparable(item) for key, item in value.items() if key not in ignored}
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value]
    if hasattr(value, "tolist"):
        return comparable(value.tolist())
    return "(NaN)" if isinstance(value, float) and math.isnan(value) else value


def outcome(writes: list[tuple[str, Any]]) -> dict[str, Any]:
    """What a node wrote to the state, and where it sent the graph."""
    hidden = ("__pregel", "__interrupt", "__resume", "__error", "__no_writes", "__return")
    routes = {name for name, _ in writes if name.startswith(("branch:", "join:"))}
    return {
        "update": [write for write in writes if write[0] not in routes and not write[0].startswith(hidden)],
        "next": sorted({name.rpartition(":")[2] for name in routes}),
        "sends": [value for name, value in writes if name == "__pregel_tasks"],
    }


def without(keys: Collection[str], value: Any) -> Any:
    """A `Send` may pass on untracked values, which no checkpoint holds."""
    if isinstance(value, dict):
        return {key: without(keys, item) for key, item in value.items() if key not in keys}
    return [without(keys, item) for item in value] if isinstance(value, list | tuple) else value


class NotAllowed(BaseException):
    """Passes the `except Exception` of nodes and middleware."""


@contextlib.contextmanager
def only_tools(allowed: Collection[str]) -> Iterator[None]:
    """Skip the test at a call of any other tool, before that acts."""
    held = []

    def guarded(method: Any) -> Any:
        def run(tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
            if not any(name.casefold() in ("*", tool.name.casefold()) for name in allowed):
                held.append(tool.name)
                raise NotAllowed(tool.name)
            return method(tool, *args, **kwargs)

        return run

    try:
        with mock.patch.multiple(BaseTool, run=guarded(BaseTool.run), arun=guarded(BaseTool.arun)):
            yield
    except BaseException:
        if not held:
            raise
    if held:
        raise SkipTest(f"It calls the tool {held[0]!r}. Add that to ALLOWED to let it run for real.")


@contextlib.contextmanager
def in_memory(saver: InMemorySaver, apps_store: Any) -> Iterator[None]:
    """Keep every graph away from its own saver and store, also one that a node runs."""
    store = InMemoryStore()

    def redirected(method: Any) -> Any:
        def call(graph: Any, *args: Any, **kwargs: Any) -> Any:
            own = {"checkpointer": saver} if isinstance(graph.checkpointer, BaseCheckpointSaver) else {}
            return method(graph.copy({**own, "store": store, "cache": None}), *args, **kwargs)

        return call

    def diverted(method: Any, instead: Any) -> Any:
        return lambda each, ops: instead(ops) if each is apps_store else method(each, ops)

    names = [start + name for name in ("stream", "get_state", "bulk_update_state") for start in ("", "a")]
    with contextlib.ExitStack() as patches:
        for name in names:
            patches.enter_context(mock.patch.object(Pregel, name, redirected(getattr(Pregel, name))))
        # A node may name the store by the app's own variable.
        for name in ("batch", "abatch") if apps_store else ():
            own = diverted(getattr(type(apps_store), name), getattr(store, name))
            patches.enter_context(mock.patch.object(type(apps_store), name, own))
        yield


def run_node(
    owner: Any,
    node: str,
    channels: dict[str, Any],
    answers: Collection[Any] = (),
    *,
    settings: dict[str, Any],
    allowed: Collection[str],
) -> dict[str, Any]:
    """Run one node of a graph from these channel values, and give its `outcome`."""
    saver = InMemorySaver()
    runner = owner.copy({"checkpointer": saver, "context_schema": settings["context_schema"]})
    config = settings["config"]
    thread: Any = {**config, "configurable": {**config["configurable"], "checkpoint_ns": ""}}
    versions: Any = dict.fromkeys(channels, saver.get_next_version(None, None))
    checkpoint: Any = {**empty_checkpoint(), "channel_values": channels, "channel_versions": versions}
    start = saver.put(thread, checkpoint, {"source": "update", "step": 0, "parents": {}}, versions)

    def invoke(input: Any) -> None:
        options = {"context": settings["context"], "interrupt_after": [node]}
        try:
            runner.invoke(input, thread, **options)
        except (NotImplementedError, TypeError) as error:
            if "sync" not in str(error).lower():
                raise
            # The node has async parts. What it has finished so far is kept.
            asyncio.run(runner.ainvoke(input, thread, **options))

    def is_finished() -> bool:
        newest = saver.get_tuple(thread)
        return bool(newest and newest.config != start)

    def go_on(input: Any) -> Any:
        """Run past the pauses that a subgraph was compiled with. Gives the questions that wait then."""
        for _ in range(1000):
            invoke(input)
            input, asked = None, runner.get_state(thread).interrupts
            if asked or is_finished():
                return asked
        raise AssertionError("The node's subgraph does not end.")

    with only_tools(allowed), in_memory(saver, settings["store"]):
        asked = go_on(None)
        for answer in answers:
            assert asked, "The node asks fewer questions than it did."
            asked = go_on(Command(resume={asked[0].id: answer}))
        assert is_finished(), "The node stops at a question that it did not ask."
    saved = saver.get_tuple(start)
    return outcome([(name, value) for _, name, value in (saved and saved.pending_writes) or ()])


def referents(item: Any) -> list[Any]:
    if isinstance(item, dict | list | tuple):
        return [*(item.values() if isinstance(item, dict) else item)] if len(item) <= 100 else []
    if isinstance(item, functools.partial):
        return [item.func, item.args, item.keywords]
    if inspect.ismethod(item):
        return [item.__func__, item.__self__]
    if inspect.isfunction(item):
        found, codes = [], [item.__code__]
        for cell in item.__closure__ or ():
            with contextlib.suppress(ValueError):
                found.append(cell.cell_contents)
        for code in codes if "site-packages" not in item.__code__.co_filename else ():
            codes += filter(inspect.iscode, code.co_consts)
            named = [item.__globals__.get(name) for name in code.co_names]
            found += named + [
                vars(m).get(name) for m in filter(inspect.ismodule, named) for name in code.co_names
            ]
        return found
    if isinstance(item, type | Pregel) or inspect.ismodule(item) or not hasattr(item, "__dict__"):
        return []
    return [*vars(item).values(), *filter(inspect.isfunction, vars(type(item)).values())]


def graphs_in(owner: Any, node: str, name: str) -> list[Any]:
    """The graphs of this name that a node's code or tools refer to, nearest first."""
    seen: dict[int, Any] = {}
    level = [owner.nodes[node].bound]
    for _ in range(20):
        level = [seen.setdefault(id(item), item) for item in level if id(item) not in seen]
        level = [inner for item in level for inner in referents(item)]
    return [item for item in seen.values() if isinstance(item, Pregel) and name_of(item) == name]


def name_of(graph: Any) -> str:
    return str((graph.config or {}).get("metadata", {}).get("lc_agent_name") or graph.name)
