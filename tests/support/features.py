"""What the installed LangGraph lacks. A test of such a feature has the marker `needs("its name")`."""

import inspect
from importlib.metadata import version

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, human_in_the_loop
from langgraph import channels, types
from langgraph.graph import StateGraph
from langgraph.prebuilt import tool_node
from langgraph.pregel import Pregel

HAS = {
    "DeltaChannel": hasattr(channels, "DeltaChannel"),
    "error handlers": "error_handler" in inspect.signature(StateGraph.add_node).parameters,
    "response_schema": hasattr(types.Interrupt, "response_schema"),
    "id for each interrupt of a node": hasattr(types, "_interrupt_id"),
    "tool call ids in checkpoints": hasattr(tool_node, "_configs_for_tool_calls"),
    "fork checkpoints": not version("langgraph").startswith("1.0."),
    "served history of subagents": hasattr(Pregel, "_subgraph_for_namespace"),
    "decision to respond": hasattr(human_in_the_loop, "RespondDecision"),
    "per-call approval": "interrupt_mode" in inspect.signature(HumanInTheLoopMiddleware).parameters,
}


APPROVAL_MODES = ["batched", pytest.param("per_call", marks=pytest.mark.needs("per-call approval"))]


def cases(names, **needs):
    """Parameters, of which the named ones need a feature."""
    return [pytest.param(n, marks=pytest.mark.needs(needs[n])) if n in needs else n for n in names]


def approval_settings(mode):
    return {} if mode == "batched" else {"interrupt_mode": mode}


def delta(reducer, **settings):
    """A `DeltaChannel`, or the same reducer on a plain channel where there is none."""
    if HAS["DeltaChannel"]:
        return channels.DeltaChannel(reducer, **settings)
    return lambda value, write: reducer(value, [write])
