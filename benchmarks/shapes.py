"""The threads that are measured. Plain LangGraph writes each of them."""

import operator
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypedDict

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import END, START, MessagesState, StateGraph, add_messages
from langgraph.types import Send, interrupt

THREAD = {"configurable": {"thread_id": "long"}, "recursion_limit": 100_000}
ASKING = {"messages": [{"role": "user", "content": "Ask me"}]}
REPEATS = 20
_WORDS = [f"{a}{b}{c}" for a in ("ka", "lo", "mi", "ne", "su") for b in ("ra", "te", "vo") for c in "lmnst"]


def text(seed):
    """About 1 kB."""
    return " ".join(random.Random(seed).choices(_WORDS, k=160)) + f" turn{seed}."


def _agent(state):
    if state["messages"][-1].content == "Ask me":
        interrupt("Go on?")
    count = len(state["messages"])
    calls = [{"name": "look", "args": {"n": count}, "id": f"c{count}"}] * (
        state["messages"][-1].type == "human"
    )
    usage = {"input_tokens": count, "output_tokens": 1, "total_tokens": count + 1}
    return {"messages": [AIMessage(text(count), tool_calls=calls, usage_metadata=usage)]}


def _tools(state):
    call = state["messages"][-1].tool_calls[0]
    return {"messages": [ToolMessage(text(len(state["messages"])), tool_call_id=call["id"])]}


def _chat(state_type):
    builder = (
        StateGraph(state_type).add_node("agent", lambda s: _agent(s)).add_node("tools", lambda s: _tools(s))
    )
    builder.add_conditional_edges(
        "agent", lambda s: "tools" if s["messages"][-1].tool_calls else END, ["tools", END]
    )
    return builder.add_edge(START, "agent").add_edge("tools", "agent").compile()


def _in_batches(messages, batches):
    return add_messages(messages, [message for batch in batches for message in batch])


class Deltas(TypedDict):
    messages: Annotated[list, DeltaChannel(_in_batches)]


class Counting(TypedDict, total=False):
    n: int
    goal: int
    rows: list
    results: Annotated[list, operator.add]


def _looping(node):
    builder = StateGraph(Counting).add_node("step", node).add_edge(START, "step")
    return builder.add_conditional_edges("step", lambda s: "step" if s["n"] < s["goal"] else END).compile()


def _change_one_row(state):
    rows = [*state["rows"]]
    rows[state["n"] * 97 % len(rows)] = {"id": state["n"] * 97 % len(rows), "text": f"turn{state['n']}"}
    return {"n": state["n"] + 1, "rows": rows}


def _fanning():
    builder = StateGraph(Counting).add_node("work", lambda n: {"results": [f"turn{n}"]})
    builder.add_node("sum", lambda s: {"n": len(s["results"])}).add_edge("work", "sum")
    return builder.add_conditional_edges(
        START, lambda s: [Send("work", n) for n in range(s["goal"])], ["work"]
    ).compile()


def _chain(length):
    nodes = [(f"node{n}", lambda s: {"n": s["n"] + 1}) for n in range(length)]
    return StateGraph(Counting).add_sequence(nodes).add_edge(START, "node0").compile()


chat, delta, fan_out = _chat(MessagesState), _chat(Deltas), _fanning()
loop, table = _looping(lambda s: {"n": s["n"] + 1}), _looping(_change_one_row)
subgraphs = _looping(
    StateGraph(Counting).add_node("inc", lambda s: {"n": s["n"] + 1}).add_edge(START, "inc").compile()
)
chain10, chain100 = _chain(10), _chain(100)


def _talk(checkpoints):
    def fill(graph):
        for turn in range(checkpoints // 5):
            graph.invoke(
                {"messages": [{"role": "user", "content": text(turn * 4)}]}, THREAD, durability="sync"
            )

    return fill


def _once(input):
    return lambda graph: graph.invoke(input() if callable(input) else input, THREAD, durability="sync")


def _rows(count):
    return _once(
        lambda: {"n": 0, "goal": 20, "rows": [{"id": n, "text": text(-n)[:490]} for n in range(count)]}
    )


def _branch(count):
    def fill(graph):
        _talk(100)(graph)
        past = [each.config for each in graph.get_state_history(THREAD) if each.next == ("agent",)]
        for number in range(count - 1):
            graph.invoke(None, past[number % len(past)], durability="sync")

    return fill


class Questions(NamedTuple):
    condition: str
    holds: Callable[[dict], bool]
    """The same in Python."""
    text: str
    path: str
    """One that was last written near the start, where the shape has one."""


@dataclass(frozen=True)
class Shape:
    graph: str
    fill: Callable[[Any], Any]

    @property
    def is_chat(self):
        return self.graph in ("chat", "delta")

    @property
    def compiled(self):
        return globals()[self.graph]

    @property
    def reference(self):
        return f"shapes.py:{self.graph}"

    @property
    def questions(self):
        if self.is_chat:
            return Questions(
                "len(messages) > 10", lambda v: len(v.get("messages", ())) > 10, "turn3.", "messages[0]"
            )
        return Questions(
            "n > 5", lambda v: v.get("n", 0) > 5, "turn3", "n" if "chain" in self.graph else "goal"
        )

    def change(self, values):
        if not self.is_chat:
            return {"n": values["n"] + 1}
        *earlier, last = values["messages"]
        return {"messages": [*earlier, last.model_copy(update={"content": f"Changed {last.content}"})]}


SHAPES = {
    "chat, 20": Shape("chat", _talk(20)),
    "chat, 100": Shape("chat", _talk(100)),
    "chat, 1,000": Shape("chat", _talk(1000)),
    "chat, 3,000": Shape("chat", _talk(3000)),
    "loop, 1,000": Shape("loop", _once({"n": 0, "goal": 1000})),
    "loop, 10,000": Shape("loop", _once({"n": 0, "goal": 10_000})),
    "subgraph runs, 20": Shape("subgraphs", _once({"n": 0, "goal": 20})),
    "subgraph runs, 5,000": Shape("subgraphs", _once({"n": 0, "goal": 5000})),
    "state, 0.5 MB": Shape("table", _rows(1000)),
    "state, 5 MB": Shape("table", _rows(10_000)),
    "branches, 20": Shape("chat", _branch(20)),
    "branches, 200": Shape("chat", _branch(200)),
    "Send, 50": Shape("fan_out", _once({"n": 0, "goal": 50})),
    "Send, 500": Shape("fan_out", _once({"n": 0, "goal": 500})),
    "delta, 100": Shape("delta", _talk(100)),
    "delta, 1,000": Shape("delta", _talk(1000)),
    "nodes, 10": Shape("chain10", _once({"n": 0})),
    "nodes, 100": Shape("chain100", _once({"n": 0})),
}
