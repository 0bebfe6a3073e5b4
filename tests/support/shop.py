"""One graph with a bit of everything, which every kind of source must hold alike."""

import operator
from typing import Annotated

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel
from typing_extensions import TypedDict


class Basket(BaseModel):
    total: int


class State(MessagesState):
    items: int
    prices: Annotated[list, operator.add]
    basket: Basket


class Taxing(TypedDict):
    basket: Basket


def greet(state):
    return {"messages": [AIMessage("Welcome to the shop")]}


def price(item):
    return {"prices": [item * 10]}


def add_up(state):
    return {"basket": Basket(total=sum(state["prices"]))}


def tax(state):
    return {"basket": Basket(total=state["basket"].total + 1)}


def confirm(state):
    answer = interrupt(f"Pay {state['basket'].total}?")
    return {"messages": [AIMessage(f"{answer}: {state['basket'].total}")]}


builder = StateGraph(State).add_node(greet).add_node(price).add_node(add_up)
builder.add_node("taxing", StateGraph(Taxing).add_node(tax).add_edge(START, "tax").compile())
builder.add_node("wrap", lambda state: None).add_node(confirm)
builder.add_edge(START, "greet").add_edge("greet", "wrap").add_edge("price", "add_up").add_edge(
    "add_up", "taxing"
)
builder.add_conditional_edges("greet", lambda s: [Send("price", n + 1) for n in range(s["items"])], ["price"])
builder.add_edge("taxing", "confirm")
graph = builder.compile()

joining = StateGraph(State).add_node(greet).add_node("fill", lambda state: {"basket": Basket(total=2)})
joining.add_node(confirm).add_edge(START, "greet").add_edge(START, "fill").add_edge(
    ["greet", "fill"], "confirm"
)
