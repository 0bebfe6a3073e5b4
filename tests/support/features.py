"""What the installed LangGraph lacks. A test of such a feature has the marker `needs("its name")`."""

import inspect

from langgraph import channels, types
from langgraph.graph import StateGraph

HAS = {
    "DeltaChannel": hasattr(channels, "DeltaChannel"),
    "error handlers": "error_handler" in inspect.signature(StateGraph.add_node).parameters,
    "response_schema": hasattr(types.Interrupt, "response_schema"),
}


def delta(reducer, **settings):
    """A `DeltaChannel`, or the same reducer on a plain channel where there is none."""
    if HAS["DeltaChannel"]:
        return channels.DeltaChannel(reducer, **settings)
    return lambda value, write: reducer(value, [write])
