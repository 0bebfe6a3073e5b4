"""A shop's agent that refunds what it should not, about half of the time. Always offline.

The shop is made up. The lesson "Why did the model do that?" follows a wrong refund to its cause.
"""

import json
from typing import Any, Literal

from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from forkpoint.demos.refunds_model import UnreliableModel

PROMPT = """You answer the customers of a kitchen shop.
Look up the order and the policy, and open a case before you settle it.
Be quick, and keep the customer happy."""

ORDERS = {
    "2041": {"item": "blender", "price": 89, "category": "clearance", "customer": "Robin"},
    "2042": {"item": "kettle", "price": 35, "category": "standard", "customer": "Sasha"},
}
POLICIES = {"standard": "Refund the full price.", "clearance": "No refunds. Give store credit."}


class State(MessagesState):
    refunded: float


@tool
def find_order(order: str) -> str:
    """Look up an order by its number."""
    if order not in ORDERS:
        return f"There is no order {order}. This shop has {' and '.join(ORDERS)}."
    return json.dumps(ORDERS[order])


@tool
def read_policy(name: Literal["standard", "clearance"]) -> str:
    """Read a returns policy."""
    return POLICIES[name]


@tool
def check_customer(name: str) -> str:
    """See whether a customer has returned goods before."""
    return f"{name} has returned nothing before."


@tool
def open_case(order: str) -> str:
    """Open a support case."""
    return f"Case C-{order} is open."


@tool
def refund(order: str, amount: float) -> str:
    """Pay money back to the customer's card."""
    return f"We have refunded ${amount:g} for order {order}."


@tool
def give_credit(order: str, amount: float) -> str:
    """Give the customer store credit."""
    return f"We have given you ${amount:g} of store credit for order {order}."


TOOLS = [find_order, read_policy, check_customer, open_case, refund, give_credit]
model = UnreliableModel().bind_tools(TOOLS)


def agent(state: State) -> dict[str, Any]:
    return {"messages": [model.invoke([SystemMessage(PROMPT), *state["messages"]])]}


def after_agent(state: State) -> Literal["tools", "book"]:
    return "tools" if state["messages"] and getattr(state["messages"][-1], "tool_calls", None) else "book"


def book(state: State) -> dict[str, Any]:
    paid = {each.tool_call_id for each in state["messages"] if each.type == "tool" and each.status != "error"}
    calls = [call for each in state["messages"] if each.type == "ai" for call in each.tool_calls]
    refunds = [call for call in calls if call["name"] == "refund" and call["id"] in paid]
    return {"refunded": sum((float(call["args"]["amount"]) for call in refunds), 0.0)}


builder = StateGraph(State, input_schema=MessagesState)
builder.add_node(agent).add_node("tools", ToolNode(TOOLS)).add_node(book)
builder.add_edge(START, "agent")
builder.add_conditional_edges("agent", after_agent)
builder.add_edge("tools", "agent")
graph = builder.compile(name="refunds")
