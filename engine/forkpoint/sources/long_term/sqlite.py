"""`SqliteStore` on a file that is opened read-only."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlite_vec  # type: ignore[import-untyped]
from langgraph.store.sqlite import SqliteStore

from forkpoint.errors import ForkpointError
from forkpoint.sources.sqlite import connect_read_only


@contextmanager
def sqlite_store(path: Path, index: Any) -> Iterator[SqliteStore]:
    if not path.is_file():
        raise ForkpointError(f"There is no file at {path}. Check the path of the store.")
    try:
        connection = connect_read_only(path.resolve())
    except sqlite3.Error as error:
        raise ForkpointError(f"{path} cannot be read as a SQLite store: {error}.") from error
    with closing(connection):
        try:
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        except sqlite3.Error as error:
            raise ForkpointError(f"{path} cannot be read as a SQLite store: {error}.") from error
        if "store" not in tables:
            raise ForkpointError(f"{path} has no LangGraph store. Pick SqliteStore's file.")
        connection.isolation_level = None
        if index and "store_vectors" in tables:
            if not hasattr(connection, "enable_load_extension"):
                raise ForkpointError(
                    f"{path} has a vector index, and this Python's SQLite loads no extensions."
                )
            connection.enable_load_extension(True)
            sqlite_vec.load(connection)
            connection.enable_load_extension(False)
            store = SqliteStore(connection, index=index | {"text_fields": index.get("fields")})
        else:
            store = SqliteStore(connection)
        # Its first read would otherwise create and migrate tables.
        store.is_setup = True
        yield store
