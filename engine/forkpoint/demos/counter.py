"""Two nodes that count to three: reducers and `as_node` with no model in the way."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    lnode: str
    scratch: str
    count: Annotated[int, operator.add]


def node_1(state: State) -> dict[str, Any]:
    return {"lnode": "node_1", "count": 1}


def node_2(state: State) -> dict[str, Any]:
    return {"lnode": "node_2", "count": 1}


def below_three(state: State) -> str:
    return "count < 3" if state["count"] < 3 else "done"


builder = StateGraph(State)
builder.add_node("Node1", node_1)
builder.add_node("Node2", node_2)
builder.add_edge(START, "Node1")
builder.add_edge("Node1", "Node2")
builder.add_conditional_edges("Node2", below_three, {"count < 3": "Node1", "done": END})
graph = builder.compile(name="counter")
