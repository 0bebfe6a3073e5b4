"""Apply to source: afterwards the user's own app goes on from it, with plain LangGraph."""

import contextlib
import operator
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command, interrupt

import shop
from delta_state import Deltas
from features import HAS
from forkpoint import ForkpointError
from graphs import Log, before, build, snapshots
from nested_graphs import nested, with_memory
from rich_state import RICH, Rich, looking
from servers import wait_until

CONFIG = {"configurable": {"thread_id": "t"}}


@pytest.fixture(params=["sqlite", "postgres"])
def deployed(request, debug, tmp_path):
    """Runs a graph on a real store. Gives that graph, and the thread's newest snapshot in Forkpoint."""
    is_sqlite = request.param == "sqlite"
    address = str(tmp_path / "app.sqlite") if is_sqlite else request.getfixturevalue("new_database")()
    with (SqliteSaver if is_sqlite else PostgresSaver).from_conn_string(address) as saver:
        saver.setup()

        def deploy(graph, *inputs):
            graph = graph.copy({"checkpointer": saver})
            for input in inputs:
                graph.invoke(input, CONFIG, durability="sync")
            return graph, debug(graph).thread("t").snapshot()

        deploy.address, deploy.saver = address, saver
        yield deploy


def history(graph):
    return [(each.config, each.values, each.tasks) for each in graph.get_state_history(CONFIG)]


def test_a_real_pause_is_answered_for_the_app(deployed):
    calls = []
    nodes = {"ask": lambda s: {"log": [interrupt("?")]}}
    graph, paused = deployed(build("start>pay start>ask pay+ask>end", nodes, calls=calls).compile(), {"x": 0})
    earlier, plan = history(graph), paused.answer("yes", run=False).apply_to_source()
    assert (history(graph), plan.checkpoints, plan.changes) == (earlier, 1, [])
    plan.confirm()
    assert (graph.invoke(None, CONFIG)["log"], calls.count("pay")) == (["yes", "pay", "end"], 1)
    end = paused.thread.snapshot()
    assert (end.values["log"], end.nodes, end.step.ours) == (["yes", "pay", "end"], ("end",), False)


def test_a_repaired_branch_becomes_the_threads_newest(deployed):
    graph, paused = deployed(shop.graph, {"messages": ["hi"], "items": 1})
    plan = before(paused, "price", "wrap").edit({"items": 2}).run().apply_to_source()
    assert ("basket.total", 11, 31) in [(c.path, c.before, c.after) for c in plan.changes]
    plan.confirm()
    assert graph.invoke(Command(resume="ok"), CONFIG)["messages"][-1].text == "ok: 31"


def test_delta_channels_and_subgraphs_carry_over(deployed):
    graph, end = deployed(build("start>a a>b b>c", state=Deltas).compile(), {"log": ["in"]})
    before(end, "b").edit({"x": 1}).run(single_step=True).apply_to_source().confirm()
    assert graph.invoke(None, CONFIG) == {"x": 1, "log": ["in", *"abc"]}


def test_a_pause_inside_a_subgraph_is_answered_for_the_app(deployed):
    calls = []
    graph, paused = deployed(nested(calls, ask=True), {"text": "", "x": 0})
    paused.answer("A", run=False).apply_to_source().confirm()
    assert (graph.invoke(None, CONFIG)["text"], calls.count("i")) == ("amiA0nz", 1)


@pytest.mark.parametrize(("step", "heard"), [(0, "X"), (2, "a+X")])
def test_a_subgraphs_memory_goes_back_with_the_branch(deployed, step, heard):
    graph, end = deployed(with_memory(), {"text": "a"}, {"text": "b"}, {"text": "c"})
    snapshots(end.thread)[step].edit({"x": 1}).apply_to_source().confirm()
    assert graph.invoke({"text": "X"}, CONFIG)["text"] == heard


