"""A saved test passes on unchanged code, fails on changed code, and lets no tool act unless allowed."""

import runpy
import sys
from pathlib import Path
from unittest import SkipTest

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

import internals
from agents.catalog import AGENTS
from forkpoint import ForkpointError
from graphs import snapshots

ROUTING = """
from typing import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt

class State(TypedDict):
    x: int

def choose(state):
    return Command(update={"x": 1}, goto=["left", Send("right", 5)])

builder = StateGraph(State).add_node(choose).add_edge(START, "choose")
graph = builder.add_node("left", lambda s: None).add_node("right", lambda s: None).compile()
"""
OWN_SAVER = """
import sqlite3
from typing import TypedDict
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore

class State(TypedDict):
    x: int

def note(state, runtime):
    runtime.store.put(("notes",), "x", state)
    return {"x": 2}

saver, store = SqliteSaver(sqlite3.connect("app.sqlite", check_same_thread=False)), InMemoryStore()
helper = StateGraph(State).add_node(note).add_edge(START, "note").compile(saver, store=store)

def delegate(state):
    return helper.invoke(state, {"configurable": {"thread_id": "helper"}})

graph = StateGraph(State).add_node(delegate).add_edge(START, "delegate").compile(saver)
"""


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def outcomes(path):
    """How each test of the file ends."""
    found = []
    for name, case in runpy.run_path(str(path)).items():
        if name.startswith("test_"):
            try:
                case()
                found.append("passed")
            except SkipTest:
                found.append("skipped")
            except AssertionError:
                found.append("failed")
    return found


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"left", Send', '"right", Send'),
        ('"right", 5', '"right", 6'),
        ('"left", Send', "Send"),
        ("    return C", "    interrupt(1)\n    return C"),
    ],
)
def test_it_fails_when_the_node_goes_elsewhere(debug, monkeypatch, old, new):
    Path("routing.py").write_text(ROUTING)
    step = snapshots(debug("routing.py:graph").start({"x": 0}).thread)[2]
    saved = step.save_as_test("test_choose.py")
    assert outcomes(saved) == ["passed"]
    Path("routing.py").write_text(ROUTING.replace(old, new))
    monkeypatch.delitem(sys.modules, "routing")
    assert outcomes(saved) == ["failed"]


def test_an_async_node_that_asks_gets_its_answers(debug):
    asking = ROUTING.replace(
        "def choose(state):", "async def choose(state):\n    x = interrupt(1) + interrupt(2)"
    )
    Path("asking.py").write_text(asking.replace('{"x": 1}', '{"x": x}'))
    end = debug("asking.py:graph").start({"x": 0}).answer(3).answer(4)
    step = next(each for each in snapshots(end.thread) if each.nodes == ("choose",))
    assert (step.values, outcomes(step.save_as_test("test_choose.py"))) == ({"x": 7}, ["passed"])


def test_the_users_classes_may_share_a_name_with_what_the_test_imports(debug):
    own = "import dataclasses\n@dataclasses.dataclass\nclass Collection:\n    size: int\n"
    Path("museum.py").write_text(own + ROUTING.replace('{"x": 1}', '{"x": Collection(1)}'))
    step = snapshots(debug("museum.py:graph").start({"x": 0}).thread)[2]
    assert outcomes(step.save_as_test("test_choose.py")) == ["passed"]


def test_a_secret_in_the_state_is_not_written_to_the_file(debug):
    secretive = ROUTING.replace('{"x": 1}', '{"x": SecretStr("hunter" + "2")}')
    Path("secretive.py").write_text("from pydantic import SecretStr\n" + secretive)
    step = snapshots(debug("secretive.py:graph").start({"x": 0}).thread)[2]
    with pytest.raises(ForkpointError, match="holds a secret"):
        step._as_test()


def test_the_node_gets_the_threads_settings_and_secrets_are_only_named(debug):
    reading = ROUTING.replace("choose(state)", "choose(state, config)")
    Path("reading.py").write_text(reading.replace('{"x": 1}', '{"x": config["metadata"]["tier"]}'))
    end = debug("reading.py:graph").start({"x": 0}, configurable={"tier": 3, "api_key": "hunter2"})
    saved = snapshots(end.thread)[2].save_as_test("test_choose.py")
    assert (end.values, outcomes(saved)) == ({"x": 3}, ["passed"])
    assert ("api_key" in saved.read_text(), "hunter2" in saved.read_text()) == (True, False)


def with_inner(found):
    for snapshot in found:
        yield snapshot
        for node in {task.node for task in snapshot.tasks}:
            yield from with_inner(each for each in snapshot.inner(node) if each.enclosing[-1] == snapshot)


