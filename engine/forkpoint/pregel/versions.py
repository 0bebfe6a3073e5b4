"""Which LangGraph is installed, and whether Forkpoint is tested on it."""

import functools
import hashlib
from importlib import metadata
from pathlib import Path


def _version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"


LANGGRAPH = _version_of("langgraph")
TESTED = frozenset({("1.0.10", "1.0.8"), ("1.1.10", "1.0.13"), ("1.2.25", "1.1.3"), ("1.3.7", "1.2.0")})
"""The versions of langgraph and langgraph-prebuilt that CI runs on. See tests/versions/."""
_PACKAGES = ("langgraph", "langgraph-prebuilt", "langgraph-checkpoint", "langchain-core")


@functools.cache
def installed() -> dict[str, str]:
    """The packages that run a graph and its tools."""
    return {package: _version_of(package) for package in _PACKAGES}


def is_tested() -> bool:
    return (installed()["langgraph"], installed()["langgraph-prebuilt"]) in TESTED


@functools.cache
def engine_digest() -> str:
    """Changes with the code that knows LangGraph. A lent engine has no version of its own to ask for."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]
