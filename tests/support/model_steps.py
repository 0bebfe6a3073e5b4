"""One-node graphs that call a model, for the tests of requests and replies."""

import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph, add_messages
from pydantic import BaseModel

each_api = pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])


class Verdict(BaseModel):
    refund: bool
    reason: str


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    notes: Annotated[list, operator.add]


def single(node):
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile()


def made_by(thread, node=None):
    found = [thread.snapshot(step.id) for step in thread.timeline()]
    return [each for each in found if node is None or each.nodes == (node,)]


def texts(request):
    return [message.text for message in request.messages]


def echo(body):
    return f"re {body['messages'][-1]['content']}"
