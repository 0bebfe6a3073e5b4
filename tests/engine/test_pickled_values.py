"""With `pickle_fallback`, a run gets the app's objects. Reading and imports never unpickle."""

import contextlib
import dataclasses
import enum
import fractions
import pickle
import random
import sqlite3
import uuid
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas
import psycopg
import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState
from langgraph.types import Send, interrupt
from pydantic import BaseModel, SecretStr

from forkpoint import ForkpointError
from forkpoint.values.codec import Codec
from forkpoint.values.plain import plain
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


@pytest.fixture(params=["sqlite", "encrypted", "postgres", "memory"])
def saver(request):
    serde = JsonPlusSerializer(pickle_fallback=True)
    if request.param == "encrypted":
        serde = EncryptedSerializer.from_pycryptodome_aes(serde, key=b"k" * 16)
    if request.param == "memory":
        yield InMemorySaver(serde=serde)
    elif request.param == "postgres":
        with psycopg.connect(request.getfixturevalue("new_database")(), autocommit=True) as connection:
            saver = PostgresSaver(connection, serde=serde)
            saver.setup()
            yield saver
    else:
        with contextlib.closing(sqlite3.connect("app.sqlite", check_same_thread=False)) as connection:
            yield SqliteSaver(connection, serde=serde)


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
    how = {"encrypt": True} if isinstance(saver.serde, EncryptedSerializer) else {}
    past = before(debugger.import_thread(thread.export("t.forkpoint", **how)).snapshot(), "use")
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


@pytest.mark.parametrize("saver", ["sqlite", "postgres"], indirect=True)
def test_the_app_continues_an_applied_branch(debug, saver):
    seen = []
    graph = graph_on(saver, seen)
    graph.invoke({"messages": ["hi"], "n": 1}, THREAD, interrupt_before=["use"])
    debug(graph).thread("t").snapshot().edit({"n": 10}).apply_to_source().confirm(force=True)
    assert graph.invoke(None, THREAD)["cursor"].row == 13
    assert seen[-1]["others"][:-2] == OTHERS


def test_an_export_leaves_out_a_secret_inside_a_pickled_object(debug):
    saver = InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True))
    graph = build("start>a", {"a": lambda s: {"cursor": Cursor(SecretStr("hunter2"))}}, State).compile(saver)
    file = debug(graph).start({"n": 0}).thread.export("t.forkpoint")
    assert b"hunter2" not in zlib.decompress(file.read_bytes().partition(b"\n")[2])


def test_damaged_pickles_are_shown_and_can_be_stored_again():
    rng, codec = random.Random(1), Codec([Order, Spot, Size])
    whole = pickle.dumps(
        {"a": [Cursor(1), ORDER, Spot([1, 2]), OTHERS, AIMessage("hi"), Send("a", Cursor(2))]}
    )
    for _ in range(1000):
        data = bytearray(whole)
        data[rng.randrange(len(data))] = rng.randrange(128)
        value = codec.packed(("pickle", bytes(data)))
        assert plain(codec.packed(codec.dump(value, tuples=True)), codec.thaw) == plain(value, codec.thaw)
    assert not Path("unpickled").exists()
