"""A search of all threads finds those in which a search of each one would, and opens few of them."""

import contextlib
import json
import random
import unicodedata
import uuid
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import StateGraph

from agents import crowd
from agents.model import call
from forkpoint.history import search
from forkpoint.history.needles import Needle
from forkpoint.sources.postgres_connection import ReadOnlyConnection
from graphs import build

VALUES = [
    *("Refund sent", "the parcel\nis late", "order 98765", "50% off_peak", "C:\\new", "Straße", "oﬃce"),
    *("MALMÖ", unicodedata.normalize("NFD", "Malmö"), "ПРИВЕТ мир", "東京都", "İzmir", "ΟΔΟΣ", "🎉"),
    *(json.dumps("Malmö 東京"), json.dumps(json.dumps("Привет 🎉")), AIMessage("a refund for Malmö")),
    *(98765, -98765, 98765.25, 987650, 65, 3.14159, True, None, {"total": [98765]}, {"/a/Report.md": 0.1}),
    *(
        16737,
        9538,
        "273 \u212a",
        "\\u004bafka",
        uuid.UUID(int=2**127 + 98765),
        datetime(2027, 3, 9),
        b"bytes",
        "ALİ",
    ),
    *(
        Decimal("65.50"),
        timedelta(seconds=65),
        AIMessage("", tool_calls=[call("refund_order", total=16737) | {"id": "c"}]),
    ),
]
TYPED = [
    *("refund", "PARCEL is late", "98765", "-98765", "98765.2", "3.14", "0.1", "65", "true", "none", "malmö"),
    *("strasse", "office", "привет", "東京", "İzmir", "οδος", "🎉", "% off_", "c:\\new", "report.md", "%"),
    *("valueerror", "broke", "content", "nowhere", "16737", "9538", "273 k", "kafka", "0181cd", "2027-03-09"),
    *("65.5", "refund_order", "hunter2", "bytes"),
    *("ali", "stras", "cy young", "77", "young"),
]
USERS = ["Cy  Young", 77, "ann", "Malmö"]


class State(TypedDict, total=False):
    value: Any
    log: Annotated[list, lambda old, new: old + new]


def _graph(script):
    def node(state):
        value = script.choice(VALUES)
        if script.random() < 0.15:
            raise ValueError(f"broke on {value} with hunter2")
        return script.choice([{"value": value}, {"log": [value]}])

    return StateGraph(State).add_sequence([("a", node), ("b", node)]).add_edge("__start__", "a")


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    is_file = request.param == "sqlite"
    address = "app.sqlite" if is_file else request.getfixturevalue("new_database")()
    with (SqliteSaver if is_file else PostgresSaver).from_conn_string(address) as saver:
        saver.setup()
        yield address, saver


def test_it_equals_a_search_of_each_thread_that_decodes_every_value(debug, store, monkeypatch):
    address, saver = store
    script = random.Random(16)
    graph = _graph(script).compile(saver)
    users = {}
    for number in range(45 if isinstance(saver, SqliteSaver) else 25):
        config = {"configurable": {"thread_id": "t" + "x" * number}, "metadata": {"password": "hunter2"}}
        config["metadata"]["user"] = users[config["configurable"]["thread_id"]] = script.choice(USERS)
        durability = script.choice(["sync", "sync", "exit"])
        for action in ["run", *script.choices(["run", "update", "replay", "resume", "", "", ""], k=2)]:
            with contextlib.suppress(ValueError):
                if action == "run":
                    graph.invoke({"value": script.choice(VALUES)}, config, durability=durability)
                elif action == "update":
                    graph.update_state(config, {"value": script.choice(VALUES)}, "a")
                elif action == "resume":
                    graph.invoke(None, config)
                elif action == "replay":
                    graph.invoke(None, script.choice([*graph.get_state_history(config)]).config)
    debugger = debug(None, address)
    found = {text: [thread.id for thread in debugger.threads(text)] for text in TYPED}
    monkeypatch.setattr(Needle, "may_be_in", lambda needle, data: True)
    plain = {text: [] for text in TYPED}
    for thread in debugger.threads():
        for text in TYPED:
            if text.split() == str(users[thread.id]).lower().split() or thread.search(text):
                plain[text].append(thread.id)
    assert found == plain
    assert not any(found[text] for text in ("nowhere", "young"))
    assert sum(map(bool, found.values())) > 0.75 * len(TYPED)


def test_a_secret_that_an_error_repeats_is_not_found(debug, store):
    def fail(state):
        raise ValueError("hunter2 was refused")

    address, saver = store
    config = {"configurable": {"thread_id": "t"}, "metadata": {"password": "hunter2"}}
    with pytest.raises(ValueError, match="refused"):
        build("start>a", {"a": fail}).compile(saver).invoke({"x": 0}, config)
    assert [len(debug(None, address).threads(text)) for text in ("refused", "hunter2")] == [1, 0]


def test_words_numbers_and_errors_open_no_thread(debug, store, monkeypatch):
    address, saver = store
    crowd.write(saver, 10)
    debugger, opened, mentions = debug(crowd.graph, address), [], search.mentions
    monkeypatch.setattr(search, "mentions", lambda h, n: opened.append(h.ledger.thread) or mentions(h, n))
    assert [len(debugger.threads(text)) for text in ("my order", "98703", "nowhere", "kwargs")] == [
        10,
        1,
        0,
        0,
    ]
    assert ([thread.id for thread in debugger.threads("did not answer")], opened) == (["t4"], [])


@pytest.mark.parametrize(("typed", "found"), [("12", [12, -12, 12.5]), ("-12", [-12]), ("12.5", [12.5])])
def test_a_stored_number_matches_from_its_first_digit(debug, app, typed, found):
    graph = StateGraph(State).add_node("a", lambda state: {}).add_edge("__start__", "a").compile()
    numbers = dict(zip("vwxyz", [312, 120, 12.5, -12, 12], strict=True))
    for name, number in numbers.items():
        (own := app(graph, thread=name)).run({"value": number})
    assert [numbers[thread.id] for thread in debug(graph, own.path).threads(typed)] == found


def test_postgres_tells_whose_graphs_many_threads_are_in_few_queries(debug, new_database, monkeypatch):
    with PostgresSaver.from_conn_string(address := new_database()) as saver:
        saver.setup()
        ours, theirs = build("start>a a>b").compile(saver), build("start>c c>d").compile(saver)
        for number in range(60):
            (ours if number % 3 else theirs).invoke({"x": 0}, {"configurable": {"thread_id": str(number)}})
    asked, rows = [], ReadOnlyConnection.rows
    monkeypatch.setattr(ReadOnlyConnection, "rows", lambda *given: asked.append(given) or rows(*given))
    found = debug(build("start>a a>b").compile(), address).threads()
    assert [int(thread.id) for thread in found] == [number for number in range(59, 0, -1) if number % 3]
    assert len(asked) < 60