@pytest.mark.parametrize("planned_first", [True, False])
@pytest.mark.parametrize("answers", [1, 2])
def test_it_is_refused_if_the_thread_has_moved_on(deployed, planned_first, answers):
    graph, paused = deployed(
        build("start>ask", {"ask": lambda s: {"log": [interrupt(1), interrupt(2)]}}).compile(), {"x": 0}
    )
    edited = paused.edit({"x": 1})
    plan = edited.apply_to_source() if planned_first else None
    for _ in range(answers):
        graph.invoke(Command(resume="app"), CONFIG)
    moved = history(graph)
    with pytest.raises(ForkpointError, match="has moved on"):
        (plan or edited.apply_to_source()).confirm()
    assert history(graph) == moved


def test_a_failure_halfway_leaves_nothing_behind(deployed, monkeypatch):
    graph, end = deployed(build("start>a a>b").compile(), {"x": 0})
    earlier, plan = history(graph), before(end, "a").edit({"x": 1}).run().apply_to_source()
    for saver in (SqliteSaver, PostgresSaver):
        monkeypatch.setattr(saver, "put_writes", lambda *_: 1 / 0)
    with contextlib.suppress(ZeroDivisionError):
        plan.confirm()
        pytest.fail("the planted failure was not reached")
    assert history(graph) == earlier


def refused(graph, snapshot, cause):
    """Applying is refused for that cause, and the app's history stays as it is."""
    earlier = history(graph)
    with pytest.raises(ForkpointError, match=cause):
        snapshot.apply_to_source().confirm()
    assert history(graph) == earlier


@pytest.mark.parametrize("runs", [False, True])
def test_a_fork_before_a_delta_channels_first_write_has_none_of_the_old_branch(deployed, runs):
    graph, end = deployed(build("start>reply", state=Deltas).compile(), {"log": ["wrong"]})
    edited = snapshots(end.thread)[0].edit({"__start__": {"log": ["right"]}})
    plan = (edited.run() if runs else edited).apply_to_source()
    assert [step.nodes for step in plan.left_behind] == [("__start__",), ("reply",)]
    assert runs or "__start__" in [change.path for change in plan.changes]
    plan.confirm()
    assert graph.invoke(None, CONFIG)["log"] == ["right", "reply"]


def test_a_delta_channel_that_only_the_old_branch_wrote_stays_empty(deployed):
    nodes = {"b": lambda s: {"x": 2}, "c": lambda s: {"x": 3}}
    graph, end = deployed(build("start>a a>b b>c", nodes, state=Deltas).compile(), {"x": 0})
    before(end, "a").goto("b").run(single_step=True).apply_to_source().confirm()
    assert graph.invoke(None, CONFIG) == {"x": 3, "log": []}
    assert graph.invoke({"log": ["again"]}, CONFIG)["log"] == ["again", "a"]
    assert graph.get_state(CONFIG).values["log"] == ["again", "a"]


@pytest.mark.needs("DeltaChannel")
def test_what_the_app_would_read_differently_is_rolled_back(deployed, monkeypatch):
    graph, end = deployed(build("start>a a>b", state=Deltas).compile(), {"x": 0})
    tip = before(end, "a").run()
    for saver in (SqliteSaver, PostgresSaver):
        monkeypatch.setattr(saver, "put_writes", lambda *_: None)
    refused(graph, tip, r"would read `log\[0\]` differently")


KEY = "k" * 16


@pytest.mark.parametrize("new_thread", [False, True])
@pytest.mark.parametrize("is_encrypted", [False, True])
def test_rows_are_encrypted_only_if_the_apps_are(deployed, debug, monkeypatch, is_encrypted, new_thread):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", KEY)
    if is_encrypted:
        deployed.saver.serde = EncryptedSerializer.from_pycryptodome_aes()
    graph, end = deployed(build("start>a a>b").compile(), {"x": 0})
    made = debug(graph).start({"log": ["mine"]}, "u") if new_thread else end.edit({"log": ["mine"]})
    plan = made.apply_to_source()
    assert plan.is_encrypted == is_encrypted
    plan.confirm()
    config = {"configurable": {"thread_id": made.thread.id}}
    assert graph.get_state(config).values["log"][0] == "mine"
    if is_encrypted:
        deployed.saver.serde = deployed.saver.serde.serde
        with pytest.raises(NotImplementedError, match=r"msgpack\+aes"):
            graph.get_state(config)


