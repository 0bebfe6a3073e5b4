"""Lets a run number the questions and subgraphs of each tool call in a `ToolNode` itself.

LangGraph runs a node's calls side by side on one pair of counters. Whichever call gets there first takes
the first answer and resumes the first subgraph, even if those belong to another call.
"""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any, Protocol

from langchain_core.runnables import RunnableConfig, get_config_list
from langgraph._internal import _constants as names
from langgraph.prebuilt import tool_node

from forkpoint.pregel import layout

_KEY = "__forkpoint_counters"
_shared_configs: Any = getattr(tool_node, "_configs_for_tool_calls", None)


class Counters(Protocol):
    """Those of one task."""

    def answer_for(self, call_id: str, question: Any) -> int:
        """The position of the call's next answer, or the number of answers if it has to ask."""

    def subgraph_for(self, call_id: str) -> int:
        """The number of the next subgraph that the call runs."""


class MakesCounters(Protocol):
    def __call__(self, checkpoint_id: str, task_id: str, answered: int, /) -> Counters: ...


class _AllAnswers(list[Any]):
    """`interrupt()` stores the answers up to the one it took, which would lose other calls' later ones."""

    def __getitem__(self, index: Any) -> Any:
        return [*self] if isinstance(index, slice) else super().__getitem__(index)


def configurable(make: MakesCounters) -> dict[str, Any]:
    """What a run's `configurable` needs for that. Runs without it are not affected."""
    if _shared_configs:
        tool_node._configs_for_tool_calls = _separate_configs
    else:
        tool_node.get_config_list = _config_list  # type: ignore[attr-defined, assignment]
    return {_KEY: make}


def _separate_configs(config: RunnableConfig, tool_calls: list[Any]) -> list[RunnableConfig]:
    return _with_own_counters(config, _shared_configs(config, tool_calls), tool_calls)


def _config_list(config: RunnableConfig, length: int) -> list[RunnableConfig]:
    """Before LangGraph 1.3 a `ToolNode` tells only how many calls it has, and names none in their configs."""
    configs = get_config_list(config, length)
    if _KEY not in config.get("configurable", {}):
        return configs
    tool_calls = sys._getframe(1).f_locals["tool_calls"]
    for own, call in zip(configs, tool_calls, strict=True):
        own["metadata"] = {**own.get("metadata", {}), layout.TOOL_CALL_ID: call["id"]}
    return _with_own_counters(config, configs, tool_calls)


def _with_own_counters(
    config: RunnableConfig, configs: list[RunnableConfig], tool_calls: list[Any]
) -> list[RunnableConfig]:
    place = config.get("configurable", {})
    ids: Sequence[str] = [call["id"] for call in tool_calls]
    if _KEY not in place or len(ids) < 2 or not all(ids):
        return configs
    pad = place[names.CONFIG_KEY_SCRATCHPAD]
    _, checkpoint_id = layout.enclosing({"parents": place.get(names.CONFIG_KEY_CHECKPOINT_MAP)}) or ("", "")
    counters: Counters = place[_KEY](checkpoint_id, place[names.CONFIG_KEY_TASK_ID], len(pad.resume))

    def own_config(shared: RunnableConfig, call_id: str) -> RunnableConfig:
        own = dataclasses.replace(
            pad,
            resume=_AllAnswers(pad.resume),
            # The caller is `interrupt(value)`, which tells its counter nothing.
            interrupt_counter=lambda: counters.answer_for(call_id, sys._getframe(1).f_locals.get("value")),
            subgraph_counter=lambda: counters.subgraph_for(call_id),
        )
        return {**shared, "configurable": shared["configurable"] | {names.CONFIG_KEY_SCRATCHPAD: own}}

    return [*map(own_config, configs, ids)]
