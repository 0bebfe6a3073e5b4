"""A thread's pending work survives a change to how its next node is triggered."""

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import interrupt

from graphs import build, snapshots

LINE, JOIN = "start>a a>d d>e", "start>a start>b a+b>d d>e"


def graph(edges, defer=False, asks=False, gate="d"):
    node = (lambda state: interrupt("?") and {"log": ["d"]}) if asks else None
    return build(edges, {"d": (node, {"defer": defer})}).compile(interrupt_before=[] if asks else [gate])


@pytest.fixture(params=["workspace", "source"])
def reopened(request, app, debug):
    """Where a thread that the old graph wrote stands, under the new one."""

    def reopen(old, new):
        if request.param == "workspace":
            debug(old).start({"x": 0}, "t")
            return debug(new).thread("t")
        own = app(old)
        own.run({"x": 0})
        return debug(new, own.path).thread("t")

    return reopen


@pytest.mark.parametrize("edges", [LINE, JOIN])
@pytest.mark.parametrize("defer", [True, False])
@pytest.mark.parametrize("asks", [True, False])
def test_a_paused_node_whose_defer_has_changed_is_still_next(reopened, edges, defer, asks):
    thread = reopened(graph(edges, not defer, asks), graph(edges, defer, asks))
    paused = thread.snapshot()
    assert (paused.next, thread.status in ("paused", "unfinished")) == (("d",), True)
    for each in (paused, paused.edit({"x": 1})):
        end = each.answer("y") if asks else each.run()
        assert (end.status.name, end.values["log"][-2:]) == ("done", ["d", "e"])


@pytest.mark.parametrize("edges", ["start>a start>b start>c a+b+c>d d>e", "start>a start>b a>d b>d d>e"])
def test_a_node_whose_join_has_changed_is_still_next(reopened, edges):
    paused = reopened(graph(JOIN), graph(edges)).snapshot()
    assert (paused.next, paused.run().values["log"]) == (("d",), [*"abde"])


def test_a_changed_join_remembers_who_has_arrived(reopened):
    old, new = "start>a start>b b>c a+c>d", "start>a start>b b>c c>f a+c+f>d"
    thread = reopened(graph(old, gate="c"), graph(new, defer=True, gate="c"))
    assert snapshots(thread)[-1].run().values["log"] == [*"abcfd"]


def test_a_pause_can_be_passed_after_an_earlier_node_was_removed(reopened):
    paused = reopened(graph(LINE), graph("start>d d>e")).snapshot()
    assert paused.run().values["log"] == [*"ade"]


def test_an_edit_applies_to_postgres_after_defer_was_removed(debug, new_database):
    address, config = new_database(), {"configurable": {"thread_id": "t"}}
    with PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        graph(LINE, defer=True).copy({"checkpointer": saver}).invoke({"x": 0}, config)
        edited = debug(graph(LINE), address).thread("t").snapshot().edit({"x": 1})
        edited.apply_to_source().confirm(force=True)
        end = graph(LINE).copy({"checkpointer": saver}).invoke(None, config)
    assert (end["x"], end["log"]) == (1, [*"ade"])
