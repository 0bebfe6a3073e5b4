"""Removes a branch's rows, and holds them for Undo in temporary tables, which end with the connection."""

import base64
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.workspace.database import Database
from forkpoint.workspace.pool import COLUMNS
from forkpoint.workspace.workspace import Workspace

DELETIONS_KEPT = 20


@dataclass(frozen=True)
class Removal:
    """Each list holds the ids of checkpoints."""

    tip_id: str
    parent_id: str | None
    checkpoints: list[str]
    """These go, with all that is stored about them."""
    results: list[str]
    """These stay, without what runs from them wrote."""
    events: list[str]
    """These stay, without what runs from them recorded."""
    names: list[str]
    """These stay, without the branch's name."""


def _in(part: str) -> str:
    return f"IN (SELECT value FROM json_each(?2, '$.{part}'))"


_GONE = _in("checkpoints")
_ROWS = {
    "checkpoints": f"id {_GONE}",
    "writes": f"checkpoint_id {_GONE} OR (checkpoint_id {_in('results')} AND NOT given)",
    "events": f"checkpoint_id {_GONE} OR checkpoint_id {_in('events')}",
    "notes": f"checkpoint_id {_GONE} OR (checkpoint_id {_in('names')} AND kind = 'name')",
    "runs": f"stop_id {_GONE}",
}
"""Which rows of each table a `Removal`, given as JSON, takes."""
_HELD = [*_ROWS, "packs"]
_TEMPORARY = ["deletions", *(f"deleted_{table}" for table in _HELD)]


def _has_tables(database: Database) -> bool:
    return bool(database.rows("SELECT 1 FROM sqlite_temp_master WHERE name = 'deletions'"))


def _prepare(database: Database) -> None:
    database.rows("CREATE TEMP TABLE IF NOT EXISTS deletions (number INTEGER PRIMARY KEY, thread, removal)")
    for table in _HELD:
        columns = f"SELECT 0 AS deletion, 0 AS place, * FROM {table} WHERE 0"
        database.rows(f"CREATE TEMP TABLE IF NOT EXISTS deleted_{table} AS {columns}")


def remove(workspace: Workspace, thread: str, removal: Removal) -> None:
    database, text = workspace.database, json.dumps(asdict(removal))
    with database.freeing(), workspace.changing(thread) as key:
        database.begin_era()
        _prepare(database)
        ((number,),) = database.rows("INSERT INTO deletions VALUES (NULL, ?, ?) RETURNING number", key, text)
        for table, condition in _ROWS.items():
            rows = f"FROM {table} WHERE thread = ?1 AND ({condition})"
            database.rows(f"INSERT INTO deleted_{table} SELECT ?3, rowid, * {rows}", key, text, number)
            database.rows(f"DELETE {rows}", key, text)
        _remove_packs(workspace, key, number)
        _forget(database, number - DELETIONS_KEPT)


def _remove_packs(workspace: Workspace, key: int, number: int) -> None:
    """Undo holds each pack of the removed rows, since another process may remove those that stay."""
    database = workspace.database
    every = {pack for (pack,) in database.rows("SELECT id FROM packs WHERE thread = ?", key)}
    try:
        held = workspace.pool.packs_of(_pooled(database, "deleted_", "deletion", number))
        used = workspace.pool.packs_of(_pooled(database, "", "thread", key))
    except DamagedError:
        # A value that cannot be read here may rest on any of them.
        held = used = every
    among = "FROM packs WHERE id IN (SELECT value FROM json_each(?))"
    database.rows(f"INSERT INTO deleted_packs SELECT ?, id, * {among}", number, json.dumps([*held]))
    database.rows(f"DELETE {among}", json.dumps([*every - used]))


def _pooled(database: Database, prefix: str, owner: str, number: int) -> Iterator[tuple[str, str]]:
    for table, column in COLUMNS:
        sql = f"SELECT type, {column} FROM {prefix}{table} WHERE {owner} = ? AND typeof({column}) = 'text'"
        yield from database.rows(sql, number)


def _forget(database: Database, number: int) -> None:
    for table in _HELD:
        database.rows(f"DELETE FROM deleted_{table} WHERE deletion = ?", number)
    database.rows("DELETE FROM deletions WHERE number = ?", number)


def _last(workspace: Workspace, thread: str) -> list[tuple[int, str]]:
    if not _has_tables(workspace.database):
        return []
    sql = "SELECT number, removal FROM deletions WHERE {thread} ORDER BY number DESC LIMIT 1"
    return workspace.select(sql, thread)


def last(workspace: Workspace, thread: str) -> Removal | None:
    return next((Removal(**json.loads(text)) for _, text in _last(workspace, thread)), None)


def forget_last(workspace: Workspace, thread: str) -> None:
    with workspace.changing(thread):
        for number, _ in _last(workspace, thread):
            _forget(workspace.database, number)


def restore_last(workspace: Workspace, thread: str) -> None:
    database = workspace.database
    with workspace.changing(thread) as key:
        for number, text in _last(workspace, thread):
            if database.rows(f"SELECT 1 FROM writes WHERE thread = ?1 AND ({_ROWS['writes']})", key, text):
                raise ForkpointError(
                    "The step that the branch grew from has run again since, so it cannot be brought back."
                )
            database.begin_era()
            for table in _ROWS:
                _put_back(database, table, number)
            sql = """INSERT OR IGNORE INTO packs
                SELECT id, thread, type, directory, content FROM deleted_packs WHERE deletion = ?"""
            database.rows(sql, number)
            _forget(database, number)


def _put_back(database: Database, table: str, number: int) -> None:
    """Rowids give the order of branches and runs, so rows get theirs back unless newer rows took them."""
    rows = f"FROM deleted_{table} WHERE deletion = ?"
    is_taken = database.rows(f"SELECT 1 FROM {table} WHERE rowid IN (SELECT place {rows})", number)
    names = [name for _, name, *_ in database.rows(f"PRAGMA main.table_info({table})")]
    # A run's id is its rowid.
    columns = ", ".join(name for name in names if (table, name) != ("runs", "id"))
    place = "NULL" if is_taken else "place"
    # A name given since then stays.
    sql = f"INSERT OR IGNORE INTO {table} (rowid, {columns}) SELECT {place}, {columns} {rows} ORDER BY place"
    database.rows(sql, number)


def packed(database: Database) -> str:
    """All that Undo could bring back, for the process that takes this one's place. Empty for nothing."""
    if not _has_tables(database):
        return ""
    tables = [database.rows(f"SELECT * FROM {table}") for table in _TEMPORARY]
    return json.dumps(tables, default=lambda blob: {"base64": base64.b64encode(blob).decode()})


def unpack(database: Database, text: str) -> None:
    tables = json.loads(text, object_hook=lambda blob: base64.b64decode(blob["base64"]))
    with database.transaction():
        _prepare(database)
        for table, rows in zip(_TEMPORARY, tables, strict=True):
            if rows:
                database.many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
