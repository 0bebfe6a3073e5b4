"""Stores that Python's SQLite and PostgreSQL savers did not write: LangGraph.js's and Redis."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.redis import RedisSaver
from langgraph.checkpoint.redis.jsonplus_redis import JsonPlusRedisSerializer
from langgraph.checkpoint.redis.util import to_storage_safe_id, to_storage_safe_str
from langgraph.graph import MessagesState

from forkpoint import ForkpointError
from forkpoint.sources.opening import open_source
from forkpoint.values.codec import Codec
from graphs import before, build, texts

DATA = Path(__file__).with_name("data")


@pytest.fixture(params=["sqlite", "postgres"])
def javascript(request):
    """Written by LangGraph.js 1.8.2: `greet`, a `Send` to `work` for each of 1 and 2, then `ask`."""
    if request.param == "sqlite":
        return shutil.copy(DATA / "langgraph-js-1.8.2.sqlite", ".")
    address = request.getfixturevalue("new_database")()
    with PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        for table, rows in json.loads((DATA / "langgraph-js-1.8.2.postgres.json").read_text()).items():
            sql = f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s)"
            saver.conn.execute(sql, [json.dumps(rows)])
    return address


def test_javascript_threads_have_their_real_status(debug, javascript):
    debugger = debug(None, javascript)
    statuses = {thread.id: thread.status for thread in debugger.threads()}
    assert statuses == {"paused": "paused", "done": "done", "sending": "unfinished", "failed": "failed"}
    assert [(q.node, q.value) for q in debugger.thread("paused").snapshot().questions] == [("ask", "sure?")]
    assert debugger.thread("failed").snapshot().error == "Error: no nine"
    sending = debugger.thread("sending").snapshot()
    assert [(task.node, task.input) for task in sending.tasks] == [("work", {"n": 1}), ("work", {"n": 2})]


def test_a_javascript_thread_shows_its_nodes_and_their_writes(debug, javascript):
    thread = debug(None, javascript).thread("done")
    assert [step.nodes for step in thread.timeline()] == [(), ("__start__",), ("greet",), ("work",), ("ask",)]
    assert [task.output for task in before(thread.snapshot(), "work", "work").tasks] == [
        {"log": [1]},
        {"log": [2]},
    ]
    assert texts(thread.snapshot()) == ["hi", "hello"]


def test_nothing_is_applied_to_a_javascript_database(javascript):
    source = open_source(javascript, Path(), "", Codec(), None)
    with pytest.raises(ForkpointError, match=r"written by LangGraph\.js"), source.writer(None):
        pass
    source.close()


class Searching(RedisSaver):
    """`RedisSaver`'s own encoding and `list`. Only Redis's search module is stood in for."""

    def __init__(self, written):
        BaseCheckpointSaver.__init__(self, serde=JsonPlusRedisSerializer())
        documents = [*map(self._document, written.list(None))]
        self.checkpoints_index = SimpleNamespace(search=lambda query: SimpleNamespace(docs=documents))

    def _document(self, saved):
        parent = saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else ""
        fields = {
            "thread_id": "t",
            "checkpoint_ns": to_storage_safe_str(""),
            "checkpoint_id": saved.checkpoint["id"],
            "parent_checkpoint_id": to_storage_safe_id(parent),
            "$.checkpoint": json.dumps(self._dump_checkpoint(saved.checkpoint)),
            "$.metadata": json.dumps(saved.metadata),
        }
        document = type("Document", (SimpleNamespace,), {"__getitem__": lambda own, name: vars(own)[name]})
        return document(**fields)

    def _batch_load_pending_sends(self, keys):
        return {}


def test_a_sync_redis_saver_gives_real_messages(debug):
    builder = build("start>reply", {"reply": lambda state: {"messages": [AIMessage("hello")]}}, MessagesState)
    written = InMemorySaver()
    builder.compile(written).invoke({"messages": ["hi"]}, {"configurable": {"thread_id": "t"}})
    end = debug(builder.compile(), Searching(written)).thread("t").snapshot()
    assert [(type(each).__name__, each.text) for each in end.values["messages"]] == [
        ("HumanMessage", "hi"),
        ("AIMessage", "hello"),
    ]
    assert texts(before(end, "reply").run()) == ["hi", "hello"]