@pytest.mark.parametrize("name", AGENTS)
def test_every_step_of_an_agent_passes_or_is_skipped_and_no_tool_acts(name, debug, effects):
    AGENTS[name].run("app.sqlite")
    thread = debug(AGENTS[name].reference, "app.sqlite").thread("t")
    effects.clear()
    steps = [s for s in with_inner(snapshots(thread)) if internals.made_by(s) and (s.nodes != ("__start__",))]
    assert steps
    for step in steps:
        calls_tools = {*step.nodes} & {"tools", "supervisor", "finder", "cashier", "graph"}
        is_closing = name == "supervisor" and step.nodes == ("supervisor",) and not step.next
        expected = "skipped" if calls_tools and not is_closing else "passed"
        assert {*outcomes(step.save_as_test(f"test_{step.id}.py"))} == {expected}, (step.path, step.nodes)
    assert effects == []


def test_an_allowed_tool_runs(debug, effects):
    AGENTS["sync"].run("app.sqlite")
    debugger = debug(AGENTS["sync"].reference, "app.sqlite")
    balance, pay, _ = (step for step in snapshots(debugger.thread("t")) if step.nodes == ("tools",))
    effects.clear()
    assert outcomes(balance.save_as_test("test_balance.py", allow=["pay"])) == ["skipped"]
    assert outcomes(pay.save_as_test("test_pay.py", allow=" PAY ")) == ["passed"]
    debugger.allow_tools("balance")
    assert outcomes(balance.save_as_test("test_changed_balance.py")) == ["failed"]
    assert effects == ["pay 70", "balance a"]


def test_a_subagents_test_fails_when_that_subagent_changes(debug, monkeypatch):
    from agents import deep

    AGENTS["deep"].run("app.sqlite")
    thread = debug(AGENTS["deep"].reference, "app.sqlite").thread("t")
    last = {
        s.values["messages"][-1].text.partition(":")[0]: s
        for s in with_inner(snapshots(thread))
        if s.nodes == ("model",)
    }
    saved = [last[text].save_as_test(f"test_{text}.py") for text in ("Researched", "Operated")]
    monkeypatch.setattr(deep.ops["model"], "turns", ["Gave up"])
    assert [outcomes(path) for path in saved] == [["passed"], ["failed"]]


def test_a_graph_with_a_saver_and_store_of_its_own_writes_to_neither(debug):
    Path("delegating.py").write_text(OWN_SAVER)
    debugger = debug("delegating.py:graph")
    module = sys.modules["delegating"]
    module.graph.invoke({"x": 1}, {"configurable": {"thread_id": "t"}})
    module.store.delete(("notes",), "x")
    stored = [*module.saver.list(None)]
    assert outcomes(debugger.thread("t").snapshot().save_as_test("test_delegate.py")) == ["passed"]
    assert ([*module.saver.list(None)], module.store.search(())) == (stored, [])


def test_the_graphs_store_is_not_written_through_the_apps_own_variable(debug):
    own = ROUTING.replace("    return C", '    store.put(("notes",), "x", state)\n    return C')
    head = "from langgraph.store.memory import InMemoryStore\nstore = InMemoryStore()\n"
    Path("noting.py").write_text(head + own.replace("compile()", "compile(store=store)"))
    saved = snapshots(debug("noting.py:graph").start({"x": 0}).thread)[2].save_as_test("test_choose.py")
    store = sys.modules["noting"].store
    store.put(("notes",), "x", {"x": "the app's"})
    assert (outcomes(saved), store.get(("notes",), "x").value) == (["passed"], {"x": "the app's"})


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        pytest.param(
            "interrupt(1), interrupt(2)",
            "did not keep its last answer",
            marks=pytest.mark.needs("id for each interrupt of a node"),
        ),
        ("inner.invoke(state)", "inside it asked"),
        ("task(ask)(state).result()", "inside it asked"),
    ],
)
def test_a_step_whose_answers_cannot_be_given_again_is_refused(debug, body, refusal):
    helpers = """
from langgraph.func import task
def ask(state):
    interrupt(0)
inner = StateGraph(State).add_node(ask).add_edge(START, "ask").compile()
"""
    Path("asks.py").write_text(ROUTING.replace("    return C", f"    {body}\n    return C") + helpers)
    with SqliteSaver.from_conn_string("app.sqlite") as saver:
        app, config = (
            runpy.run_path("asks.py")["builder"].compile(saver),
            {"configurable": {"thread_id": "1"}},
        )
        result = app.invoke({"x": 0}, config)
        while asked := result.get("__interrupt__"):
            result = app.invoke(Command(resume={asked[0].id: "yes"}), config)
    step = snapshots(debug("asks.py:graph", db="app.sqlite").thread("1"))[2]
    with pytest.raises(ForkpointError, match=refusal):
        step._as_test()


def test_it_passes_a_subgraphs_compiled_pause_and_takes_nan_for_nan(debug):
    inner = """
inner = StateGraph(State).add_node("a", lambda s: {"x": float("nan")}).add_edge(START, "a")
gated = inner.compile(interrupt_before=["a"])
graph = StateGraph(State).add_node("gated", gated).add_edge(START, "gated").compile()
"""
    Path("gated.py").write_text(ROUTING + inner)
    end = debug("gated.py:graph").start({"x": 0}).run()
    assert outcomes(end.save_as_test("test_gated.py")) == ["passed"]
