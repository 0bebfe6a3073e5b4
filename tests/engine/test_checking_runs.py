"""The tasks of a check run at once and apart, can be stopped, and outlast a bad thread."""

import asyncio
import sqlite3
import threading
from dataclasses import dataclass, field
from typing import TypedDict

import pytest
from langchain_core.language_models import FakeListChatModel
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore

from forkpoint import MissingSettingsError
from forkpoint.running import stopping

PATIENCE = 20


class State(TypedDict, total=False):
    n: int
    out: object


def graph_of(node, context=None, **compiled):
    return StateGraph(State, context).add_node("step", node).add_edge(START, "step").compile(**compiled)


def doubles(state):
    return {"out": state["n"] * 2}


@pytest.fixture
def recorded(app):
    """Lets the app run a graph in so many threads, and gives its file and their ids."""

    def record(count, graph=None, **settings):
        own = app(graph or graph_of(doubles))
        for n in range(count):
            own.graph.invoke({"n": n}, {"configurable": {"thread_id": f"t{n}"}}, **settings)
        return own.path, [f"t{n}" for n in range(count)]

    return record


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("at_once", [3, 8])
def test_so_many_tasks_run_at_once_and_their_verdicts_come_in_order(debug, recorded, is_async, at_once):
    path, ids = recorded(at_once * 2)
    together, inside, most = (asyncio if is_async else threading).Barrier(at_once), set(), []

    def step(state):
        inside.add(state["n"])
        most.append(len(inside))
        together.wait(PATIENCE)
        inside.remove(state["n"])
        return doubles(state)

    async def astep(state):
        inside.add(state["n"])
        most.append(len(inside))
        await asyncio.wait_for(together.wait(), PATIENCE)
        inside.remove(state["n"])
        return doubles(state)

    verdicts = debug(graph_of(astep if is_async else step), path).check("step", ids, at_once=at_once)
    assert [(each.thread_id, each.outcome) for each in verdicts] == [(thread, "same") for thread in ids]
    assert max(most) == at_once


def test_stop_keeps_the_results_so_far_and_starts_nothing_more(debug, recorded):
    path, ids = recorded(8)
    begun, waiting, released = [], threading.Barrier(3), threading.Event()

    def step(state):
        begun.append(state["n"])
        if state["n"] >= 3:
            waiting.wait(PATIENCE)
            released.wait(PATIENCE)
        return doubles(state)

    debugger = debug(graph_of(step), path)
    check = debugger.plan_check("step", ids).run(at_once=2).start()
    waiting.wait(PATIENCE)
    assert debugger._opened.is_running
    check.stop()
    assert check.wait().summary == "3 same, 5 not run"
    released.set()
    while stopping.lingering():
        released.wait(0.01)
    assert (sorted(begun), check.done, debugger._opened.is_running) == ([0, 1, 2, 3, 4], 3, False)


def test_one_at_a_time_nothing_runs_before_it_is_asked_for_and_all_on_the_main_thread(debug, recorded):
    path, ids = recorded(4)
    ran = []
    graph = graph_of(lambda state: ran.append(threading.current_thread()) or doubles(state))
    verdicts = debug(graph, path).check("step", ids, at_once=1)
    assert [next(verdicts).outcome, next(verdicts).outcome] == ["same", "same"]
    verdicts.close()
    assert ran == [threading.main_thread()] * 2


def test_a_node_with_a_connection_of_the_main_thread_takes_turns(debug, recorded):
    path, ids = recorded(6)
    connection = sqlite3.connect(":memory:")
    graph = graph_of(lambda state: {"out": connection.execute("SELECT ? * 2", [state["n"]]).fetchone()[0]})
    assert [each.outcome for each in debug(graph, path).check("step", ids)] == ["same"] * 6


@dataclass(frozen=True)
class Context:
    seen: list = field(default_factory=list)


