"""Bisect on real graphs: which step it names, what it will not conclude, and what it leaves behind."""

import itertools
import threading

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

from agents.catalog import AGENTS
from agents.model import Scripted, call
from agents.world import search
from forkpoint import ForkpointError
from forkpoint.history import bisects, story
from forkpoint.running import bisect
from forkpoint.service.records import Place
from forkpoint.service.requests.bisect import (
    ContinueBisect,
    FollowBisect,
    ForecastBisect,
    ListBisects,
    StartBisect,
    StopBisect,
)
from forkpoint.service.service import LocalEngine
from planted import WRONG, Dice, Log, chain, clerk

EMPTY = {"log": []}
REFUNDED = "'refunded' in messages[-1].content"


def finished(engine, bisect_id):
    if live := bisect.going_on(bisect_id):
        live.wait()
    return engine.ask(FollowBisect("t", bisect_id))


@pytest.mark.parametrize("planted", [0, 4, 7])
def test_it_names_the_planted_step(started, planted):
    found = started(chain(8, planted, Dice()), EMPTY).bisect(WRONG)
    assert (found.verdict, found.step.step.nodes) == ("found", (f"n{planted}",))
    assert found.confidence >= 0.95
    assert found.runs < 60
    assert "wrong" not in found.good.values["log"]


def test_no_step_decides_what_always_goes_wrong(started):
    found = started(chain(4, 2, Dice(rescue=0)), EMPTY).bisect(WRONG)
    assert (found.verdict, found.step, found.good) == ("always bad", None, None)


def test_no_step_decides_what_is_left_to_chance_after_the_last(debug):
    dice = Dice()
    builder = StateGraph(Log).add_node("work", lambda state: {"log": ["fine"]})
    builder.add_node("Luck.after_agent", lambda state: {"log": ["fine" if dice.rescues() else "wrong"]})
    graph = builder.add_edge(START, "work").add_edge("work", "Luck.after_agent").compile()
    found = debug(graph).start(EMPTY).bisect(WRONG)
    assert (found.verdict, found.step) == ("chance", None)


def test_a_step_that_only_routes_is_a_suspect_and_an_idle_one_is_not(debug):
    dice = Dice()
    builder = StateGraph(Log).add_node("idle", lambda state: None).add_edge(START, "idle")
    builder.add_node("pick", lambda state: Command(goto=END if dice.rescues() else "spoil"))
    builder.add_node("spoil", lambda state: {"log": ["wrong"]}).add_edge("idle", "pick")
    debugger = debug(builder.compile())
    assert debugger.start(EMPTY, "t").bisect(WRONG).step.step.nodes == ("pick",)
    assert len(bisects.bisects(debugger.thread("t")._history)[0].plan.suspects) == 2


def test_a_step_of_a_subgraph_is_named_beside_a_parallel_one(started):
    builder = StateGraph(Log).add_node("a", chain(3, 1, Dice())).add_node("b", chain(3, None, None))
    found = started(builder.add_edge(START, "a").add_edge(START, "b").compile(), EMPTY).bisect(WRONG)
    assert (found.step.step.agents, found.step.step.nodes) == (("a",), ("n1",))


def test_a_node_that_decides_after_its_subgraph_is_named(debug):
    dice, inner = Dice(), chain(2, None, None)

    def host(state):
        inner.invoke(state)
        return {"log": ["fine" if dice.rescues() else "wrong"]}

    found = debug(chain(3, None, None, n1=host)).start(EMPTY).bisect(WRONG)
    assert (found.step.step.agents, found.step.step.nodes) == ((), ("n1",))


def test_the_model_step_is_named_and_only_allowed_tools_act(opened, effects):
    debugger, end = opened(clerk())
    found = end.bisect(REFUNDED, allow="balance")
    assert found.step.step.nodes == ("model",)
    assert found.step.values["messages"][-1].tool_calls[0]["name"] == "refund"
    assert {*effects} == {"balance a"}
    assert LocalEngine(debugger).ask(ForecastBisect(Place("t", end.id))).steps == 3


def test_runs_that_stop_at_a_new_call_are_not_taken_for_proof_that_all_end_badly(opened, effects):
    debugger, end = opened(clerk())
    found = end.bisect(REFUNDED)
    assert (found.verdict, found.step, found.needs, effects) == ("blocked", None, ("balance",), [])
    assert found.confidence < 0.5
    engine = LocalEngine(debugger)
    (listed,) = engine.ask(ListBisects(Place("t", end.id)))
    assert [each.reason for each in engine.ask(FollowBisect("t", listed.id)).untold] == ['needs balance("a")']


@pytest.mark.parametrize("allow", ["balance", "balance, delegate"])
def test_a_subagents_step_is_named_whether_or_not_its_call_is_recorded(opened, allow):
    inner = clerk()

    @tool
    def delegate(job: str) -> str:
        """Hand a job to the clerk."""
        return inner.invoke({"messages": [("user", job)]})["messages"][-1].content

    turns = [[call("search", query="first")], [call("delegate", job="sort it out")], "Told"]
    _, end = opened(create_agent(Scripted(role="lead", turns=turns), [search, delegate]))
    found = end.bisect(REFUNDED, allow=allow)
    assert (found.verdict, found.step.step.agents, found.step.step.nodes) == ("found", ("clerk",), ("model",))
    assert found.step.values["messages"][-1].tool_calls[0]["name"] == "refund"


