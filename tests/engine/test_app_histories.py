"""Threads that apps really write: with other durabilities, commands, updates, handlers and schemas."""

import dataclasses
import operator
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage
from langgraph.func import entrypoint
from langgraph.graph import END, START, MessagesState, StateGraph, add_messages
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from delta_state import Deltas
from features import HAS
from graphs import before, build, snapshots, texts
from routed_graphs import by_sign, routed


def same_as_langgraph(debug, own):
    thread = debug(own.graph, own.path).thread("t")
    theirs = [own.graph.get_state(each.config) for each in own.history()]
    assert [(s.values, s.next) for s in snapshots(thread)] == [(s.values, s.next) for s in theirs]
    return thread


@pytest.mark.parametrize("durability", ["exit", "async"])
@pytest.mark.parametrize("settings", [{}, {"state": Deltas}])
def test_other_durabilities(app, debug, durability, settings):
    own = app(build("start>a a>b b>c", **settings).compile(interrupt_before=["c"]))
    for input in ({"log": ["one"]}, None, {"log": ["two"]}):
        own.run(input, durability=durability)
    paused = same_as_langgraph(debug, own).snapshot()
    assert paused.nodes == ("b",)
    assert paused.edit({"x": 1}).run().values["log"] == ["one", *"abc", "two", *"abc"]


def test_the_router_decides_again_where_no_writes_were_kept(app, debug):
    own = app(routed(by_sign, interrupt_before=["right"]))
    own.run({"x": 1}, durability="exit")
    assert same_as_langgraph(debug, own).snapshot().edit({"x": -1}).next == ("left",)


def test_the_apps_own_updates_forks_and_commands(app, debug):
    own = app(routed(by_sign, interrupt_before=["right"]))
    own.run({"x": 1})
    paused = own.history()[-1].config
    updated = own.graph.update_state(paused, {"x": 2})
    own.run(Command(update={"log": ["given"]}))
    own.graph.invoke(None, own.history()[1].config, durability="sync")
    thread = same_as_langgraph(debug, own)
    assert [step.kind for step in thread.timeline()] == [
        "input",
        "loop",
        "loop",
        "update",
        "loop",
        *(["fork"] if HAS["fork checkpoints"] else []),
        "loop",
    ]
    update = thread.snapshot(updated["configurable"]["checkpoint_id"])
    assert update.edit({"x": -1}).run().values["log"] == ["a", "given", "left"]


@pytest.mark.needs("error handlers")
def test_a_node_with_an_error_handler(started):
    handled = {"error_handler": lambda state: Command(update={"log": ["handled"]}, goto="b")}
    end = started(
        build("start>a", {"a": (lambda s: 1 / s["x"] and None, handled), "b": None}).compile(), {"x": 0}
    )
    assert (end.values["log"], end.error) == (["handled", "b"], None)
    assert before(end, "a").run().values == end.values
    assert before(end, "b").edit({"x": 2}).run().values["log"] == ["handled", "b"]


class ModelState(BaseModel):
    messages: Annotated[list[AnyMessage], add_messages] = []
    turns: Annotated[int, operator.add] = 0


@dataclasses.dataclass
class ClassState:
    messages: Annotated[list[AnyMessage], add_messages]
    turns: int = 0


@pytest.mark.parametrize("state", [ModelState, ClassState])
def test_messages_in_a_model_or_dataclass(started, state):
    builder = build(
        "start>a", {"a": lambda s: None, "b": lambda s: {"messages": [AIMessage(s.messages[0].text)]}}, state
    )
    builder.add_conditional_edges("a", lambda s: "b" if s.messages[0].text != "stop" else END)
    past = before(started(builder.compile(), {"messages": ["hi"]}), "b")
    assert texts(past.edit(past.changed_at({"messages[0].content": "ho"})).run()) == ["ho", "ho"]
    assert past.edit({"messages": [("user", "stop")]}).next == ()


def test_acting_as_a_node_can_remove_messages(started):
    end = started(
        build("start>a", {"a": lambda s: None}, MessagesState).compile(), {"messages": ["one", "two"]}
    )
    assert texts(end.act_as("a", {"messages": [RemoveMessage(end.values["messages"][0].id)]})) == ["two"]


def test_private_keys_and_classes_that_only_a_node_names(started):
    class Question(TypedDict):
        text: str

    class Private(TypedDict):
        draft: Any

    @dataclasses.dataclass
    class Draft:
        words: list

    def answer(state: Private):
        return {"text": " ".join(state["draft"].words)}

    builder = (
        StateGraph(Question).add_node("split", lambda s: {"draft": Draft(s["text"].split())}).add_node(answer)
    )
    past = before(
        started(builder.add_edge(START, "split").add_edge("split", "answer").compile(), {"text": "a b"}),
        "answer",
    )
    assert past.values["draft"] == Draft(["a", "b"])
    assert past.edit({"draft": {"words": ["c"]}}).run().values["text"] == "c"


def test_an_entrypoints_memory_stays_on_its_branch(started):
    @entrypoint()
    def total(n: int, *, previous: int | None = None):
        return n + (previous or 0)

    first = started(total, 1)
    assert (first.run(2).run(3).values, first.run(10).values) == (6, 11)
    assert first.edit({"previous": 100}).run(1).values == 101


def test_a_fan_out_of_subgraphs_that_each_ask(started):
    calls = []
    inner = build("start>pay pay>ask", {"ask": lambda s: {"log": [interrupt(s["x"])]}}, calls=calls).compile()
    builder = build("", {"sub": lambda state: {"log": inner.invoke(state)["log"][1:]}})
    builder.add_conditional_edges(START, lambda s: [Send("sub", {"x": n}) for n in range(s["x"])])
    half = started(builder.compile(), {"x": 2})
    half = half.answer("second", half.interrupts[1].id)
    more = half.edit({"x": 3}).run()
    assert ([q.value for q in more.questions if q.pending], calls.count("pay")) == ([0, 2], 3)
    assert half.answer("first").values["log"] == ["first", "second"]


def test_a_large_checkpoint(app, debug):
    own = app(build("start>a").compile())
    own.run({"log": ["x" * 100_000]})
    assert len(same_as_langgraph(debug, own).find("len(log) == 2")) == 1
