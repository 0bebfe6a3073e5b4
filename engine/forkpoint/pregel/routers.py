"""Calls a node's routers outside a run, as LangGraph calls them at the end of that node's task."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as names
from langgraph._internal._config import DEFAULT_RECURSION_LIMIT, ensure_config
from langgraph._internal._scratchpad import PregelScratchpad
from langgraph._internal._typing import MISSING
from langgraph.channels import BaseChannel
from langgraph.pregel import Pregel
from langgraph.pregel._algo import PregelTaskWrites, local_read
from langgraph.pregel._write import ChannelWrite
from langgraph.runtime import Runtime

Graph = Pregel[Any, Any, Any, Any]


def static_writes(graph: Graph, node: str, output: Any) -> list[tuple[str, Any]]:
    """What LangGraph writes for a node's output before it asks any router."""
    writes: list[tuple[str, Any]] = []
    config: RunnableConfig = {"configurable": {names.CONFIG_KEY_SEND: writes.extend}}
    for writer in graph.nodes[node].writers:
        if isinstance(writer, ChannelWrite):
            writer._write(output, config)
    return writes


def routers_of(graph: Graph, node: str) -> list[Any]:
    return [writer for writer in graph.nodes[node].writers if not isinstance(writer, ChannelWrite)]


def _scratchpad(step: int, stop: int) -> PregelScratchpad:
    return PregelScratchpad(
        step=step,
        stop=stop,
        call_counter=int,
        interrupt_counter=int,
        get_null_resume=lambda _: None,
        resume=[],
        subgraph_counter=int,
    )


def task_keys(
    graph: Graph,
    node: str,
    channels: Mapping[str, Any],
    writes: list[tuple[str, Any]],
    runtime: Runtime[Any],
    *,
    step: int,
    stop: int,
) -> RunnableConfig:
    """What makes a config that of the node's task: its routers read `channels`, and add to `writes`."""
    managed = {name: spec for name, spec in graph.channels.items() if not isinstance(spec, BaseChannel)}
    read = partial(local_read, _scratchpad(step, stop), channels, managed, PregelTaskWrites((), node, [], ()))
    return {
        "metadata": {"langgraph_node": node, "langgraph_step": step},
        "configurable": {
            names.CONFIG_KEY_SEND: writes.extend,
            # The values are final. A "fresh" read would clear those that last for one step only.
            names.CONFIG_KEY_READ: lambda select, fresh=False: read(select),
            names.CONFIG_KEY_RUNTIME: runtime,
        },
    }


def task_config(root: Graph, given: RunnableConfig, own: RunnableConfig) -> RunnableConfig:
    """The graph's config, under that of the run, under the task's own keys."""
    config = ensure_config(root.config, given)
    config["metadata"] |= own["metadata"]
    config["configurable"] |= own["configurable"]
    return config


def ask_in_place(
    graph: Graph,
    node: str,
    values: Mapping[str, Any],
    updates: Sequence[tuple[str, Any]],
    step: int,
) -> list[tuple[str, Any]]:
    """The writes of sync routers that take only the state. They see `values` with the node's `updates`."""
    specs = graph.channels.items()
    channels = {n: c.from_checkpoint(values.get(n, MISSING)) for n, c in specs if isinstance(c, BaseChannel)}
    managed: Any = {name: spec for name, spec in specs if name not in channels}
    pad = _scratchpad(step, step + (graph.config or {}).get("recursion_limit", DEFAULT_RECURSION_LIMIT))
    writes: list[tuple[str, Any]] = []
    read = partial(local_read, pad, channels, managed, PregelTaskWrites((), node, updates, ()))
    config: RunnableConfig = {
        "configurable": {names.CONFIG_KEY_SEND: writes.extend, names.CONFIG_KEY_READ: read}
    }
    for router in routers_of(graph, node):
        router.invoke(None, config)
    return writes
