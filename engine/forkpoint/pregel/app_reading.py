"""Reads a checkpoint the way that the app's own LangGraph will, with none of Forkpoint's lineage."""

from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.pregel._checkpoint import channels_from_checkpoint

from forkpoint.graphs.program import Graph
from forkpoint.pregel.compat import DeltaChannel


def channel_values(
    graph: Graph | None, saver: BaseCheckpointSaver[Any], saved: CheckpointTuple
) -> dict[str, Any]:
    """The stored values, with the graph's delta channels rebuilt by the saver's own walk."""
    specs = {
        name: spec
        for name, spec in (graph.channels if graph else {}).items()
        if isinstance(spec, DeltaChannel)
    }
    if not specs:
        return {**saved.checkpoint["channel_values"]}
    channels, _ = channels_from_checkpoint(specs, saved.checkpoint, saver=saver, config=saved.config)
    return saved.checkpoint["channel_values"] | {name: channel.get() for name, channel in channels.items()}
