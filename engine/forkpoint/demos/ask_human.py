"""A chatbot that can search, or hand a question to a person and wait."""

from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from forkpoint.demos import services

search = services.search_tool(2)


@tool
def request_help(request: str) -> str:
    """Pass the user's request on to a human expert, when they ask for one."""
    return "Nobody has answered yet."


class State(MessagesState):
    ask_human: bool


def chatbot(state: State, config: RunnableConfig) -> dict[str, Any]:
    reply = services.reply(state["messages"], [search, request_help], config)
    asks = any(call["name"] == request_help.name for call in getattr(reply, "tool_calls", []))
    return {"messages": [reply], "ask_human": asks}


def human(state: State) -> dict[str, Any]:
    unanswered = getattr(state["messages"][-1], "tool_calls", [])
    fillers = [ToolMessage("Nobody has answered yet.", tool_call_id=call["id"]) for call in unanswered]
    return {"messages": fillers, "ask_human": False}


def who_is_next(state: State) -> str:
    return "human" if state.get("ask_human") else tools_condition(state["messages"])


builder = StateGraph(State)
builder.add_node("chatbot", chatbot)
builder.add_node("tools", ToolNode([search]))
builder.add_node("human", human)
builder.add_edge(START, "chatbot")
builder.add_conditional_edges("chatbot", who_is_next, ["human", "tools", END])
builder.add_edge("tools", "chatbot")
builder.add_edge("human", "chatbot")
graph = builder.compile(name="ask_human", interrupt_before=["human"])
