"""Runs a graph to its next stop, in the same way on every version of LangGraph."""

import contextlib
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler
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
    listener: BaseCallbackHandler | None = None,
    streams: bool = False,
) -> None:
    """Returns when the graph ends, pauses or is drained. `streams` has every model stream its reply."""
    # A subgraph has a node cache of its own, which only this switches off.
    config = {
        **config,
        "configurable": config["configurable"] | {CONFIG_KEY_CACHE: None, draining.KEY: control},
    }
    if listener:
        config["callbacks"] = [*cast(list[BaseCallbackHandler], config.get("callbacks") or []), listener]
    stream: Any = graph.astream(
        input,
        config,
        context=context,
        stream_mode=["messages"] if streams else [],
        subgraphs=streams,
        durability="sync",
    )
    async with contextlib.aclosing(stream):
        async for _ in stream:
            pass
