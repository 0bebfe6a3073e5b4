"""A saver that is slower than the nodes stores a join with arrivals from later steps."""

import itertools
import sqlite3

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Send

from graphs import build, snapshots

CONFIG = {"configurable": {"thread_id": "t"}}


class LateSaver(SqliteSaver):
    """Encodes a run's checkpoints only once it has ended."""

    def __init__(self, connection):
        super().__init__(connection)
        self.queue = []

    def put(self, config, checkpoint, *rest):
        self.queue.append((config, checkpoint, *rest))
        return {"configurable": {**config["configurable"], "checkpoint_id": checkpoint["id"]}}

    def catch_up(self):
        while self.queue:
            super().put(*self.queue.pop(0))


def plain():
    return build("start>a start>b b>b2 b2>b3 a+b3>c c>end")


def deferred():
    return build("start>a start>b b>b2 a+b2>c c>end", {"c": (None, {"defer": True})})


def looping():
    builder = build("start>top top>a top>b b>b2 a+b2>c", {"end": None})
    return builder.add_conditional_edges("c", lambda state: "top" if state["log"].count("c") % 3 else "end")


def sent():
    builder = build("start>top top>b b>b2 a+b2>c c>end")
    return builder.add_conditional_edges("top", lambda state: [Send("a", state)])


def also_reached_by_an_edge():
    return build("start>a start>b b>c b>b2 b2>b3 b3>b4 a+b4>c b4>wait wait>end")


@pytest.mark.parametrize("turns", [1, 2])
@pytest.mark.parametrize("shape", [plain, deferred, looping, sent, also_reached_by_an_edge])
def test_each_snapshot_has_what_really_ran_next_and_replays_to_the_same_end(shape, turns, debug, app):
    graph = shape().compile()
    prompt = app(graph, "prompt.sqlite")
    connection = sqlite3.connect("late.sqlite", check_same_thread=False)
    late = graph.copy({"checkpointer": LateSaver(connection)})
    for _ in range(turns):
        end = prompt.run({"x": 1})
        late.invoke({"x": 1}, CONFIG)
        late.checkpointer.catch_up()
    stored = [each.next for each in late.get_state_history(CONFIG)][::-1]
    connection.close()
    really = [each.next for each in prompt.history()]
    assert stored != really or shape in (deferred, also_reached_by_an_edge)
    found = snapshots(debug(graph, "late.sqlite").thread("t"))
    assert [each.next for each in found] == really
    last_turn = itertools.takewhile(lambda each: each.next, reversed(found[:-1]))
    assert {tuple(each.run().values["log"]) for each in last_turn} == {tuple(end["log"])}


def test_a_real_arrival_stays_where_an_update_hides_whether_the_join_was_full(debug):
    graph = build("start>a a>b a>d b>c a+c>e a+d>e").compile()
    connection = sqlite3.connect("late.sqlite", check_same_thread=False)
    late = graph.copy({"checkpointer": LateSaver(connection)})
    late.invoke({"x": 1}, CONFIG)
    late.checkpointer.catch_up()
    late.update_state(CONFIG, {"x": 2}, as_node="d")
    late.checkpointer.catch_up()
    end = late.invoke({"x": 1}, CONFIG)
    late.checkpointer.catch_up()
    connection.close()
    last_but_one = snapshots(debug(graph, "late.sqlite").thread("t"))[-2]
    assert last_but_one.next == ("e",)
    assert last_but_one.run().values == end
