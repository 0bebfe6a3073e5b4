"""What runs next after an action: routers, commands, lanes, joins, fan-outs and pauses."""

from typing import TypedDict

import pytest
from langgraph.cache.memory import InMemoryCache
from langgraph.config import get_config
from langgraph.graph import END
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy, Command, Send

import internals
from forkpoint import ForkpointError
from graphs import before, build, logs, snapshots
from routed_graphs import LANES, by_sign, commanding, routed


def test_the_router_decides_again_after_each_edit(started):
    first = before(started(routed(by_sign), {"x": 1}), "right").edit({"x": -1})
    second = first.edit({"x": 0})
    assert (first.next, second.next, second.edit({"x": 2}).next) == (("left",), (), ("right",))
    assert second.nodes == ("a",)


def test_a_failing_router_offers_go_to(started):
    past = before(started(routed(lambda s: "left" if 1 / s["x"] else END), {"x": 1}), "left")
    with pytest.raises(ForkpointError, match=r'ZeroDivisionError.*"go to"'):
        past.edit({"x": 0})
    assert past.goto("right").edit({"x": 0}).run().values["log"] == ["a", "right"]


def test_async_nodes_and_routers_that_take_runtime_and_store(debug):
    class Context(TypedDict):
        side: str

    async def a(state):
        return {"log": ["a"]}

    async def router(state, runtime: Runtime[Context], store: BaseStore):
        return runtime.context["side"] if await store.aget(("n",), "k") and state["x"] else END

    store = InMemoryStore()
    store.put(("n",), "k", {"v": 1})
    builder = build("start>a", {"a": a, "left": None})
    builder.context_schema = Context
    builder.add_conditional_edges("a", router)
    end = debug(builder.compile(store=store)).start({"x": 0}, context={"side": "left"})
    assert end.edit({"x": 1}).run().values["log"] == ["a", "left"]


def test_a_command_goto_survives_edits_and_acting_as_its_node(started):
    end = started(commanding().compile(), {"x": 0})
    assert before(end, "b").edit({"x": 1}).edit({"x": 2}).next == ("b",)
    assert before(end, "b").act_as("a", {"x": 1}).next == ("b",)
    assert before(end, "a").act_as("a", {"x": 1}).next == ("b",)
    assert before(end, "b").act_as("a", Command(update={"x": 1}, goto="c")).next == ("c",)


def test_a_node_that_never_ran_needs_its_goto_spelled_out(debug):
    paused = debug(commanding().compile()).start({"x": 0}, pause_before=["a"])
    with pytest.raises(ForkpointError, match="Say which: b, c"):
        paused.act_as("a", {"x": 1})


def test_a_command_is_told_from_a_router_on_the_same_node(started):
    builder = commanding()
    builder.add_conditional_edges("a", lambda s: "extra" if s["x"] else END)
    past = before(started(builder.compile(), {"x": 1}), "b", "extra")
    assert past.edit({"x": 0}).next == ("b",)
    assert past.edit({"x": 0}).edit({"x": 1}).next == ("b", "extra")
    assert past.act_as("a", {"x": 0}).next == before(past, "a").act_as("a", {"x": 0}).next == ("b",)


def test_a_command_to_the_parent_survives_an_edit(started):
    jump = lambda s: Command(graph=Command.PARENT, goto="b", update={"x": 5})  # noqa: E731
    inner = build("start>jump", {"jump": jump}).compile()
    end = started(build("start>sub", {"sub": inner, "b": None}).compile(), {"x": 0})
    assert before(end, "b").edit({"x": 6}).run().values == {"x": 6, "log": ["b"]}
    assert before(end, "sub").inner("sub")[-1].edit({"x": 1}).run().values == {"x": 5, "log": ["b"]}


def test_acting_as_one_lane_keeps_the_other_and_the_join(started):
    calls = []
    end = started(build(LANES, calls=calls).compile(), {"x": 0})
    calls.clear()
    acted = before(end, "a", "b").act_as("a", {"log": ["me"]})
    assert (acted.values["log"], acted.next) == (["me"], ("b", "a2"))
    assert acted.run().values["log"] == acted.run().values["log"] == ["me", "b", "a2", "join"]
    assert "a" not in calls
    assert acted.edit({"x": 1}).act_as("b", {"log": ["you"]}).run().values["log"] == [
        "me",
        "you",
        "a2",
        "join",
    ]
    assert before(end, "a2").act_as("a2", {}).next == ("join",)
    assert before(end, "a", "b").act_as("a2", {}).run().values["log"] == ["b", "join"]


def test_lanes_that_meet_by_plain_edges_still_meet_once(started):
    end = started(build("start>a start>b a>c b>c").compile(), {"x": 0})
    assert before(end, "a", "b").act_as("a", {"log": ["me"]}).run().values["log"] == ["me", "b", "c"]


def test_an_edit_keeps_a_half_filled_join(started):
    end = started(build(LANES).compile(), {"x": 0})
    assert before(end, "a2").edit({"log": []}).run().values["log"] == ["a2", "join"]


def test_a_deferred_node_waits_for_whatever_the_edit_leaves(started):
    builder = build("start>a a>last", {"last": (logs("last"), {"defer": True}), "more": None})
    builder.add_conditional_edges("a", lambda s: "more" if s["x"] else END)
    edited = before(started(builder.compile(), {"x": 0}), "last").edit({"x": 1})
    assert (edited.next, edited.run().values["log"]) == (("more",), ["a", "more", "last"])
    assert edited.edit({"x": 0}).next == ("last",)
    assert edited.goto("last").run().values["log"] == ["a", "last"]


