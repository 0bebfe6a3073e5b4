"""A model and a tool node in a loop, and what the tests of the rule for tools read from it."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from agents.model import Scripted, call
from agents.world import refund


def first(end):
    return end.thread.snapshot(end.thread.timeline()[0].id)


def results(end):
    return [message.content for message in end.values["messages"] if message.type == "tool"]


def listed(snapshot):
    return [(each.call.name, each.call.args, each.recorded) for each in snapshot.upcoming_calls()]


def loop(tools_node, *turns, state=MessagesState, **settings):
    model = Scripted(role="model", turns=[*turns, "Done"])
    builder = StateGraph(state)
    builder.add_node("llm", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", tools_node, **settings)
    builder.add_edge(START, "llm").add_conditional_edges("llm", tools_condition).add_edge("tools", "llm")
    return builder.compile(), model


def refunding(tools_node=None):
    """An agent that refunds order 1 for the app, and order 77 from then on."""
    return loop(tools_node or ToolNode([refund]), [call("refund", order="1")])


def changed(model, *calls):
    model.turns[0] = [*calls]
