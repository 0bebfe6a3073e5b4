"""Graphs that each use something which an Agent Server's JSON leaves out."""

import datetime
import enum
import operator
from dataclasses import dataclass
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, before_model
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AIMessageChunk, RemoveMessage
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.runtime import Runtime
from langgraph.types import Command, Overwrite, Send, interrupt
from pydantic import BaseModel
from typing_extensions import TypedDict

from agents.model import Scripted, call
from agents.world import refund
from graphs import build


def _spread(state):
    return [Send("work", {"n": n}) for n in range(state["x"])]


fan_out = build("start>plan", {"work": lambda given: {"log": [given["n"]]}})
fan_out.add_conditional_edges("plan", _spread, ["work"]).add_edge("work", "sum")
fan_out.add_node("sum", lambda state: {"x": len(state["log"])})

joins = build("start>a start>b b>b2 a+b2>c c>d")
deferred = build("start>a start>b b>b2 a>last b2>last", {"last": (None, {"defer": True})})
routed = build("start>a start>b", {"a2": None, "b2": None, "never": None})
routed.add_conditional_edges("a", lambda state: "a2" if state["log"] == ["a"] else "never")
routed.add_conditional_edges("b", lambda state: "b2")
commands = build("start>a start>b b>b2", {"a": lambda state: Command(goto="c", update={"x": 7}), "c": None})
overwriting = build("start>a a>b b>c", {"b": lambda state: {"log": Overwrite(["only"])}})


def _asks_twice(state):
    return {"log": [interrupt("first?"), interrupt("second?")]}


questions = build("start>ask ask>end", {"ask": _asks_twice})
sibling = build("start>ask start>pay pay>ship", {"ask": lambda state: {"log": [interrupt("sure?")]}})
commanding_sibling = build(
    "start>ask start>pay",
    {
        "ask": lambda state: {"log": [interrupt("sure?")]},
        "pay": lambda state: Command(goto="ship"),
        "ship": None,
    },
)

_counter = build("start>count", {"count": lambda state: {"x": state.get("x", 0) + 1}}).compile(True)
memory = build("start>inner inner>between", {"inner": _counter})
_inner = build("start>one one>two").compile()
twice = build("start>both", {"both": lambda state: _inner.invoke(_inner.invoke({"log": []}))})


class Colour(enum.Enum):
    RED = "red"


class Line(BaseModel):
    colour: Colour
    due: datetime.date


@dataclass
class Photo:
    data: bytes


class Rich(MessagesState):
    lines: Annotated[list[Line], operator.add]
    tags: set[str]
    photo: Photo
    by_number: dict[int, str]
    documents: list
    count: int


def _fill(state):
    return {
        "lines": [Line(colour=Colour.RED, due=datetime.date(2027, 1, 2))],
        "tags": {"a"},
        "photo": Photo(b"\x00\xff"),
        "by_number": {1: "one"},
        "documents": [Document("text", metadata={"page": 1})],
        "count": "3",
        "messages": [AIMessage("old", id="old"), AIMessageChunk("part", id="part")],
    }


rich = build(
    "start>fill fill>trim", {"fill": _fill, "trim": lambda s: {"messages": [RemoveMessage("old")]}}, Rich
)


@before_model
def _watch(state, runtime):
    return None


_helper = create_agent(Scripted(role="helper", turns=["Helped"]), [], middleware=[_watch], name="helper")


@tool
def delegate(question: str) -> str:
    """Ask the helper."""
    return _helper.invoke({"messages": [("user", question)]})["messages"][-1].text


delegating = create_agent(
    Scripted(role="boss", turns=[[call("delegate", question="why")], "Done"]), [delegate]
)


_clerk = create_agent(
    Scripted(role="clerk", turns=[[call("refund", order="77")], "Settled"]),
    [refund],
    middleware=[HumanInTheLoopMiddleware({"refund": True})],
)


@tool
def settle(order: str) -> str:
    """Have the clerk settle an order."""
    return _clerk.invoke({"messages": [("user", order)]})["messages"][-1].text


approving_inside = create_agent(Scripted(role="boss", turns=[[call("settle", order="77")], "Done"]), [settle])
two_askers = build("start>a start>b", {name: lambda state: {"log": [interrupt("?")]} for name in "ab"})
bare_list = build(
    "start>a a>b", dict.fromkeys("ab", lambda state: AIMessage("hi")), Annotated[list, add_messages]
)


class Model(BaseModel):
    x: int
    colour: Colour | None = None
    due: datetime.date | None = None


_painting = {"a": lambda state: {"colour": Colour.RED}, "b": lambda state: {"x": len(state.colour.value)}}
modelled = build("start>a", _painting, Model)
modelled.add_conditional_edges("a", lambda state: "b" if state.colour is Colour.RED else "__end__")
dated = build("start>a a>b", dict.fromkeys("ab", lambda state: {"due": datetime.date(2027, 1, 2)}), Model)


class Private(TypedDict):
    draft: str


_writing = {"write": lambda state: {"draft": "a"}, "polish": lambda state: {"draft": state["draft"] + "!"}}
_STAFF = {"writer": build("start>write write>polish", _writing, Private).compile()}


def _hire(state):
    writer = next(iter(_STAFF.values()))
    return {"log": [writer.invoke({"draft": ""})["draft"]]}


unseen_keys = build("start>hire", {"hire": _hire})


def _spread_with_config(state, config):
    return _spread(state)


configured_fan_out = build("start>plan", {"work": lambda given: {"log": [given["n"]]}})
configured_fan_out.add_conditional_edges("plan", _spread_with_config, ["work"])


def _fail(state):
    raise ValueError("no luck")


failing = build("start>a a>bad", {"bad": _fail})
_asking = build("start>prepare prepare>ask", {"ask": _asks_twice}).compile()
nested_questions = build("start>inner", {"inner": _asking})


@task
def _charge(amount):
    return amount


@entrypoint()
def charging(order: dict, previous=None):
    return {"paid": (previous or {"paid": 0})["paid"] + _charge(order["x"]).result(), "ok": interrupt("ok?")}


@dataclass
class Context:
    lang: str = "en"


def _remember(state, runtime: Runtime[Context]):
    found = runtime.store.search(("notes",))
    runtime.store.put(("notes",), "seen", {"text": "seen"})
    return {"log": [runtime.context.lang, *(item.key for item in found)]}


remembering = StateGraph(build("start>a").state_schema, context_schema=Context)
remembering.add_node("remember", _remember).add_edge(START, "remember")
