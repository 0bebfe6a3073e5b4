"""Which LangGraph is installed, and whether it has what a run stands on."""

import functools
import hashlib
import inspect
from importlib import metadata
from pathlib import Path

from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode


def _version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"


LANGGRAPH = _version_of("langgraph")
TESTED = frozenset({("1.0.10", "1.0.8"), ("1.1.10", "1.0.13"), ("1.2.25", "1.1.3"), ("1.3.6", "1.2.0")})
"""The versions of langgraph and langgraph-prebuilt that CI runs on. See tests/versions/."""
_PACKAGES = ("langgraph", "langgraph-prebuilt", "langgraph-checkpoint", "langchain-core")


@functools.cache
def installed() -> dict[str, str]:
    """The packages that run a graph and its tools."""
    return {package: _version_of(package) for package in _PACKAGES}


def is_tested() -> bool:
    return (installed()["langgraph"], installed()["langgraph-prebuilt"]) in TESTED


def why_too_old() -> str | None:
    """Why no run could be trusted here, whatever a self-test says."""
    found = installed()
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
        f"With {package} {installed()[package]}, Forkpoint cannot keep a tool from running unseen. "
        f"To edit and run, upgrade it to {enough} or newer."
    )


@functools.cache
def engine_digest() -> str:
    """Changes with the code that knows LangGraph. A lent engine has no version of its own to ask for."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]