def test_a_fan_out_is_rebuilt_and_each_task_shows_its_input_and_output(started):
    builder = build("start>a work>done", {"work": lambda n: {"log": [n * 10]}})
    builder.add_conditional_edges("a", lambda s: [Send("work", n) for n in range(s["x"])])
    past = before(started(builder.compile(), {"x": 2}), "work", "work")
    assert [(task.input, task.output) for task in past.tasks] == [(0, {"log": [0]}), (1, {"log": [10]})]
    assert past.edit({"x": 3}).run().values["log"] == ["a", 0, 10, 20, "done"]
    one = past.act_as("work", {"log": ["me"]}, task=past.tasks[1].id)
    assert one.run().values["log"] == ["a", "me", 0, "done"]


def test_go_to_makes_one_node_the_only_next(started):
    end = started(build(LANES).compile(), {"x": 7})
    assert before(end, "a", "b").goto("b").run().values["log"] == ["b"]
    assert before(end, "join").goto("a").next == ("a",)
    assert snapshots(end.thread)[0].goto("join").run().values == {"x": 7, "log": ["join"]}


def test_the_pending_input_is_kept_and_can_be_changed(started):
    first = snapshots(started(build("start>a").compile(), {"x": 1, "log": ["in"]}).thread)[0]
    assert first.input == {"x": 1, "log": ["in"]}
    assert first.act_as("__start__", {"x": 2}).run().values == {"x": 2, "log": ["in", "a"]}
    assert first.edit({"__start__": {"x": 3}}).run().values == {"x": 3, "log": ["a"]}


def test_a_breakpoint_never_switches_off_a_compiled_pause(debug):
    debugger = debug(build("start>a a>gate gate>b b>c").compile(interrupt_before=["gate"]))
    at_gate = debugger.start({"x": 0}, pause_before=["b"])
    at_b = at_gate.run(pause_before=["b"])
    assert (at_gate.next, at_b.next, at_b.run(pause_before=["b"]).next) == (("gate",), ("b",), ())


def test_an_edit_that_reroutes_into_a_gate_stops_there(started):
    edited = before(started(routed(by_sign, interrupt_before=["left"]), {"x": 1}), "right").edit({"x": -1})
    stopped = edited.edit({"x": -2}).run()
    assert (stopped.values["log"], stopped.next, stopped.status.name) == (["a"], ("left",), "paused")
    assert stopped.run().values["log"] == ["a", "left"]
    assert stopped.edit({"x": -3}).run().values["log"] == ["a", "left"]


def test_single_step_pause_after_and_pause_when(debug):
    debugger = debug(build("start>a a>b b>c c>d").compile())
    start = debugger.start({"x": 0}, single_step=True)
    assert (start.next, start.run(single_step=True).next) == (("a",), ("b",))
    assert start.run(pause_after=["a"]).next == ("b",)
    paused = start.run(pause_when="len(log) >= 2")
    assert (paused.next, paused.status.detail) == (("c",), "len(log) >= 2 became true")
    assert paused.run(pause_when="len(log) >= 2").next == ()


def test_a_replay_does_not_use_the_node_cache(debug):
    calls = []
    cached = {"a": (logs("a", calls), {"cache_policy": CachePolicy()})}
    inner = build("start>a", cached).compile(cache=InMemoryCache())
    end = debug(build("start>a a>sub", cached | {"sub": inner}).compile(cache=InMemoryCache())).start(
        {"x": 0}
    )
    before(end, "a").run()
    assert len(calls) == 4


def test_a_renamed_node_is_reported(debug, app):
    own = app(build("start>a a>b").compile())
    own.run({"x": 0})
    past = before(debug(build("start>a a>renamed").compile(), own.path).thread("t").snapshot(), "b")
    assert internals.missing_nodes(past) == ["b"]
    with pytest.raises(ForkpointError, match="`b`, which the graph no longer has"):
        past.run()
    assert past.goto("renamed").run().values["log"] == ["a", "renamed"]


def test_an_unknown_snapshot_is_an_error_not_an_empty_state(started):
    with pytest.raises(ForkpointError, match="no snapshot `nope`"):
        started(build("start>a").compile(), {"x": 0}).thread.snapshot("nope")


def test_configurable_values_come_back_on_replay(debug, app):
    graph = build("start>a", {"a": lambda s: {"log": [get_config()["configurable"].get("user")]}}).compile()
    own = app(graph)
    own.config["configurable"]["user"] = "u1"
    own.run({"x": 0})
    past = before(debug(graph, own.path).thread("t").snapshot(), "a")
    assert past.run().values["log"] == ["u1"]
    past.thread.configure(configurable={"user": "u2"})
    assert debug(graph, own.path).thread("t").snapshot(past.id).run().values["log"] == ["u2"]


def test_the_long_term_store_is_layered_by_branch(debug):
    def count(state, store: BaseStore):
        seen = store.get(("n",), "k").value["v"] + 1
        store.put(("n",), "k", {"v": seen})
        return {"log": [seen]}

    store = InMemoryStore()
    store.put(("n",), "k", {"v": 0})
    debugger = debug(build("start>a a>b", {"a": count, "b": count}).compile(store=store))
    end = debugger.start({"x": 0})
    assert end.values["log"] == before(end, "b").run().values["log"] == [1, 2]
    assert store.get(("n",), "k").value == {"v": 0}
    assert [(item.value, item.ours) for item in end.store()] == [({"v": 2}, True)]
    assert [(item.value, item.ours) for item in before(end, "a").store()] == [({"v": 0}, False)]
    assert debugger.start({"x": 0}).values["log"] == [3, 4]