@pytest.mark.parametrize(
    ("condition", "verdict"), [("'wrong' in log", "always bad"), ("'done' not in log", "blocked")]
)
def test_a_run_that_stops_short_is_bad_only_if_the_condition_has_turned_true(debug, condition, verdict):
    first = iter([None])

    def ask(state):
        return {"log": ["end"]} if next(first, True) is None else interrupt("Go on?")

    found = debug(chain(2, 0, Dice(rescue=0), n1=ask)).start(EMPTY).bisect(condition)
    assert found.verdict == verdict


def test_a_failure_can_be_the_bad_outcome(started):
    def check(state):
        if "wrong" in state["log"]:
            raise ValueError("spoilt")

    found = started(chain(4, 1, Dice(), n3=check), EMPTY).bisect("'spoilt' in _error")
    assert (found.verdict, found.step.step.nodes) == ("found", ("n1",))


def test_occasional_errors_are_shown_and_not_counted(debug):
    calls = itertools.count(1)

    def flaky(state):
        if next(calls) % 5 == 0:
            raise TimeoutError("slow")
        return {"log": ["done"]}

    debugger = debug(chain(5, 2, Dice(), n4=flaky))
    engine = LocalEngine(debugger)
    end = debugger.start(EMPTY, "t")
    state = finished(engine, engine.ask(StartBisect(Place("t", end.id), WRONG)))
    assert "n2" in state.finding
    assert state.untold[0].count == state.runs - sum(len(each.good + each.bad) for each in state.steps) > 0


def test_earlier_turns_are_left_out_and_any_snapshot_stands_for_its_run(debug):
    debugger = debug(chain(3, 1, Dice()))
    end = debugger.start(EMPTY, "t").edit({"log": []}).run({"log": ["wrong"]})
    middle = debugger.thread("t").snapshot(end.step.parent_id)
    assert LocalEngine(debugger).ask(ForecastBisect(Place("t", middle.id))).steps == 3
    assert middle.bisect(WRONG).verdict == "always bad"


@pytest.mark.parametrize(
    ("condition", "options", "message"),
    [
        ("'wrong' in logs", {}, "Did you mean `?log"),
        ("'wrong' in", {}, "cannot be used"),
        ("'right' in log", {}, "false at the end"),
        ("log.size > 1", {}, "size"),
        (" ", {}, "Give a `condition`"),
        (WRONG, {"budget": 0}, "between 1 and 1000"),
        (WRONG, {"allow": [3]}, "no name"),
    ],
)
def test_bad_input_is_refused_before_any_run(debug, condition, options, message):
    dice = Dice()
    end = debug(chain(3, 1, dice)).start(EMPTY)
    steps = end.thread.timeline()
    with pytest.raises(ForkpointError, match=message):
        end.bisect(condition, **options)
    assert end.thread.timeline() == steps


def test_a_spent_budget_is_said_and_the_search_can_go_on_after_a_restart(debug):
    graph = chain(8, 5, Dice())
    end = debug(graph).start(EMPTY, "t")
    found = end.bisect(WRONG, budget=5)
    assert (found.verdict, found.runs) == ("out of budget", 5)
    engine = LocalEngine(debug(graph))
    (listed,) = engine.ask(ListBisects(Place("t", end.id)))
    assert "budget ran out" in finished(engine, listed.id).finding
    engine.ask(ContinueBisect("t", listed.id, 100))
    assert finished(engine, listed.id).finding.startswith("Decided at step 6, n5")


def test_stop_ends_it_and_stopped_runs_are_not_judged(debug):
    may_end, has_begun = threading.Event(), threading.Event()

    def slow(state):
        has_begun.set()
        may_end.wait(20)
        return {"log": ["fine"]}

    debugger = debug(chain(3, 0, Dice(), n2=slow))
    may_end.set()
    engine, end = LocalEngine(debugger), debugger.start(EMPTY, "t")
    may_end.clear()
    has_begun.clear()
    bisect_id = engine.ask(StartBisect(Place("t", end.id), WRONG))
    has_begun.wait(20)
    assert engine.ask(FollowBisect("t", bisect_id)).verdict == "running"
    engine.ask(StopBisect(bisect_id))
    may_end.set()
    state = finished(engine, bisect_id)
    assert (state.verdict, state.untold[0].count) == ("unfinished", state.runs)
    assert state.runs <= 4


def test_the_timeline_gains_one_row_that_opens_to_the_runs(debug):
    end = debug(chain(6, 3, Dice())).start(EMPTY)
    history = end.thread._history
    before = story.story(history, {})
    found = end.bisect(WRONG)
    *same, row = (each.line for each in story.story(history, {}))
    assert [line.id for line in same] == [each.line.id for each in before]
    assert row.title == f"bisect, {found.runs} runs: decided at step 4, n3"
    runs = [each.line for each in story.story(history, {row.fold: True})][len(before) + 1 :]
    assert len(runs) == found.runs
    assert "good from step 4" in {line.badges[-1].text for line in runs}
    assert row.fold in story.folds_around(history, [found.good.id], {})


def test_it_outlives_an_export_and_the_deletion_of_a_run(debug, tmp_path):
    graph = chain(4, 1, Dice())
    end = debug(graph).start(EMPTY, "t")
    found = end.bisect(WRONG)
    found.good.delete_branch()
    end.thread.export(tmp_path / "t.json")
    imported = debug(graph, workspace=tmp_path / "other").import_thread(tmp_path / "t.json")
    (kept,) = bisects.bisects(imported._history)
    assert (len(kept.reruns), kept.step_id) == (found.runs - 1, found.step.id)


def test_an_entrypoint_is_one_step(opened):
    _, end = opened(AGENTS["functional"].graph)
    assert end.bisect("'Paid' in result.messages[-1].content").verdict == "always bad"