def test_an_empty_store_does_not_tell_whether_to_encrypt(deployed, debug):
    made = debug(build("start>a").compile(), deployed.address, key=KEY).start({"x": 0})
    with pytest.raises(ForkpointError, match="whether your app uses it"):
        made.apply_to_source()


def paying(calls):
    """A subgraph that asks, pays, and asks again."""
    nodes = {name: lambda s, name=name: {"log": [interrupt(name)]} for name in ("approve", "receipt")}
    return build(
        "start>sub", {"sub": build("start>approve approve>pay pay>receipt", nodes, calls=calls).compile()}
    )


@pytest.mark.parametrize("saved_first", [True, False])
def test_it_is_refused_if_the_app_has_moved_on_inside_a_subgraph(deployed, saved_first):
    calls = []
    graph, paused = deployed(paying(calls).compile(), {"x": 0})
    question = paused.questions[0].id
    answered = paused.answer("mine", run=False) if saved_first else None
    graph.invoke(Command(resume="app"), CONFIG)
    refused(graph, answered or paused.answer("mine", question, run=False), "has moved on")
    assert (graph.invoke(Command(resume="ok"), CONFIG)["log"], calls) == (["app", "pay", "ok"], ["pay"])


def test_moving_on_is_seen_when_the_apps_clock_is_behind(deployed, monkeypatch):
    graph, paused = deployed(build("start>a a>b").compile(interrupt_before=["b"]), {"x": 0})
    with monkeypatch.context() as ahead:
        ahead.setattr("forkpoint.pregel.layout.new_id", lambda *_: "2f000000-0000-6000-8000-000000000000")
        edited = paused.edit({"x": 1})
    graph.invoke(None, CONFIG)
    with pytest.raises(ForkpointError, match="has moved on"):
        edited.apply_to_source()


def test_an_answer_saved_after_the_app_had_answered_rewinds_only_by_force(deployed):
    nodes = {"ask": lambda s: {"log": [interrupt("?")]}}
    graph, paused = deployed(build("start>ask ask>pay", nodes).compile(), {"x": 0})
    graph.invoke(Command(resume="app"), CONFIG)
    late = paused.answer("mine", run=False)
    refused(graph, late, "has moved on.*rewinds")
    plan = late.apply_to_source()
    assert [step.nodes for step in plan.left_behind] == [("ask",), ("pay",)]
    plan.confirm(force=True)
    assert graph.invoke(None, CONFIG)["log"] == ["mine", "pay"]


def test_an_edit_saved_after_the_app_had_passed_its_pause_is_refused(deployed):
    graph, paused = deployed(build("start>a a>pay").compile(interrupt_before=["pay"]), {"x": 0})
    graph.invoke(None, CONFIG)
    refused(graph, paused.edit({"x": 1}), "has moved on")


@pytest.mark.parametrize("nests", [False, True])
def test_a_nodes_later_questions_are_answered_for_the_app(deployed, nests):
    asking = build("start>ask", {"ask": lambda s: {"log": [interrupt(n) for n in range(4)]}}).compile()
    graph, paused = deployed(build("start>sub", {"sub": asking}).compile() if nests else asking, {"x": 0})
    first = paused.questions[0].id
    paused.answer("dropped", run=False)
    graph.invoke(Command(resume="app"), CONFIG)
    if HAS["id for each interrupt of a node"]:
        refused(graph, paused.answer("late", first, run=False), "has moved on")
    paused.answer("second", run=False).apply_to_source().confirm()
    graph.invoke(None, CONFIG)
    paused.thread.snapshot().answer("third").apply_to_source().confirm()
    assert graph.invoke(Command(resume="last"), CONFIG)["log"] == ["app", "second", "third", "last"]


