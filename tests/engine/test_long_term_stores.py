"""The layer over a long-term store answers as that store would, and never writes to it."""

import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from langgraph.config import get_store
from langgraph.store.base import Item
from langgraph.store.base.batch import AsyncBatchedBaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore

from forkpoint import ForkpointError, background
from forkpoint.sources.opening import open_store
from graphs import build

HAS_VECTORS = hasattr(sqlite3.Connection, "enable_load_extension")
NOTES = ("notes", "bob")


def embed(texts):
    return [[text.count("tea") + 0.1, text.count("cat") + 0.1] for text in texts]


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def new_store(request):
    """Makes stores of one kind, each with the same two items."""
    with contextlib.ExitStack() as stack:

        def make(index=None):
            if request.param == "memory":
                store = InMemoryStore(index=index)
            elif request.param == "sqlite" and (HAS_VECTORS or not index):
                index = index and index | {"text_fields": index["fields"]}
                store = stack.enter_context(SqliteStore.from_conn_string(":memory:", index=index))
            elif index:
                pytest.skip("this database ranks only with an extension for vectors")
            else:
                address = request.getfixturevalue("new_database")()
                store = stack.enter_context(PostgresStore.from_conn_string(address))
                store.setup()
            store.put(NOTES, "old", {"text": "tea cat", "stars": 2})
            store.put(("drafts",), "only", {"text": "cat", "stars": 1})
            if request.param == "sqlite":
                store.conn.execute("UPDATE store SET updated_at = '2020-01-01 00:00:00'")
            return store

        yield make


def outcome(script, store):
    try:
        return script(store)
    except (TypeError, ValueError, NotImplementedError) as error:
        return type(error).__name__


def keys(items):
    return [item.key for item in items]


def puts_with_a_ttl(store):
    store.put(NOTES, "new", {"text": "x"}, ttl=5)
    return store.get(NOTES, "new").value


def orders_new_items(store):
    store.put(NOTES, "new", {"text": "x"})
    return keys(store.search(NOTES)), keys(store.search(NOTES, limit=1)), keys(store.search(NOTES, offset=1))


def filters_on_a_missing_field(store):
    store.put(NOTES, "bare", {"text": "x"})
    return [keys(store.search(NOTES, filter={"stars": {name: 1}})) for name in ("$gt", "$ne")]


def filters_its_own_items(store):
    store.put(NOTES, "new", {"stars": 10, "tags": ["a"]})
    filters = [{"stars": {"$gt": 3}}, {"stars": {"$lte": 2}}, {"stars": 10}, {"tags": ["a"]}]
    return [sorted(keys(store.search(NOTES, filter=each))) for each in filters]


def deletes_a_namespaces_last_item(store):
    store.delete(("drafts",), "only")
    store.put(("fresh", "a"), "k", {})
    return store.list_namespaces(), store.list_namespaces(max_depth=1), store.get(("drafts",), "only")


def changes_what_it_read(store):
    store.get(NOTES, "old").value["stars"] = 5
    store.put(NOTES, "new", {"pair": (1, 2)})
    return type(store.get(NOTES, "new").value["pair"]).__name__


def ranks_without_the_unindexed(store):
    store.put(NOTES, "hidden", {"text": "tea tea"}, index=False)
    store.put(NOTES, "best", {"text": "tea"})
    store.put(NOTES, "other", {"text": "tea", "title": "cat"}, index=["title"])
    return [(item.key, item.score and round(item.score, 3)) for item in store.search(NOTES, query="tea")]


@pytest.mark.parametrize(
    "script",
    [
        puts_with_a_ttl,
        orders_new_items,
        filters_on_a_missing_field,
        filters_its_own_items,
        deletes_a_namespaces_last_item,
        changes_what_it_read,
        ranks_without_the_unindexed,
    ],
)
def test_a_run_sees_what_it_would_in_the_real_store(debug, new_store, script):
    index = {"dims": 2, "embed": embed, "fields": ["text"]} if script is ranks_without_the_unindexed else None
    store, seen = new_store(index), []
    graph = build("start>use", {"use": lambda state: seen.append(outcome(script, get_store()))})
    assert debug(graph.compile(store=store)).start({}).error is None
    assert seen == [outcome(script, new_store(index))]
    assert {item.key: item.value["stars"] for item in store.search(())} == {"old": 2, "only": 1}


def test_many_async_nodes_use_the_store_at_once(debug):
    async def use(state):
        await get_store().aput(NOTES, "new", {})
        return {"log": keys(await get_store().asearch(NOTES))}

    builder = build(" ".join(f"start>n{n}" for n in range(80)), {f"n{n}": use for n in range(80)})
    assert debug(builder.compile(store=InMemoryStore())).start({}).values["log"] == ["new"] * 80


def test_another_store_gets_a_layer_of_its_own(debug):
    own, other = InMemoryStore(), InMemoryStore()
    other.put(NOTES, "theirs", {})

    def first(state):
        get_store().put(NOTES, "root", {})
        get_store().over(other).put(NOTES, "nested", {})

    def second(state):
        return {"log": [keys(get_store().over(each).search(NOTES)) for each in (own, other)]}

    builder = build("start>first first>second", {"first": first, "second": second})
    paused = debug(builder.compile(store=own)).start({}, pause_before=["second"])
    assert paused.run().values["log"] == [["root"], ["theirs", "nested"]]
    assert (keys(own.search(())), keys(other.search(()))) == ([], ["theirs"])


