"""A trip booking whose node asks a person with `interrupt()`."""

from typing import Any, Literal, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Command, Interrupt, interrupt

# Older versions of LangGraph cannot say what kind of answer they want.
YES_OR_NO: dict[str, Any] = {"response_schema": bool} if hasattr(Interrupt, "response_schema") else {}


class Request(TypedDict):
    city: str


class State(Request):
    price: int
    outcome: str


def quote(state: State) -> dict[str, Any]:
    return {"price": 90 + 15 * len(state["city"])}


def confirm(state: State) -> Command[Literal["book", "cancel"]]:
    agreed = interrupt(f"Book a trip to {state['city']} for ${state['price']}?", **YES_OR_NO)
    return Command(goto="book" if agreed else "cancel")


def book(state: State) -> dict[str, Any]:
    return {"outcome": f"Booked {state['city']} for ${state['price']}."}


def cancel(state: State) -> dict[str, Any]:
    return {"outcome": "Nothing was booked."}


builder = StateGraph(State, input_schema=Request)
builder.add_node(quote).add_node(confirm).add_node(book).add_node(cancel)
builder.add_edge(START, "quote")
builder.add_edge("quote", "confirm")
graph = builder.compile(name="booking")