@pytest.mark.parametrize("place", ["root", "subgraph", "after an answer", "beside a question"])
def test_it_is_refused_while_the_app_is_in_a_node(deployed, debug, place):
    entered, released = threading.Event(), threading.Event()

    def slow(state):
        if place == "after an answer":
            interrupt("?")
        entered.set()
        released.wait(60)
        return {"log": ["slow"]}

    nodes = {"slow": slow} | ({"ask": lambda s: interrupt("?")} if place == "beside a question" else {})
    graph = build(" ".join(f"start>{node}" for node in nodes), nodes).compile()
    graph = build("start>sub", {"sub": graph}).compile() if place == "subgraph" else graph
    graph, input = graph.copy({"checkpointer": deployed.saver}), {"x": 0}
    if place == "after an answer":
        graph.invoke(input, CONFIG)
        input = Command(resume="yes")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(graph.invoke, input, CONFIG, durability="sync")
        try:
            assert entered.wait(60)
            expected = {"after an answer": "__resume__", "beside a question": "__interrupt__"}.get(place)
            wait_until(
                lambda: not expected or expected in str(deployed.saver.get_tuple(CONFIG).pending_writes)
            )
            refused(
                graph, debug(graph).thread("t").snapshot().edit({"x": 1}), "still be running `(sub:)?slow`"
            )
        finally:
            released.set()


def test_a_thread_whose_app_died_is_repaired_by_force(deployed, debug):
    graph = build("start>a a>b").compile(deployed.saver)
    graph.invoke({"x": 0}, CONFIG, interrupt_before=["b"])
    debug(graph).thread("t").snapshot().edit({"x": 1}).apply_to_source().confirm(force=True)
    assert graph.invoke(None, CONFIG) == {"x": 1, "log": ["a", "b"]}


