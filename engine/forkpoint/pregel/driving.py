"""Runs a graph to its next stop, in the same way on every version of LangGraph."""

import contextlib
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONFIG_KEY_CACHE
from langgraph.errors import GraphDrained
from langgraph.pregel import Pregel
from langgraph.runtime import RunControl


async def drive(
    graph: Pregel[Any, Any, Any, Any],
    input: Any,
    config: RunnableConfig,
    *,
    context: Any,
    control: RunControl,
    hear: Callable[[Any], None] | None,
) -> None:
    """Returns when the graph ends, pauses or is drained. `hear` gets each message and piece of one."""
    # A subgraph has a node cache of its own, which only this switches off.
    config = {**config, "configurable": config["configurable"] | {CONFIG_KEY_CACHE: None}}
    stream: Any = graph.astream(
        input,
        config,
        context=context,
        stream_mode=["messages"] if hear else [],
        subgraphs=bool(hear),
        durability="sync",
        control=control,
    )
    with contextlib.suppress(GraphDrained):
        async with contextlib.aclosing(stream):
            async for _, _, (message, _) in stream:
                if hear:
                    hear(message)
