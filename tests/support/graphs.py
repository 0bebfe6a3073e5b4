"""Small pieces from which tests build graphs, and ways to look at threads."""

import operator
from typing import Annotated, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, StateGraph


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    x: int


def logs(name, calls=None):
    def node(state):
        if calls is not None:
            calls.append(name)
        return {"log": [name]}

    return node


def build(edges, nodes=None, state=Log, calls=None):
    """A builder from edges such as "start>a a>b a+b>c". A node not in `nodes` logs its name."""
    builder, nodes = StateGraph(state), dict(nodes or {})
    pairs = [edge.split(">") for edge in edges.split()]
    names = [name for pair in pairs for side in pair for name in side.split("+") if name != "start"]
    for name in dict.fromkeys([*names, *nodes]):
        node, settings = nodes[name] if isinstance(nodes.get(name), tuple) else (nodes.get(name), {})
        builder.add_node(name, node or logs(name, calls), **settings)
    for start, end in pairs:
        builder.add_edge(START if start == "start" else start.split("+") if "+" in start else start, end)
    return builder


def snapshots(thread):
    return [thread.snapshot(step.id) for step in thread.timeline()]


def before(snapshot, *nodes):
    """The thread's first snapshot with exactly these nodes next."""
    return next(each for each in snapshots(snapshot.thread) if each.next == nodes)


def texts(snapshot):
    values = snapshot.values
    return [message.text for message in (values["messages"] if isinstance(values, dict) else values)]


class CallsThenReports(BaseChatModel):
    """Makes the given tool calls, then repeats their results."""

    calls: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **settings):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **settings):
        results = [message.text for message in messages if message.type == "tool"]
        calls = [{"name": name, "args": args, "id": f"c{n}"} for n, (name, args) in enumerate(self.calls)]
        reply = AIMessage("Results: " + "; ".join(results)) if results else AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])
