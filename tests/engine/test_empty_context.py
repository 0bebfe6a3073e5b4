"""`{}` says that the app passes no context. A graph that reads one all the same is told why it fails."""

from dataclasses import dataclass
from typing import TypedDict

import pytest
from langgraph.graph import StateGraph
from langgraph.runtime import get_runtime
from pydantic import BaseModel

from forkpoint import ForkpointError
from graphs import Log


@dataclass
class Fields:
    user: str


class Model(BaseModel):
    user: str


class Keys(TypedDict):
    user: str


def user():
    context = get_runtime().context
    return context["user"] if isinstance(context, dict) else context.user


def builder(schema, read):
    return (
        StateGraph(Log, context_schema=schema)
        .add_node("a", lambda state: {"log": [read()]})
        .set_entry_point("a")
    )


@pytest.mark.parametrize("schema", [Fields, Model, Keys])
def test_a_node_that_reads_it_fails_with_the_cause_and_can_be_retried(debug, schema):
    failed = debug(builder(schema, user).compile(), context={}).start({"x": 0})
    assert "reads `user`, but was given no context" in failed.error
    assert "in user" in failed.traceback
    failed.thread.configure(context={"user": "ann"})
    assert failed.run().values["log"] == ["ann"]


def test_so_does_an_edit_whose_router_reads_it(debug):
    graph = (
        builder(Fields, str).add_conditional_edges("a", lambda s: user() if s["x"] else "__end__").compile()
    )
    with pytest.raises(ForkpointError, match="was given no context"):
        debug(graph, context={}).start({"x": 0}).edit({"x": 1})


@pytest.mark.parametrize(("context", "name"), [({}, "other"), ({"user": "ann"}, "user")])
def test_another_none_is_not_blamed_on_the_context(debug, context, name):
    graph = builder(Fields, lambda: getattr(None, name)).compile()
    assert "AttributeError" in debug(graph, context=context).start({"x": 0}).error
