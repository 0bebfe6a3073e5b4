"""Calls a node's routers outside a run, as LangGraph calls them at the end of that node's task."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as names
from langgraph._internal._config import DEFAULT_RECURSION_LIMIT
from langgraph._internal._scratchpad import PregelScratchpad
from langgraph._internal._typing import MISSING
from langgraph.channels import BaseChannel
from langgraph.pregel import Pregel
from langgraph.pregel._algo import PregelTaskWrites, local_read
from langgraph.pregel._write import ChannelWrite


def ask_in_place(
    graph: Pregel[Any, Any, Any, Any],
    node: str,
    values: Mapping[str, Any],
    updates: Sequence[tuple[str, Any]],
    step: int,
) -> list[tuple[str, Any]]:
    """The writes of sync routers that take only the state. They see `values` with the node's `updates`."""
    specs = graph.channels.items()
    channels = {n: c.from_checkpoint(values.get(n, MISSING)) for n, c in specs if isinstance(c, BaseChannel)}
    managed: Any = {name: spec for name, spec in specs if name not in channels}
    pad = PregelScratchpad(
        step=step,
        stop=step + (graph.config or {}).get("recursion_limit", DEFAULT_RECURSION_LIMIT),
        call_counter=int,
        interrupt_counter=int,
        get_null_resume=lambda _: None,
        resume=[],
        subgraph_counter=int,
    )
    writes: list[tuple[str, Any]] = []
    read = partial(local_read, pad, channels, managed, PregelTaskWrites((), node, updates, ()))
    config: RunnableConfig = {
        "configurable": {names.CONFIG_KEY_SEND: writes.extend, names.CONFIG_KEY_READ: read}
    }
    for writer in graph.nodes[node].writers:
        if not isinstance(writer, ChannelWrite):
            writer.invoke(None, config)
    return writes
