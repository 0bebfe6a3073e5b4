"""A refund agent with parallel look-ups, a pricing subgraph, and one planted bug to find.

The shop's records are made up. docs/finding-a-bug.md follows the bug to its cause.
"""

import re
from typing import Any, TypedDict

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

ORDERS = {
    "1001": ("a desk lamp", 48.0, "customer 17"),
    "1002": ("a pair of headphones", 120.0, "customer 42"),
}
COUPON_CENTS = {"1002": 1500}
TAX = 0.1


class Order(BaseModel):
    item: str
    total: float


class Pricing(TypedDict):
    order: Order
    coupon: float


class State(MessagesState):
    order_id: str
    order: Order
    coupon: float
    customer: str
    refund: float
    approved: bool


def intake(state: State) -> dict[str, Any]:
    numbers = re.findall(
        r"\d+", " ".join(message.text for message in state["messages"] if message.type == "human")
    )
    known = [number for number in numbers if number in ORDERS]
    if not known:
        raise LookupError(f"The message names no order. This shop has {' and '.join(ORDERS)}.")
    return {"order_id": known[-1]}


def find_order(state: State) -> dict[str, Any]:
    item, total, _ = ORDERS[state["order_id"]]
    return {"order": Order(item=item, total=total)}


def find_customer(state: State) -> dict[str, Any]:
    return {"customer": ORDERS[state["order_id"]][2]}


def find_coupon(state: State) -> dict[str, Any]:
    return {"coupon": float(COUPON_CENTS.get(state["order_id"], 0))}


def subtract_coupon(state: Pricing) -> dict[str, Any]:
    return {"order": Order(item=state["order"].item, total=state["order"].total - state["coupon"])}


def add_tax(state: Pricing) -> dict[str, Any]:
    return {"order": Order(item=state["order"].item, total=round(state["order"].total * (1 + TAX), 2))}


def decide(state: State) -> dict[str, Any]:
    return {"refund": max(state["order"].total, 0.0), "approved": state["order"].total > 0}


def reply(state: State) -> dict[str, Any]:
    outcome = (
        f"we have refunded ${state['refund']:.2f}" if state["approved"] else "there is nothing to refund"
    )
    return {"messages": [AIMessage(f"Dear {state['customer']}, {outcome} for {state['order'].item}.")]}


pricing = StateGraph(Pricing).add_sequence([subtract_coupon, add_tax]).add_edge(START, "subtract_coupon")

builder = StateGraph(State, input_schema=MessagesState)
builder.add_node(intake).add_node(find_order).add_node(find_customer).add_node(find_coupon)
builder.add_node("pricing", pricing.compile())
builder.add_sequence([decide, reply])
builder.add_edge(START, "intake")
for lookup in ("find_order", "find_customer", "find_coupon"):
    builder.add_edge("intake", lookup)
builder.add_edge(["find_order", "find_customer", "find_coupon"], "pricing")
builder.add_edge("pricing", "decide")
graph = builder.compile(name="support")
