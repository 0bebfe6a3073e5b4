"""How a damaged SQLite file shows. SQLite checks its own pages, but hands out whatever a cell has become."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from functools import cache
from types import NoneType
from typing import Any

FAULTS = (sqlite3.Error, UnicodeDecodeError)
"""What a query raises. The second comes in place of an error whose text quotes a damaged schema."""

Columns = Mapping[str, frozenset[type]]
"""The types that a column may hold, by its name."""

TEXT, INTEGER, BYTES = frozenset[type]({str}), frozenset[type]({int}), frozenset[type]({bytes})
REAL, NULL = frozenset[type]({int, float}), frozenset[type]({NoneType})


def cause_of(error: Exception) -> str:
    """SQLite's words, on one line and without the damaged bytes that they may quote."""
    if isinstance(error, UnicodeDecodeError):
        return "malformed database schema"
    return "".join(each if each.isprintable() else "?" for each in str(error)[:200])


def is_damage(error: Exception) -> bool:
    """As opposed to a lock, a full disk or a mistake in a query."""
    is_undecodable = isinstance(error, UnicodeDecodeError) or "Could not decode" in str(error)
    return is_undecodable or type(error) is sqlite3.DatabaseError or "unsupported file format" in str(error)


def checked_rows(cursor: sqlite3.Cursor, columns: Columns) -> list[Any]:
    """A query's rows. A cell of the wrong type is raised as SQLite raises other damage."""
    rows = cursor.fetchall()
    for index, (name, *_) in enumerate(cursor.description if rows else ()):
        if name in columns and not columns[name].issuperset([type(row[index]) for row in rows]):
            raise sqlite3.DatabaseError(f"a row's `{name}` is damaged")
    return rows


def _schema(connection: sqlite3.Connection) -> set[tuple[str, ...]]:
    sql = "SELECT type, name, tbl_name, sql FROM sqlite_master WHERE sql NOT NULL"
    return {tuple("".join(str(cell).split()) for cell in row) for row in connection.execute(sql)}


@cache
def _schema_from(script: str) -> set[tuple[str, ...]]:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(script)
        return _schema(connection)


def check_schema(connection: sqlite3.Connection, script: str) -> None:
    """For a file of ours, which must have what this script makes. A damaged schema can still be valid SQL."""
    if not _schema_from(script) <= _schema(connection):
        raise sqlite3.DatabaseError("malformed database schema")
