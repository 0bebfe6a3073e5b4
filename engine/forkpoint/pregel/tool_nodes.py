"""What LangGraph's `ToolNode` and LangChain's tools keep to themselves."""

import inspect
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode

_STATE_NEEDS_CONFIG = (
    hasattr(ToolNode, "_extract_state") and "config" in inspect.signature(ToolNode._extract_state).parameters
)


def state_in(node: ToolNode, input: Any, config: RunnableConfig) -> Any:
    """The graph's state, whether the node was given all of it or sent one call."""
    extract: Callable[..., Any] = node._extract_state
    return extract(input, config) if _STATE_NEEDS_CONFIG else extract(input)


def wrappers(node: ToolNode) -> list[Callable[..., Any] | None]:
    """The sync and the async middleware around the node's calls."""
    return [getattr(node, "_wrap_tool_call", None), getattr(node, "_awrap_tool_call", None)]


def is_wrapped(node: ToolNode) -> bool:
    return any(wrappers(node))


def combine(original: Callable[..., Any], node: ToolNode, outputs: list[Any], *args: Any) -> Any:
    """A recorded outcome may be a list of messages and `Command`s, which an older node does not expect."""
    parts = [part for output in outputs for part in (output if isinstance(output, list) else [output])]
    return original(node, parts, *args)


def without_injected(tool: BaseTool, arguments: dict[str, Any]) -> dict[str, Any]:
    return tool._filter_injected_args(arguments)
