"""One conformance suite for every kind of source."""

import asyncio
import contextlib
import shutil
import sqlite3
import uuid
from pathlib import Path

import psycopg
import pytest
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from langgraph_sdk import get_sync_client

import internals
import shop
from forkpoint import Debugger, ForkpointError
from forkpoint.service.polling import Poll
from forkpoint.service.requests.diagram import DrawDiagram
from forkpoint.service.requests.threads import DescribeGraph
from forkpoint.values.plain import plain
from graphs import before, snapshots, texts
from servers import agent_server, wait_until

KEY = b"0123456789abcdef"
INPUT = {"messages": [{"role": "user", "content": "Two apples"}], "items": 2}


class AsyncOnly(BaseCheckpointSaver):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    async def alist(self, config, **narrowing):
        await asyncio.sleep(0)
        for saved in self.inner.list(config, **narrowing):
            yield saved


class Local:
    """An app that runs the graph in this process."""

    def __init__(self, saver, db, **settings):
        self.graph, self.db, self.settings = shop.graph.copy({"checkpointer": saver}), db, settings

    def run(self, thread, input=None, resume=None):
        thread = thread or str(uuid.uuid4())
        self.graph.invoke(
            input or Command(resume=resume), {"configurable": {"thread_id": thread}}, durability="sync"
        )
        return thread

    def history(self, thread):
        found = self.graph.get_state_history({"configurable": {"thread_id": thread}})
        return [(s.config["configurable"]["checkpoint_id"], s.next, plain(s.values)) for s in found][::-1]


class Remote:
    def __init__(self, url):
        self.client, self.db, self.settings = get_sync_client(url=url, api_key=None), url, {}

    def run(self, thread, input=None, resume=None):
        thread = thread or self.client.threads.create()["thread_id"]
        self.client.runs.wait(
            thread, "shop", input=input, command=resume and {"resume": resume}, durability="sync"
        )
        return thread

    def history(self, thread):
        found = self.client.threads.get_history(thread, limit=100)
        return [(s["checkpoint"]["checkpoint_id"], tuple(s["next"]), s["values"]) for s in found][::-1]


