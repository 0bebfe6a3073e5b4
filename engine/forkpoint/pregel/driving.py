"""Runs a graph to its next stop, in the same way on every version of LangGraph."""

import contextlib
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONFIG_KEY_CACHE
from langgraph.pregel import Pregel

from forkpoint.pregel import draining


async def drive(
    graph: Pregel[Any, Any, Any, Any],
    input: Any,
    config: RunnableConfig,
    *,
    context: Any,
    control: draining.Drain,
    hear: Callable[[Any], None] | None,
) -> None:
    """Returns when the graph ends, pauses or is drained. `hear` gets each message and piece of one."""
    # A subgraph has a node cache of its own, which only this switches off.
    config = {
        **config,
        "configurable": config["configurable"] | {CONFIG_KEY_CACHE: None, draining.KEY: control},
    }
    stream: Any = graph.astream(
        input,
        config,
        context=context,
        stream_mode=["messages"] if hear else [],
        subgraphs=bool(hear),
        durability="sync",
    )
    async with contextlib.aclosing(stream):
        async for _, _, (message, _) in stream:
            if hear:
                hear(message)
