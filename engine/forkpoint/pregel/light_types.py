"""Imports `Send`, `Interrupt` and the channels without LangSmith, for a process that only reads.

`langgraph.types` imports `Runnable` for two annotations that nothing evaluates. That one name brings in
LangChain's tracers and LangSmith's client, which take longer than all that reading needs.
"""

import importlib
from typing import Any

from langchain_core import runnables


def import_types() -> None:
    """Call it before another thread imports LangChain, and only where no graph will be loaded."""
    exported = vars(runnables)
    if "Runnable" in exported:
        return
    exported["Runnable"] = Any
    try:
        importlib.import_module("langgraph.types")
    finally:
        del exported["Runnable"]
