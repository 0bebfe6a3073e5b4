"""A chatbot made of LangGraph's prebuilt parts. It has no pause of its own: set a breakpoint."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from forkpoint.demos import services

search = services.search_tool(3)


def chatbot(state: MessagesState, config: RunnableConfig) -> dict[str, Any]:
    return {"messages": [services.reply(state["messages"], [search], config)]}


builder = StateGraph(MessagesState)
builder.add_node("chatbot", chatbot)
builder.add_node("tools", ToolNode([search]))
builder.add_edge(START, "chatbot")
builder.add_conditional_edges("chatbot", tools_condition)
builder.add_edge("tools", "chatbot")
graph = builder.compile(name="research")
