"""Asks the app's own `PostgresSaver` where its tables are, so that they can be read without it."""

import inspect
from typing import Any

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.conninfo import make_conninfo
from psycopg.rows import tuple_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from forkpoint import background
from forkpoint.errors import ForkpointError
from forkpoint.sources.postgres_connection import CONNECT_SECONDS, Address
from forkpoint.values.secrets import scrub

_SESSION = """SELECT name, setting FROM pg_settings WHERE name = 'search_path' AND source = 'session'
    UNION ALL SELECT 'role', current_setting('role') WHERE current_setting('role') != 'none'"""
_READERS = {"list", "alist", "get_tuple", "aget_tuple", "_cursor", "_load_checkpoint_tuple", "SELECT_SQL"}


def is_plain(saver: Any) -> bool:
    """Whether it is LangGraph's saver, or a subclass that finds rows in the same way."""
    own = [kind for kind in type(saver).__mro__ if not kind.__module__.startswith("langgraph.")]
    changed = {name for kind in own for name in vars(kind)}
    return isinstance(saver, PostgresSaver | AsyncPostgresSaver) and not changed & _READERS


def address_of(saver: Any) -> Address:
    try:
        if isinstance(saver.conn, psycopg.AsyncConnection | AsyncConnectionPool):
            return _of_async(saver.conn)
        with saver.lock:
            return _of_sync(saver.conn)
    except psycopg.Error as error:
        raise ForkpointError(
            f"The graph's {type(saver).__name__} cannot reach its database: "
            f"{scrub(' '.join(str(error).split()))}. Check its connection, or pass --db."
        ) from None


def _address(connection: psycopg.BaseConnection[Any], session: Any) -> Address:
    conninfo = make_conninfo(connection.info.dsn, password=connection.info.password or None)
    return Address(conninfo, tuple(map(tuple, session)))


def _of_sync(held: Any) -> Address:
    if not isinstance(held, ConnectionPool):
        # Reading a setting must not leave the app's connection inside a transaction.
        with held.transaction(), held.cursor(row_factory=tuple_row) as cursor:
            return _address(held, cursor.execute(_SESSION, prepare=False).fetchall())
    # A connection of our own, made as the pool makes one. The pool may be closed, or all in use.
    conninfo, settings = (each() if callable(each) else each for each in (held.conninfo, held.kwargs))
    with held.connection_class.connect(conninfo or "", **_with_timeout(settings)) as connection:
        if held._configure:
            held._configure(connection)
        return _as_pool_says(_of_sync(connection), conninfo, settings)


def _of_async(held: Any) -> Address:
    async def ask(connection: Any) -> Address:
        async with connection.transaction(), connection.cursor(row_factory=tuple_row) as cursor:
            return _address(connection, await (await cursor.execute(_SESSION, prepare=False)).fetchall())

    async def resolved(setting: Any) -> Any:
        value = setting() if callable(setting) else setting
        return await value if inspect.isawaitable(value) else value

    async def ask_pool() -> Address:
        conninfo, settings = await resolved(held.conninfo), await resolved(held.kwargs)
        async with await held.connection_class.connect(
            conninfo or "", **_with_timeout(settings)
        ) as connection:
            if held._configure:
                await held._configure(connection)
            return _as_pool_says(await ask(connection), conninfo, settings)

    return background.wait(ask_pool() if isinstance(held, AsyncConnectionPool) else ask(held))


def _as_pool_says(found: Address, conninfo: Any, settings: Any) -> Address:
    """A pool's own address may name several hosts, of which a connection knows only its own."""
    known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    own = make_conninfo(conninfo or "", **{k: v for k, v in (settings or {}).items() if k in known})
    return found._replace(conninfo=own or found.conninfo)


def _with_timeout(settings: Any) -> dict[str, Any]:
    return {"connect_timeout": CONNECT_SECONDS, **(settings or {})}
