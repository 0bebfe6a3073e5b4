"""Checkpoint ids carry their writer's time. Nothing depends on the writers agreeing about it."""

import contextlib
import time
from types import SimpleNamespace
from unittest import mock

import pytest
from langgraph.checkpoint.base import id as ids
from langgraph.types import Command, interrupt

from graphs import before, build, snapshots
from nested_graphs import Text, adds, deepest, nested, with_memory


@contextlib.contextmanager
def clock(hours):
    """LangGraph runs as on a machine whose clock is off."""
    shifted = SimpleNamespace(time_ns=lambda: time.time_ns() + hours * 3600 * 10**9)
    with mock.patch.multiple(ids, time=shifted, _last_v6_timestamp=None):
        yield


def parents_come_first(thread):
    order = [step.id for step in thread.timeline()]
    return all(step.parent_id in (None, *order[:n]) for n, step in enumerate(thread.timeline()))


@pytest.mark.parametrize("hours", [-5, 5])
def test_the_latest_run_is_the_newest_whatever_the_sources_clock(app, debug, hours):
    own = app(build("start>a a>b b>c").compile())
    with clock(hours):
        own.run({"x": 0})
    thread = debug(own.graph, own.path).thread("t")
    first = before(thread.snapshot(), "a").edit({"x": 1}).run(pause_before=["c"])
    second = before(first, "b").edit({"x": 2}).run()
    assert snapshots(thread)[-1] == thread.snapshot() == second
    end = first.run()
    assert (snapshots(thread)[-1], end.values) == (end, {"x": 1, "log": [*"abc"]})
    assert parents_come_first(thread)


def test_a_thread_that_a_worker_with_a_late_clock_finished(app, debug):
    own = app(build("start>ask ask>b", {"ask": lambda s: {"log": [interrupt("?")]}}).compile())
    with clock(1):
        own.run({"x": 0})
    own.run(Command(resume="y"))
    thread = debug(own.graph, own.path).thread("t")
    assert [step.nodes for step in thread.timeline()] == [(), ("__start__",), ("ask",), ("b",)]
    assert (thread.snapshot().nodes, thread.status) == (("b",), "done")
    assert snapshots(thread)[1].answer("n").values["log"] == ["n", "b"]


def test_a_subgraph_that_a_worker_with_a_late_clock_finished(app, debug):
    calls = []
    own = app(nested(calls, ask=True))
    with clock(1):
        own.run({"text": "", "x": 0})
    own.run(Command(resume="y"))
    end = snapshots(debug(own.graph, own.path).thread("t"))[-1]
    inside = before(end, "sub").inner("sub")
    assert [each.values.get("text") for each in inside] == [None, "a", "am", "amiy0", "amiy0n"]
    assert (deepest(end).answer("Q").values["text"], calls.count("i")) == ("amiQ0nz", 1)


def test_a_subgraph_goes_on_here_from_a_source_in_our_future(app, debug):
    calls = []
    own = app(nested(calls, interrupt_before=["j"]))
    with clock(5):
        own.run({"text": ""})
    paused = debug(own.graph, own.path).thread("t").snapshot().run(pause_before=["sub:n"])
    assert paused.status.detail == "breakpoint before sub:n"
    assert (paused.edit({"x": 1}).run().values["text"], calls) == ("amijnz", [*"amijnz"])


def test_a_subgraphs_memory_in_our_future(app, debug):
    own = app(with_memory())
    with clock(5):
        own.run({"text": "a"})
    end = debug(own.graph, own.path).thread("t").snapshot()
    assert end.run({"text": "b"}).run({"text": "c"}).values["text"] == "a+b+c"


def test_the_second_call_of_a_subgraph_on_a_worker_with_a_late_clock(app, debug):
    calls = []
    inner = build("start>i", {"i": adds("i", calls)}, Text).compile()
    node = {"twice": lambda s: inner.invoke({"text": inner.invoke(s)["text"] + interrupt("?")})}
    own = app(build("start>twice", node, Text).compile())
    with clock(1):
        own.run({"text": ""})
    own.run(Command(resume="y"))
    inside = before(debug(own.graph, own.path).thread("t").snapshot(), "twice").inner("twice")
    first = next(each for each in inside if each.next == ("i",))
    assert first.edit({"text": "X"}).run().answer("n").values["text"] == "Xini"
