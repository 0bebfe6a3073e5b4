"""With `pickle_fallback`, a run gets the app's objects. Reading and imports never unpickle."""

import dataclasses
import enum
import fractions
import sqlite3
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas
import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState
from langgraph.types import Send, interrupt
from pydantic import BaseModel, SecretStr

from forkpoint import ForkpointError, plain
from graphs import before, build, snapshots, texts

THREAD = {"configurable": {"thread_id": "t"}}


class Cursor:
    """Leaves a file behind whenever it is unpickled."""

    def __init__(self, row):
        self.row = row

    def __setstate__(self, state):
        Path("unpickled").touch()
        vars(self).update(state)


class Size(enum.Enum):
    BIG = "big"


class Order(BaseModel):
    size: Size
    due: datetime


@dataclasses.dataclass(frozen=True, slots=True)
class Spot:
    at: list[int]


class State(MessagesState):
    cursor: Any
    order: Order
    spot: Spot
    others: Any
    n: int


ORDER = Order(size=Size.BIG, due=datetime(2026, 1, 2, tzinfo=UTC))
OTHERS = [2**70, fractions.Fraction(1, 3), uuid.UUID(int=5), {Size.BIG: 1}, SecretStr("hunter2"), {1, 2}]


def graph_on(saver, seen):
    def fetch(state):
        circle = []
        circle.append(circle)
        others = [*OTHERS, pandas.DataFrame({"a": [1, 2]}), circle]
        found = {"cursor": Cursor(3), "order": ORDER, "spot": Spot([1, 2]), "others": others}
        return found | {"messages": [AIMessage("fetched")]}

    def use(state):
        seen.append(state)
        return {"cursor": Cursor(state["cursor"].row + state["n"])}

    return build("start>fetch fetch>use", {"fetch": fetch, "use": use}, State).compile(saver)


@pytest.fixture(params=["sqlite", "memory"])
def saver(request):
    serde = JsonPlusSerializer(pickle_fallback=True)
    connection = sqlite3.connect("app.sqlite", check_same_thread=False)
    yield SqliteSaver(connection, serde=serde) if request.param == "sqlite" else InMemorySaver(serde=serde)
    connection.close()


def check_whole(state):
    *others, frame, circle = state["others"]
    assert (others, frame["a"].tolist(), circle[0] is circle) == (OTHERS, [1, 2], True)
    assert (state["order"], state["spot"], state["cursor"].row) == (ORDER, Spot([1, 2]), 3)


def test_a_new_thread_runs_and_replays(debug, saver):
    seen = []
    end = debug(graph_on(saver, seen)).start({"messages": ["hi"], "n": 1})
    assert (end.status.name, end.values["cursor"].row) == ("done", 4)
    assert before(end, "use").edit({"n": 10}).run().values["cursor"].row == 13
    assert (seen[-1]["others"][:-2], seen[-1]["others"][-2]["a"].tolist()) == (OTHERS, [1, 2])


def test_the_apps_thread_is_read_without_unpickling_and_replayed_with_it(debug, saver):
    seen = []
    graph = graph_on(saver, seen)
    graph.invoke({"messages": ["hi"], "n": 1}, THREAD)
    thread = debug(graph).thread("t")
    past = before(thread.snapshot(), "use")
    everything = repr([plain([each.values, each.tasks]) for each in snapshots(thread)])
    assert (texts(past), past.values["order"], past.values["spot"]) == (
        ["hi", "fetched"],
        ORDER,
        Spot([1, 2]),
    )
    assert [(c.path, c.before, c.after) for c in thread.snapshot().diff()] == [("cursor.row", 3, 4)]
    assert "hunter2" not in everything
    assert not Path("unpickled").exists()
    assert past.edit({"n": 10}).run().values["cursor"].row == 13
    check_whole(seen[-1])


def test_a_pickled_send_and_question_survive_a_fork(debug, saver):
    def ask(cursor):
        return {"n": cursor.row + interrupt(cursor)}

    builder = build("", {"ask": ask}, State).add_conditional_edges(
        "__start__", lambda s: Send("ask", Cursor(3))
    )
    graph = builder.compile(saver)
    graph.invoke({"n": 0}, THREAD)
    paused = debug(graph).thread("t").snapshot()
    assert (paused.next, plain(paused.questions[0].value)) == (("ask",), {"row": 3})
    assert paused.answer(4).values["n"] == 7


@pytest.mark.parametrize("made", ["by the app", "here"])
def test_an_import_is_shown_and_never_unpickled(debug, saver, made):
    graph = graph_on(saver, [])
    graph.invoke({"messages": ["hi"], "n": 1}, THREAD)
    debugger = debug(graph)
    thread = debugger.thread("t") if made == "by the app" else debugger.start({"n": 1}).thread
    past = before(debugger.import_thread(thread.export("t.forkpoint")).snapshot(), "use")
    assert plain(past.values["cursor"]) == {"row": 3}
    for start in (past, past.edit({"n": 2})):
        with pytest.raises(ForkpointError, match="never opens one from an import"):
            start.run()
    assert not Path("unpickled").exists()


def test_without_the_apps_serializer_a_run_says_so(debug):
    with sqlite3.connect("app.sqlite", check_same_thread=False) as connection:
        saver = SqliteSaver(connection, serde=JsonPlusSerializer(pickle_fallback=True))
        graph_on(saver, []).invoke({"messages": ["hi"], "n": 1}, THREAD)
    connection.close()
    past = before(debug(graph_on(None, []), "app.sqlite").thread("t").snapshot(), "use")
    assert texts(past) == ["hi", "fetched"]
    with pytest.raises(ForkpointError, match="only the app's own serializer opens"):
        past.run()
    assert not Path("unpickled").exists()
