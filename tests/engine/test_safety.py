"""Opening runs nothing, secrets stay out, and damage stays local."""

import json
import os
import pickle
import random
import sqlite3
import stat
import sys
import zlib
from pathlib import Path

import ormsgpack
import psycopg
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde import jsonplus
from langgraph.config import get_config

import internals
import shop
from forkpoint import DamagedError, Debugger, ForkpointError
from forkpoint.service.handlers.inspector import as_stored
from forkpoint.service.requests.diagram import DrawDiagram
from forkpoint.values.codec import Codec
from forkpoint.values.plain import brief, plain
from forkpoint.workspace import archive
from graphs import before, build, snapshots

SECRET = "sk-live-0123456789abcdefghij"


def chain():
    return build("start>a a>b b>c").compile()


def tamper(own, sql, *parameters):
    own.connection.execute(sql, parameters)
    own.connection.commit()


def read_everything(debugger, thread):
    for snapshot in snapshots(thread):
        plain([snapshot.values, snapshot.diff(), snapshot.questions, snapshot.status, snapshot.tasks])
    thread.search("x"), thread.find("str(state)"), thread.calls(), thread.overview()
    internals.ask(debugger, DrawDiagram(thread.id))


class Planted:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def planted_values():
    def named(code, *parts):
        return ormsgpack.Ext(code, ormsgpack.packb(parts))

    return [
        named(jsonplus.EXT_CONSTRUCTOR_SINGLE_ARG, "os", "mkdir", "ran"),
        named(jsonplus.EXT_CONSTRUCTOR_POS_ARGS, "planted_module", "f", []),
        named(jsonplus.EXT_CONSTRUCTOR_KW_ARGS, "os", "mkdir", {"path": "ran"}),
        named(jsonplus.EXT_METHOD_SINGLE_ARG, "pathlib", "Path", "ran", "mkdir"),
        named(jsonplus.EXT_PYDANTIC_V2, "os", "makedirs", {"name": "ran"}, "model_validate_json"),
    ]


@pytest.mark.parametrize("with_graph", [False, True])
def test_no_row_or_export_can_have_anything_imported_or_called(app, debug, monkeypatch, with_graph):
    Path("planted_module.py").write_text("import os; os.mkdir('ran')")
    monkeypatch.syspath_prepend(".")
    own = app(chain())
    own.run({"x": 0})
    ids = [each.config["configurable"]["checkpoint_id"] for each in own.history()]
    empty = {"v": 4, "channel_versions": {"x": "1", "branch:to:b": "1"}, "versions_seen": {}}
    named = {"lc": 2, "type": "constructor", "id": ["os", "mkdir"], "args": ["ran"]}
    rows = [
        (
            "msgpack",
            ormsgpack.packb(empty | {"channel_values": {"x": planted_values(), "branch:to:b": None}}),
        ),
        ("json", json.dumps(empty | {"channel_values": {"x": named}})),
        ("pickle", pickle.dumps(Planted())),
    ]
    for key, row in zip(ids[2:], rows, strict=True):
        tamper(own, "UPDATE checkpoints SET type = ?, checkpoint = ? WHERE checkpoint_id = ?", *row, key)
    tamper(own, "UPDATE writes SET type = 'pickle', value = ? WHERE channel = 'log'", pickle.dumps(Planted()))
    debugger = debug(chain() if with_graph else None, own.path)
    for thread in (debugger.thread("t"), debugger.import_thread(debugger.thread("t").export("t.forkpoint"))):
        assert "opaque pickle" in thread.timeline()[2].summary
        assert brief(thread.snapshot(ids[2]).values["x"][0]) == "mkdir(ran)"
        assert thread.snapshot(ids[3]).values["x"].name == "mkdir"
        with pytest.raises(DamagedError, match=r"opaque|pruned"):
            thread.snapshot(ids[4]).diff()
        thread.search("ran"), thread.find("str(state)"), thread.calls()
    if with_graph:
        with pytest.raises(ForkpointError, match=r"os\.mkdir, which the graph's code does not import"):
            debugger.thread("t").snapshot(ids[2]).run()
    assert not Path("ran").exists()
    assert "planted_module" not in sys.modules