@pytest.mark.parametrize("stop", ["before", "after", "failure"])
def test_a_thread_that_has_stopped_needs_no_force(deployed, debug, stop):
    nodes = {"b": lambda s: {"log": [1 // s["x"]]}}
    gate = {"before": {"interrupt_before": ["b"]}, "after": {"interrupt_after": ["a"]}}.get(stop, {})
    graph = build("start>a a>b", nodes).compile(deployed.saver, **gate)
    with contextlib.suppress(ZeroDivisionError):
        graph.invoke({"x": 0}, CONFIG)
    debug(graph).thread("t").snapshot().edit({"x": 1}).apply_to_source().confirm()
    assert graph.invoke(None, CONFIG) == {"x": 1, "log": ["a", 1]}


class Wider(Log):
    notes: Annotated[list, operator.add]
    owner: str


@pytest.mark.parametrize("runs", [False, True])
def test_keys_that_the_open_graph_lacks_are_kept_or_shown_as_removed(deployed, debug, runs):
    given = {"x": 0, "notes": ["n"], "owner": "me"}
    graph, _ = deployed(build("start>a a>b", state=Wider).compile(interrupt_before=["b"]), given)
    narrow = build("start>a a>b").compile(interrupt_before=["b"])
    edited = debug(narrow, deployed.address).thread("t").snapshot().edit({"x": 1})
    plan = (edited.run() if runs else edited).apply_to_source()
    plan.confirm()
    removed = {change.segments[0] for change in plan.changes if change.kind == "removed"}
    values = graph.get_state(CONFIG).values
    assert removed == {key for key in ("notes", "owner") if values.get(key) != given[key]}
    assert runs or not removed


@pytest.mark.needs("DeltaChannel")
def test_a_key_stored_as_changes_that_the_open_graph_lacks_is_refused(deployed, debug):
    graph, _ = deployed(build("start>a a>b", state=Deltas).compile(), {"x": 0})
    narrow = build("start>a a>b", dict.fromkeys("ab", lambda s: None), state=TypedDict("Narrow", {"x": int}))
    refused(graph, debug(narrow.compile(), deployed.address).thread("t").snapshot().edit({"x": 1}), "`log`")


def test_changes_inside_subgraphs_are_shown(deployed):
    _, paused = deployed(paying([]).compile(), {"x": 0})
    plan = paused.inner("sub")[-1].edit({"x": 5}).apply_to_source()
    assert (plan.changes, [(c.path, c.after) for c in plan.inner_changes["sub"]]) == ([], [("x", 5)])


@pytest.mark.parametrize("turns", [0, 1])
def test_a_subgraphs_memory_of_changes_goes_back_as_shown(deployed, turns):
    inner = build("start>note", {"note": lambda s: {"log": [s["x"]]}}, state=Deltas).compile(
        checkpointer=True
    )
    outer = build("start>sub", {"sub": lambda s: {"log": [inner.invoke({"x": s["x"]})["log"]]}}).compile()
    graph, end = deployed(outer, {"x": 1}, {"x": 2}, {"x": 3})
    plan = snapshots(end.thread)[turns * 2].edit({"log": []}).apply_to_source()
    assert [c.before for c in plan.inner_changes["sub"] if c.segments[0] == "log"] == [1, 2, 3][turns:]
    plan.confirm()
    assert graph.invoke({"x": 9}, CONFIG)["log"][-1] == ([1, 9] if turns else [9])


def test_values_of_every_kind_reach_the_app_as_its_own_would(deployed):
    graph, end = deployed(looking(Rich, []), RICH)
    theirs = graph.get_state(CONFIG).values
    plan = snapshots(end.thread)[1].edit(end.changed_at({"place.city": "Rome"})).run().apply_to_source()
    assert [change.path for change in plan.changes] == ["place.city"]
    plan.confirm()
    now = graph.get_state(CONFIG).values
    assert now.pop("place").city == "Rome"
    assert {key: repr(value) for key, value in now.items()} == {key: repr(theirs[key]) for key in now}


def test_values_that_the_app_pickles_are_pickled(deployed):
    deployed.saver.serde = JsonPlusSerializer(pickle_fallback=True)
    nodes = {name: lambda s: {"log": [Fraction(s["x"], 3)]} for name in "abc"}
    graph, end = deployed(build("start>a a>b b>c", nodes).compile(), {"x": 1})
    before(end, "b").edit({"x": 2}).run(single_step=True).apply_to_source().confirm()
    assert graph.invoke(None, CONFIG)["log"] == [Fraction(1, 3), Fraction(2, 3), Fraction(2, 3)]


def test_a_source_whose_clock_is_ahead_gets_the_tip_or_nothing(deployed, monkeypatch):
    with monkeypatch.context() as ahead:
        now = time.time_ns
        ahead.setattr(time, "time_ns", lambda: now() + 3600 * 10**9)
        ahead.setattr("langgraph.checkpoint.base.id._last_v6_timestamp", None)
        graph, end = deployed(build("start>a a>b").compile(), {"x": 0})
    tip = before(end, "a").edit({"x": 1}).run()
    refused(graph, tip, "clock may be ahead")
    tip.edit({"x": 1}).apply_to_source().confirm()
    assert graph.get_state(CONFIG).values == {"x": 1, "log": ["a", "b"]}


def test_a_thread_that_the_source_lacks_is_refused_as_such(deployed):
    graph, end = deployed(build("start>a").compile(), {"x": 0})
    edited = end.edit({"x": 1})
    deployed.saver.delete_thread("t")
    with pytest.raises(ForkpointError, match="has no thread `t`"):
        edited.apply_to_source()
    assert history(graph) == []
