"""A search agent that is compiled to pause before every tool call."""

import uuid
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AnyMessage, SystemMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph

from forkpoint.demos import services

PROMPT = "You are a research assistant. Search when you need facts, and answer briefly from what you find."
search = services.search_tool(2)


def replace_or_append(earlier: list[AnyMessage], new: list[AnyMessage]) -> list[AnyMessage]:
    merged = {message.id: message for message in earlier}
    for message in new:
        key = message.id or str(uuid.uuid4())
        merged[key] = message.model_copy(update={"id": key})
    return [*merged.values()]


class State(TypedDict):
    messages: Annotated[list[AnyMessage], replace_or_append]


def llm(state: State, config: RunnableConfig) -> dict[str, Any]:
    return {"messages": [services.reply([SystemMessage(PROMPT), *state["messages"]], [search], config)]}


def action(state: State, config: RunnableConfig) -> dict[str, Any]:
    calls = getattr(state["messages"][-1], "tool_calls", [])
    return {"messages": [search.invoke(call, config) for call in calls]}


def wants_a_tool(state: State) -> str:
    return (
        "tool call" if state["messages"] and getattr(state["messages"][-1], "tool_calls", None) else "answer"
    )


builder = StateGraph(State)
builder.add_node("llm", llm)
builder.add_node("action", action)
builder.add_edge(START, "llm")
builder.add_conditional_edges("llm", wants_a_tool, {"tool call": "action", "answer": END})
builder.add_edge("action", "llm")
graph = builder.compile(name="approval", interrupt_before=["action"])
