"""`SqliteStore` on a file that is opened read-only."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import orjson
import sqlite_vec  # type: ignore[import-untyped]
from langgraph.store.base import Op, Result
from langgraph.store.sqlite import SqliteStore

from forkpoint.errors import ForkpointError
from forkpoint.sources.sqlite import connect_read_only
from forkpoint.sources.sqlite_damage import FAULTS, cause_of


def _unreadable(path: Path, error: Exception) -> ForkpointError:
    return ForkpointError(f"{path} cannot be read as a SQLite store: {cause_of(error)}.")


class _StoreInFile(SqliteStore):
    """LangGraph decodes the rows, and its errors do not say that a file is damaged, or which."""

    def __init__(self, path: Path, connection: sqlite3.Connection, index: Any = None) -> None:
        super().__init__(connection, index=index)
        # Its first read would otherwise create and migrate tables.
        self._path, self.is_setup = path, True
        connection.row_factory = _checked_row

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        try:
            return super().batch(ops)
        except FAULTS as error:
            if "readonly" in str(error):
                raise
            raise _unreadable(self._path, error) from error
        except ValueError as error:
            # LangGraph wraps what SQLite raises in a `get`.
            if not isinstance(error.__cause__, FAULTS):
                raise
            raise _unreadable(self._path, error.__cause__) from error


def _checked_row(cursor: sqlite3.Cursor, row: tuple[Any, ...]) -> tuple[Any, ...]:
    """Reads each cell as LangGraph is about to."""
    for (name, *_), cell in zip(cursor.description, row, strict=True):
        try:
            if name in ("prefix", "truncated_prefix", "key") and not isinstance(cell, str):
                raise TypeError
            if name in ("created_at", "updated_at") and cell is not None:
                datetime.fromisoformat(cell)
            if name == "value":
                orjson.loads(cell)
        except (TypeError, ValueError):
            raise sqlite3.DatabaseError(f"a row's `{name}` is damaged") from None
    return row


@contextmanager
def sqlite_store(path: Path, index: Any) -> Iterator[SqliteStore]:
    if not path.is_file():
        raise ForkpointError(f"There is no file at {path}. Check the path of the store.")
    try:
        connection = connect_read_only(path.resolve())
    except FAULTS as error:
        raise _unreadable(path, error) from error
    with closing(connection):
        try:
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        except FAULTS as error:
            raise _unreadable(path, error) from error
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
            yield _StoreInFile(path, connection, index | {"text_fields": index.get("fields")})
        else:
            yield _StoreInFile(path, connection)