def test_a_savers_own_serializer_is_not_used_on_its_rows(debug):
    saver = InMemorySaver()
    chain().copy({"checkpointer": saver}).invoke({"x": 0}, {"configurable": {"thread_id": "t"}})
    for key in [key for key in saver.blobs if key[2] == "x"]:
        saver.blobs[key] = "msgpack", ormsgpack.packb(planted_values()[0])
    assert debug(None, saver).thread("t").snapshot().values["x"].name == "mkdir"
    assert not Path("ran").exists()


def test_secrets_reach_neither_the_workspace_nor_an_export(app, debug, tmp_path):
    def leaky(state):
        if state["x"]:
            raise RuntimeError(f"bad key {get_config()['configurable']['vendor_key']}")

    own = app(build("start>a", {"a": leaky}).compile())
    own.config["configurable"] |= {
        "api_key": SECRET,
        "dsn": "postgresql://u:hunter2secret@db/x",
        "user": "u1",
    }
    own.run({"x": 0})
    past = before(debug(own.graph, own.path).thread("t").snapshot(), "a")
    assert (past.metadata["api_key"], past.metadata["user"]) == ("••••••", "u1")
    past.thread.configure(
        context={"Password": "hunter2secret"}, configurable={"vendor_key": "hunter2secret-of-vendor"}
    )
    failed = past.edit({"x": 1}).run()
    assert "bad key ••••••" in failed.error
    export = zlib.decompress(past.thread.export("t.forkpoint").read_bytes().partition(b"\n")[2])
    shown = (
        failed.traceback
        + failed.as_python()
        + json.dumps(plain(as_stored(past._point), past._point.codec.thaw))
    ).encode()
    for data in (export, shown, *(file.read_bytes() for file in (tmp_path / "workspace").iterdir())):
        assert SECRET.encode() not in data
        assert b"hunter2secret" not in data


def test_the_workspace_is_its_owners_alone_and_ignores_itself(debug, tmp_path):
    debug(chain()).start({"x": 0})
    folder = tmp_path / "workspace"
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (folder, *folder.glob("workspace*"))} == {0}
    assert (folder / ".gitignore").read_text() == "*\n"


def test_hostile_names_stay_text_in_sql_and_diagrams(app, debug):
    name, thread = 'a"] x -> y <b>\\', "'; DROP TABLE checkpoints; --{thread}"
    own = app(build("", {name: lambda s: {"x": 1}}).add_edge("__start__", name).compile(), thread=thread)
    own.run({"x": 0})
    debugger = debug(own.graph, own.path)
    assert [each.id for each in debugger.threads("'; drop")] == [thread]
    assert debugger.thread(thread).snapshot().goto(name).run().values["x"] == 1
    assert 'label="a\\"] x -> y <b>\\\\"' in internals.ask(debugger, DrawDiagram(thread)).dot


def test_a_corrupt_row_or_a_missing_parent_spoils_one_snapshot(app, debug):
    own = app(chain())
    own.run({"x": 0})
    ids = [each.config["configurable"]["checkpoint_id"] for each in own.history()]
    tamper(
        own, "UPDATE checkpoints SET checkpoint = x'c1ff', metadata = x'00' WHERE checkpoint_id = ?", ids[3]
    )
    tamper(own, "DELETE FROM checkpoints WHERE checkpoint_id = ?", ids[0])
    thread = debug(own.graph, own.path).thread("t")
    assert [step.id for step in thread.timeline()] == ids[1:]
    with pytest.raises(DamagedError, match="corrupt"):
        thread.snapshot(ids[3]).diff()
    assert [step.id for step in thread.find("x == 0")] == [ids[1], ids[2], ids[4]]
    assert thread.snapshot(ids[1]).run().values == thread.snapshot(ids[4]).edit({}).values


def test_a_value_that_cannot_be_printed_is_still_shown():
    class Broken:
        def __repr__(self):
            raise RuntimeError

    assert plain({"a": Broken()}) == {"a": "<Broken that cannot be printed>"}
    assert "cannot be printed" in brief([Broken()])