@pytest.fixture(scope="module", params=["sqlite", "postgres", "memory", "async", "encrypted", "server"])
def source(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    with contextlib.ExitStack() as stack:
        if request.param in ("sqlite", "encrypted"):
            connection = sqlite3.connect(folder / "app.sqlite", check_same_thread=False)
            stack.callback(connection.close)
            settings = {"key": KEY} if request.param == "encrypted" else {}
            serde = EncryptedSerializer.from_pycryptodome_aes(**settings) if settings else None
            yield Local(SqliteSaver(connection, serde=serde), folder / "app.sqlite", **settings)
        elif request.param == "postgres":
            address = request.getfixturevalue("new_database")()
            saver = stack.enter_context(PostgresSaver.from_conn_string(address))
            saver.setup()
            with psycopg.connect(address) as connection:
                connection.execute(
                    "CREATE ROLE reader LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader"
                )
            yield Local(saver, address.replace("owner@", "reader:hunter2secret@"))
        elif request.param == "server":
            shutil.copy(shop.__file__, folder)
            yield Remote(
                stack.enter_context(
                    agent_server(folder, {"shop": "./shop.py:graph", "joining": "./shop.py:joining"})
                )
            )
        else:
            saver = InMemorySaver()
            yield Local(saver, saver if request.param == "memory" else AsyncOnly(saver))


@pytest.fixture(scope="module")
def ids(source):
    """A thread that waits for an answer, then one that has had it."""
    return source.run(None, INPUT), source.run(source.run(None, INPUT), resume="yes")


@pytest.fixture
def debugger(debug, source, ids):
    return debug(shop.graph, source.db, **source.settings)


def test_threads_are_listed_paged_and_searched(debugger, ids):
    waiting, answered = ids
    assert [thread.id for thread in debugger.threads()] == [answered, waiting]
    assert [(t.status, t.overview().title[:12]) for t in debugger.threads(offset=1, limit=1)] == [
        ("paused", '"Two apples"')
    ]
    assert [thread.id for thread in debugger.threads(" YES: 31 ")] == [answered]
    assert [thread.id for thread in debugger.threads(waiting[-12:])] == [waiting]


def test_snapshots_equal_the_apps_own(debugger, source, ids):
    for thread in ids:
        found = [(each.id, each.next, plain(each.values)) for each in snapshots(debugger.thread(thread))]
        assert found == source.history(thread)
    steps = debugger.thread(ids[1]).timeline()
    made_by = [(), ("__start__",), ("greet",), ("price", "wrap"), ("add_up",), ("taxing",), ("confirm",)]
    assert [tuple(sorted(step.nodes)) for step in steps] == made_by
    assert (steps[2].summary, steps[5].nested, steps[5].mark) == ('"Welcome to the shop"', True, "question")


def test_without_the_graph_it_shows_diffs_searches_and_draws(debug, source, ids):
    debugger = debug(None, source.db, **source.settings)
    thread = debugger.thread(ids[1])
    end = thread.snapshot()
    assert (texts(end)[-1], plain(end.values["basket"])) == ("yes: 31", {"total": 31})
    assert [change.path for change in end.diff()] == ["messages[2]"]
    found = [(step.nodes, bool(step.ns)) for step in thread.find("basket.total == 30")]
    assert found == [(("add_up",), False)]
    assert [hit.step.nodes for hit in thread.search("welcome")] == [("greet",)]
    assert end.blame("basket.total").nodes == ("taxing",)
    drawing = internals.ask(debugger, DrawDiagram(thread.id))
    ids = {shape.key: shape.element for shape in drawing.shapes}
    assert (ids["add_up"], ids["taxing"]) in [edge[:2] for edge in drawing.edges]
    with pytest.raises(ForkpointError, match="needs the graph"):
        end.edit({"items": 1})


def test_every_action_works_and_leaves_the_source_as_it_was(debugger, source, ids):
    histories = [source.history(thread) for thread in ids]
    waiting, end = (debugger.thread(thread).snapshot() for thread in ids)
    assert texts(waiting.answer("no"))[-1] == "no: 31"
    assert texts(before(end, "confirm").answer("later"))[-1] == "later: 31"
    fan_out = before(end, "price", "price", "wrap")
    assert fan_out.run().interrupts[0].value == "Pay 31?"
    assert fan_out.edit({"items": 3}).run().interrupts[0].value == "Pay 61?"
    assert (
        before(end, "add_up").act_as("add_up", {"basket": {"total": 4}}).run().interrupts[0].value == "Pay 5?"
    )
    inside = before(end, "taxing").inner("taxing")[1]
    assert inside.edit({"basket": {"total": 7}}).run().interrupts[0].value == "Pay 8?"
    assert [source.history(thread) for thread in ids] == histories


def test_an_export_opens_with_and_without_the_graph(debugger, ids, debug):
    waiting = debugger.thread(ids[0]).snapshot()
    waiting.answer("no").set_note("declined")
    file = waiting.thread.export("thread.forkpoint", encrypt=False)
    with Debugger(None, file, "colleague") as colleague:
        (thread,) = colleague.threads()
        assert [(s.id, s.parent_id, s.nodes) for s in thread.timeline()] == [
            s[:3] for s in waiting.thread.timeline()
        ]
        assert (texts(thread.snapshot())[-1], thread.snapshot().note) == ("no: 31", "declined")
    imported = debug(shop.graph, workspace="other").import_thread(file)
    assert texts(imported.snapshot(waiting.id).answer("maybe"))[-1] == "maybe: 31"


def test_no_password_or_plain_text_of_an_encrypted_source_is_stored(debugger, source, ids, tmp_path):
    debugger.thread(ids[0]).snapshot().answer("no")
    stored = b"".join(file.read_bytes() for file in Path(tmp_path / "workspace").iterdir())
    assert b"hunter2secret" not in stored + internals.ask(debugger, DescribeGraph()).source_label.encode()
    assert (b"Two apples" in stored) == (not source.settings)


def test_what_the_app_writes_meanwhile_appears(debugger, source, ids):
    poll = Poll(debugger._opened)
    revision = poll.listing(10)
    thread = debugger.thread(source.run(None, INPUT))
    wait_until(lambda: poll.listing(10) != revision)
    assert debugger.threads()[0].id == thread.id
    count = len(thread.timeline())
    source.run(thread.id, resume="yes")
    wait_until(lambda: len(thread.timeline()) == count + 1)
    assert thread.snapshot().next == ()


def test_a_pause_behind_a_join_is_continued(debug, source, ids):
    if isinstance(source, Remote):
        thread = source.client.threads.create()["thread_id"]
        source.client.runs.wait(thread, "joining", input=INPUT)
    else:
        thread = "joining"
        shop.joining.compile(source.graph.checkpointer).invoke(INPUT, {"configurable": {"thread_id": thread}})
    paused = debug(shop.joining, source.db, **source.settings).thread(thread).snapshot()
    assert (paused.next, texts(paused.answer("ok"))[-1]) == (("confirm",), "ok: 2")
