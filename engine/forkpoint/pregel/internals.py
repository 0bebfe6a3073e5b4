"""The parts of LangGraph's runtime, mostly private, that only changing or running a snapshot needs."""

from langgraph.pregel import _checkpoint
from langgraph.pregel._algo import PregelTaskWrites, apply_writes
from langgraph.pregel.main import _coerce_context as coerce_context
from langsmith import tracing_context

__all__ = ["PregelTaskWrites", "apply_writes", "coerce_context", "replay", "tracing_context"]

replay = getattr(_checkpoint, "_replay", None)
"""Rebuilds any kind of channel from its history. Older versions have none."""