def test_what_is_no_checkpoint_database_is_named_and_nothing_is_created(tmp_path):
    Path("notes.txt").write_text("hello" * 100)
    sqlite3.connect("other.sqlite").execute("CREATE TABLE things (a)").connection.close()
    causes = {
        "typo.sqlite": "no file at",
        "notes.txt": "not a database",
        "other.sqlite": "without LangGraph's",
        "redis://x": "no redis",
        "postgresql:/u:hunter2@x": r"^That is not a PostgreSQL address",
    }
    for path, cause in causes.items():
        with pytest.raises(ForkpointError, match=cause):
            Debugger(None, path)
    assert sorted(os.listdir()) == ["notes.txt", "other.sqlite"]


def test_a_locked_file_is_named_and_works_again_later(app, debug, monkeypatch):
    monkeypatch.setattr("forkpoint.sources.sqlite.LOCK_WAIT_SECONDS", 0.05)
    own = app(chain())
    own.run({"x": 0})
    own.connection.execute("PRAGMA journal_mode = DELETE")
    debugger = debug(None, own.path)
    own.connection.execute("BEGIN EXCLUSIVE")
    with pytest.raises(ForkpointError, match="locked by another program"):
        debugger.threads()
    own.connection.rollback()
    assert len(debugger.threads()) == 1


def test_a_dropped_postgres_connection_is_named_and_made_again(new_database, debug):
    address = new_database()
    with PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        chain().copy({"checkpointer": saver}).invoke({"x": 0}, {"configurable": {"thread_id": "t"}})
    debugger = debug(None, address.replace("owner@", "owner:hunter2secret@"))
    with psycopg.connect(address) as connection:
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
        connection.execute(f"SELECT pg_terminate_backend(pid, 5000) {others}")
    with pytest.raises(ForkpointError, match="did not answer") as refusal:
        debugger.threads()
    assert "hunter2secret" not in str(refusal.value)
    assert len(debugger.threads()) == 1


def test_limits_give_a_clear_refusal(debug, monkeypatch):
    end = debug(chain()).start({"x": 0})
    deep = []
    for _ in range(5000):
        deep = [deep]
    with pytest.raises(ForkpointError, match=r"nested|cannot hold"):
        end.edit({"log": deep})
    monkeypatch.setattr("forkpoint.travel.given.LARGEST", 2**20)
    with pytest.raises(ForkpointError, match="larger than 1 MB"):
        end.edit({"log": ["x" * 2**21]})
    file = end.edit({"log": ["x" * 5000]}).thread.export("t.forkpoint")
    for limit in ("LARGEST_THREAD", "LARGEST_FILE"):
        monkeypatch.setattr(archive, limit, 1000)
        with pytest.raises(ForkpointError, match="limit for an export"):
            debug(workspace=limit).import_thread(file)


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data))
        data[at : at + rng.choice([1, 1, 1, 9])] = rng.randbytes(rng.choice([1, 1, 1, 0]))
    return bytes(data)


def test_fuzzed_rows_decode_or_are_refused(app):
    own, rng, codec = app(shop.graph), random.Random(1), Codec([shop.Basket])
    own.run({"messages": ["hi"], "items": 2})
    rows = own.connection.execute(
        "SELECT checkpoint FROM checkpoints UNION SELECT value FROM writes"
    ).fetchall()
    outcomes = set()
    for _ in range(3000):
        data = mutated(rng, rng.choice([row for (row,) in rows if len(row) > 40]))
        try:
            value = rng.choice([codec.shared, codec.packed, codec.runnable])(("msgpack", data))
            outcomes.add(bool(brief(value, 80, codec.thaw) and json.dumps(plain(value, codec.thaw))))
        except ForkpointError:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_fuzzed_exports_open_or_are_refused(debug):
    rng = random.Random(2)
    paused = debug(shop.graph).start({"messages": ["hi"], "items": 2})
    header, _, body = (
        paused.edit({"items": 1}).answer("y").thread.export("t.forkpoint").read_bytes().partition(b"\n")
    )
    debugger, outcomes = debug(workspace="colleague"), set()
    for _ in range(150):
        Path("f.forkpoint").write_bytes(header + b"\n" + zlib.compress(mutated(rng, zlib.decompress(body))))
        try:
            read_everything(debugger, debugger.import_thread("f.forkpoint"))
            outcomes.add("read")
        except ForkpointError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
