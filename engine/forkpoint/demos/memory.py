"""An agent whose whole state is a list of messages. Each thread is a memory of its own."""

from typing import Annotated, Any

from langchain_core.messages import AnyMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode

from forkpoint.demos import services

search = services.search_tool(1)
State: Any = Annotated[list[AnyMessage], add_messages]


def agent(state: Any, config: RunnableConfig) -> BaseMessage:
    return services.reply(state, [search], config)


def wants_a_tool(state: Any) -> str:
    return "tool call" if state and getattr(state[-1], "tool_calls", None) else "answer"


builder = StateGraph(State)
builder.add_node("agent", agent)
builder.add_node("action", ToolNode([search]))
builder.add_edge(START, "agent")
builder.add_conditional_edges("agent", wants_a_tool, {"tool call": "action", "answer": END})
builder.add_edge("action", "agent")
graph = builder.compile(name="memory")
