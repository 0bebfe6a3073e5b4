"""Whether the installed LangGraph has what a run stands on."""

import inspect

from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode

from forkpoint.pregel import versions


def why_too_old() -> str | None:
    """Why no run could be trusted here, whatever a self-test says."""
    found = versions.installed()
    if found["langgraph"].startswith("0."):
        return (
            f"LangGraph {found['langgraph']} gives wrong forks. To edit and run, upgrade it to 1.0 or newer."
        )
    if "store" in inspect.signature(getattr(ToolNode, "_parse_input", lambda: None)).parameters:
        return _cannot_hold("langgraph-prebuilt", "1.0.2")
    if not hasattr(BaseTool, "_filter_injected_args") and found["langchain-core"].startswith("1.0."):
        return _cannot_hold("langchain-core", "1.1")
    return None


def _cannot_hold(package: str, enough: str) -> str:
    return (
        f"With {package} {versions.installed()[package]}, Forkpoint cannot keep a tool from running unseen. "
        f"To edit and run, upgrade it to {enough} or newer."
    )