@pytest.mark.parametrize("given", [Context, lambda: {"seen": []}])
def test_no_task_sees_what_another_put_in_the_store_or_the_context(debug, recorded, given):
    def step(state, runtime: Runtime[Context]):
        runtime.store.put(("seen",), str(state["n"]), {})
        runtime.context.seen.append(state["n"])
        return {"out": [[item.key for item in runtime.store.search(("seen",))], runtime.context.seen]}

    path, ids = recorded(5, graph_of(lambda state: {"out": [[str(state["n"])], [state["n"]]]}, Context))
    store = InMemoryStore()
    debugger = debug(graph_of(step, Context, store=store), path, context=given())
    assert [each.outcome for each in debugger.check("step", ids)] == ["same"] * 5
    assert store.search(("seen",)) == []


@dataclass
class Language:
    code: str


def test_a_thread_that_cannot_be_checked_says_why_and_the_others_are(debug, recorded, app):
    def step(state, runtime: Runtime[Language]):
        return {"out": runtime.context.code}

    graph = graph_of(step, Language)
    path, ids = recorded(3, graph, context=Language("de"))
    other = StateGraph(TypedDict("Other", {"x": int})).add_node("a", lambda _: {"x": 1}).add_edge(START, "a")
    own = app(other.compile(), thread="foreign")
    own.run({"x": 0})
    with own.connection:
        own.connection.execute(
            "UPDATE checkpoints SET checkpoint = x'c1' WHERE checkpoint_id = "
            "(SELECT max(parent_checkpoint_id) FROM checkpoints WHERE thread_id = 't2')"
        )
    debugger = debug(graph, path)
    with pytest.raises(MissingSettingsError):
        debugger.plan_check("step", ids[:2])
    for thread in ("t0", "t2"):
        debugger.thread(thread).configure(context={"code": "de"})
    plan = debugger.plan_check("step", [*ids, "foreign"])
    assert plan.notes[0].startswith("3 threads cannot be checked in full.")
    found = {each.thread_id: each for each in plan.run()}
    assert [found[thread].kind for thread in [*ids, "foreign"]] == ["same", *["unchecked"] * 3]
    assert "would lack the context value `code`" in found["t1"].detail
    assert (found["t2"].outcome, bool(found["t2"].step_id)) == ("failed", True)
    assert "belongs to another graph" in found["foreign"].detail


def test_a_task_that_failed_in_the_app_is_told_apart_once_it_is_mended(debug, app):
    own = app(graph_of(lambda state: {"out": 1 / state["n"]}))
    with pytest.raises(ZeroDivisionError):
        own.run({"n": 0})
    mended = debug(graph_of(doubles), own.path)
    assert [*mended.check("step")] == []
    (verdict,) = mended.check("step", with_failed=True)
    assert (verdict.outcome, verdict.label) == (
        "different",
        "no longer fails: ZeroDivisionError('division by zero')",
    )
    (verdict,) = debug(graph_of(lambda state: state["m"]), own.path).check("step", with_failed=True)
    assert (verdict.outcome, verdict.label) == ("failed", "fails in another way: KeyError('m')")


def test_calls_that_the_recording_does_not_hold_are_unknown_and_not_none(debug, recorded):
    model = FakeListChatModel(responses=["yes"])
    graph = graph_of(lambda state: {"out": model.invoke("Well?").text})
    plan = debug(graph, recorded(2, graph)[0]).plan_check()
    assert (plan.model_calls, plan.tokens, plan.cost.dollars) == (None, None, None)
    assert repr(plan) == "2 threads, 2 tasks, an unknown number of model calls. Likely cost: unknown"


def test_an_ignored_path_that_matches_nothing_is_warned_of(debug, recorded):
    debugger = debug(graph_of(lambda state: {"out": "new"}), recorded(1)[0])
    with pytest.warns(UserWarning, match="`when` matched nothing"):
        assert [each.outcome for each in debugger.check("step", ignore="out, when")] == ["same"]