def test_a_sqlite_store_is_opened_by_its_path_for_reading_only():
    with SqliteStore.from_conn_string("store.sqlite") as store:
        store.put(NOTES, "tea", {"text": "tea"})
    before = Path("store.sqlite").read_bytes()
    with open_store(" store.sqlite ") as opened:
        assert keys(opened.search(NOTES, refresh_ttl=False)) == ["tea"]
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            opened.put(NOTES, "new", {})
    assert Path("store.sqlite").read_bytes() == before


@pytest.mark.parametrize("prefix", ["", "async "])
def test_a_projects_index_ranks_what_a_run_has_written(debug, prefix):
    file = Path("embedding.py").absolute()
    file.write_text(f"{prefix}def embed(texts):\n    return [[t.count('tea'), 1] for t in texts]\n")

    async def use(state):
        for text in ("cat", "tea"):
            await get_store().aput(NOTES, text, {"text": text})
        return {"log": keys(await get_store().asearch(NOTES, query="tea"))}

    with open_store(None, index={"dims": 2, "embed": f"{file}:embed", "fields": ["text"]}) as store:
        graph = build("start>use", {"use": use}).compile(store=store)
        assert debug(graph).start({}).values["log"] == ["tea", "cat"]


def test_a_postgres_store_is_read_by_a_role_that_may_only_select(new_database):
    address = new_database()
    with pytest.raises(ForkpointError, match="has no LangGraph store"), open_store(address):
        pass
    with PostgresStore.from_conn_string(address) as store:
        store.setup()
        store.put(NOTES, "old", {"text": "tea"})
    role = f"only_{address[-12:]}"
    with psycopg.connect(address) as connection:
        connection.execute(f"CREATE ROLE {role} LOGIN; GRANT SELECT ON store TO {role}")
    with open_store(address.replace("owner@", f"{role}@")) as opened:
        assert opened.get(NOTES, "old", refresh_ttl=False).value == {"text": "tea"}
        assert (keys(opened.search((), refresh_ttl=False)), opened.list_namespaces()) == (["old"], [NOTES])


@pytest.mark.parametrize(
    ("given", "refusal"),
    [
        ("nowhere.sqlite", "no file at"),
        ("redis://127.0.0.1:9", "reads no redis"),
        (7, "not a int"),
        (__file__, "cannot be read"),
    ],
)
def test_a_store_that_cannot_be_opened_says_why(given, refusal):
    with pytest.raises(ForkpointError, match=refusal), open_store(given):
        pass
    assert not Path("nowhere.sqlite").exists()


def test_a_node_that_names_the_graphs_store_by_its_own_variable_does_not_write_to_it(debug, new_store):
    store = new_store()

    def write(state):
        store.put(NOTES, "new", {})
        store.delete(NOTES, "old")

    def read(state):
        return {"log": [keys(store.search(NOTES)), keys(get_store().search(NOTES))]}

    builder = build("start>write write>read", {"write": write, "read": read})
    assert debug(builder.compile(store=store)).start({}).values["log"] == [["new"], ["new"]]
    assert keys(store.search(NOTES)) == ["old"]


def test_an_async_store_named_by_its_own_variable_is_not_written(debug):
    class Queued(AsyncBatchedBaseStore):
        async def abatch(self, ops):
            return held.batch(ops)

    async def make():
        return Queued()

    async def use(state):
        await store.aput(NOTES, "new", {})
        return {"log": keys(await store.asearch(NOTES))}

    held, store = InMemoryStore(), background.wait(make())
    assert debug(build("start>use", {"use": use}).compile(store=store)).start({}).values["log"] == ["new"]
    assert held.search(()) == []


def in_a_thread(state):
    with ThreadPoolExecutor() as pool:
        pool.submit(get_store().put, NOTES, "new", {}).result()


def in_a_graph_without_checkpoints(state):
    inner = build("start>put", {"put": lambda state: get_store().put(NOTES, "new", {})})
    inner.compile(checkpointer=False).invoke({})


@pytest.mark.parametrize("write", [in_a_thread, in_a_graph_without_checkpoints])
def test_a_write_from_anywhere_inside_a_node_stays_with_its_branch(debug, write):
    nodes = {"write": write, "read": lambda state: {"log": keys(get_store().search(NOTES))}}
    graph = build("start>write write>read", nodes).compile(store=InMemoryStore())
    assert debug(graph).start({}, pause_before=["read"]).run().values["log"] == ["new"]


def test_bare_text_is_kept_where_the_installed_store_keeps_it(debug, monkeypatch):
    def put_as_in_langgraph_checkpoint_4_1(store, puts):
        for (namespace, key), op in puts.items():
            times = dict.fromkeys(["created_at", "updated_at"], "2027-01-01")
            store._data[namespace][key] = Item(value=op.value, key=key, namespace=namespace, **times)

    def remember(state):
        get_store().put(NOTES, "tone", "Be brief.")
        return {"log": [get_store().get(NOTES, "tone").value]}

    monkeypatch.setattr(InMemoryStore, "_apply_put_ops", put_as_in_langgraph_checkpoint_4_1)
    graph = build("start>remember", {"remember": remember}).compile(store=InMemoryStore())
    assert debug(graph).start({}).values["log"] == ["Be brief."]
