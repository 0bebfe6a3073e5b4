"""However the app connects to PostgreSQL, Forkpoint finds the same tables, or says what is wrong."""

import asyncio

import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver, ShallowPostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from forkpoint import ForkpointError
from graphs import build
from servers import pgbouncer

BUILDER = build("start>a a>b")
SETTINGS = {"autocommit": True, "row_factory": dict_row}


def sql(address, text):
    with psycopg.connect(address, autocommit=True) as connection:
        connection.execute(text)


def write(address, thread, kind=PostgresSaver):
    with kind.from_conn_string(address) as saver:
        saver.setup()
        BUILDER.compile(saver).invoke({"x": 1}, {"configurable": {"thread_id": thread}})


def in_schema(address):
    return f"{address}?options=-csearch_path%3Dshop"


def x_of(address, thread):
    with PostgresSaver.from_conn_string(address) as saver:
        return BUILDER.compile(saver).get_state({"configurable": {"thread_id": thread}}).values["x"]


def apply(debugger, thread, x):
    debugger.thread(thread).snapshot().edit({"x": x}).apply_to_source().confirm()


@pytest.fixture
def two_apps(new_database):
    """One app has the public schema, and the other the schema `shop`."""
    address = new_database()
    sql(address, "CREATE SCHEMA shop")
    write(address, "theirs")
    write(in_schema(address), "ours")
    return address


def ids(debugger):
    return [thread.id for thread in debugger.threads()]


def test_a_search_path_set_on_the_connection_holds_for_reading_and_applying(debug, two_apps):
    with psycopg.connect(two_apps, **SETTINGS) as connection:
        connection.execute("SET search_path = shop")
        debugger = debug(BUILDER.compile(PostgresSaver(connection)))
        assert ids(debugger) == ["ours"]
        apply(debugger, "ours", 5)
    assert (x_of(in_schema(two_apps), "ours"), x_of(two_apps, "theirs")) == (5, 1)


@pytest.mark.parametrize("way", ["configure", "options", "callables"])
def test_a_pool_gives_its_search_path(debug, two_apps, way):
    options = SETTINGS | {"options": "-c search_path=shop"}
    settings = {
        "configure": {"kwargs": SETTINGS, "configure": lambda c: c.execute("SET search_path = shop")},
        "options": {"kwargs": options},
        "callables": {"conninfo": lambda: two_apps, "kwargs": lambda: options},
    }[way]
    with ConnectionPool(**{"conninfo": two_apps, "min_size": 1, "open": False} | settings) as pool:
        assert ids(debug(BUILDER.compile(PostgresSaver(pool)))) == ["ours"]


class Logging(AsyncPostgresSaver):
    async def aput(self, *arguments):
        return await super().aput(*arguments)


class Filtering(AsyncPostgresSaver):
    async def alist(self, *arguments, **narrowing):
        async for saved in super().alist(*arguments, **narrowing):
            yield saved


@pytest.mark.parametrize("kind", [AsyncPostgresSaver, Logging, Filtering])
def test_an_async_saver_is_read_after_its_loop_has_ended(debug, two_apps, kind):
    async def made():
        connection = await psycopg.AsyncConnection.connect(two_apps, **SETTINGS)
        await connection.execute("SET search_path = shop")
        return kind(connection)

    saver = asyncio.run(made())
    debugger = debug(BUILDER.compile(saver))
    assert ids(debugger) == ["ours"]
    assert debugger.thread("ours").snapshot().edit({"x": 2}).values == {"log": ["a", "b"], "x": 2}
    asyncio.run(saver.conn.close())


def test_an_async_pool_with_callable_settings_need_not_be_open(debug, two_apps):
    async def address():
        return two_apps

    async def configure(connection):
        await connection.execute("SET search_path = shop")

    async def made():
        return Logging(AsyncConnectionPool(address, kwargs=lambda: SETTINGS, configure=configure, open=False))

    assert ids(debug(BUILDER.compile(asyncio.run(made())))) == ["ours"]


def test_applying_again_through_pgbouncer_works(debug, two_apps):
    with pgbouncer(two_apps) as pooled:
        debugger = debug(BUILDER.compile(), pooled)
        for x in (2, 3, 4):
            apply(debugger, "theirs", x)
    assert x_of(two_apps, "theirs") == 4


def test_a_role_that_may_only_read_is_told_so_when_it_applies(debug, two_apps):
    role = f"only_{two_apps[-12:]}"
    sql(two_apps, f"CREATE ROLE {role} LOGIN")
    address = two_apps.replace("owner@", f"{role}@")
    with pytest.raises(ForkpointError, match=r"may not read .* Grant it SELECT"):
        debug(BUILDER.compile(), address)
    sql(two_apps, f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    with pytest.raises(ForkpointError, match=r"Nothing was written: this connection may only read"):
        apply(debug(BUILDER.compile(), address), "theirs", 2)


def test_tables_in_another_schema_are_named(debug, new_database):
    address = new_database()
    with pytest.raises(ForkpointError, match=r"no LangGraph checkpoints\. .* setup"):
        debug(None, address)
    sql(address, "CREATE SCHEMA shop")
    write(in_schema(address), "ours")
    with pytest.raises(ForkpointError, match=r"Add \?options=-csearch_path%3Dshop"):
        debug(None, address)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_shallow_and_old_tables_are_named_as_such(debug, new_database):
    shallow, oldest, older = new_database(), new_database(), new_database()
    write(shallow, "t", ShallowPostgresSaver)
    with pytest.raises(ForkpointError, match="ShallowPostgresSaver, which keeps no history"):
        debug(None, shallow)
    sql(oldest, "CREATE TABLE checkpoints (thread_id text, thread_ts text, parent_ts text, checkpoint bytea)")
    with pytest.raises(ForkpointError, match=r"LangGraph 0\.1 or older"):
        debug(None, oldest)
    write(older, "t")
    sql(older, "ALTER TABLE checkpoint_writes DROP COLUMN task_path")
    debugger = debug(BUILDER.compile(), older)
    assert [step.nodes for step in debugger.thread("t").timeline()][2:] == [("a",), ("b",)]
    with pytest.raises(ForkpointError, match="older LangGraph's tables"):
        apply(debugger, "t", 2)


def test_localhost_and_its_number_are_one_source(debug, two_apps):
    debug(BUILDER.compile(), two_apps).thread("theirs").snapshot().edit({"x": 9})
    by_name = debug(BUILDER.compile(), two_apps.replace("127.0.0.1", "localhost"))
    assert by_name.thread("theirs").snapshot().values["x"] == 9
