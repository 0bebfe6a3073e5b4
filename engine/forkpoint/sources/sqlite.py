"""Reads a `SqliteSaver` file of any LangGraph version, without ever writing to it.

`SqliteSaver` itself creates tables, switches to WAL and adds a column on its first read.
"""

import json
import os
import re
import sqlite3
import threading
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from forkpoint.errors import ForkpointError
from forkpoint.sources import file_paths, langgraph_js, sqlite_clues
from forkpoint.sources.batch import Batch
from forkpoint.sources.extras import require
from forkpoint.sources.rows import Changes, Decode, Keys, Load, Write, metadata_of
from forkpoint.sources.sieve import Clue, Sieve
from forkpoint.sources.source import Source
from forkpoint.sources.sqlite_damage import FAULTS, INTEGER, NULL, TEXT, cause_of, checked_rows

LOCK_WAIT_SECONDS = 2
_LARGE = 2**16
_LAST_ROW = 2**63 - 1
_COLUMNS = {
    **dict.fromkeys(["checkpoint_ns", "checkpoint_id", "task_id", "task_path", "channel"], TEXT),
    **dict.fromkeys(["parent_checkpoint_id", "type"], TEXT | NULL),
    "thread_id": TEXT | INTEGER,
    "idx": INTEGER,
}

_BEFORE_0_2 = """(SELECT rowid AS rowid, thread_id, '' AS checkpoint_ns, thread_ts AS checkpoint_id,
    parent_ts AS parent_checkpoint_id, CASE hex(substr(checkpoint, 1, 1)) WHEN '80' THEN 'pickle'
    ELSE 'json' END AS type, checkpoint, metadata FROM checkpoints)"""
_NO_WRITES = """(SELECT 0 AS rowid, '' AS thread_id, '' AS checkpoint_ns, '' AS checkpoint_id, '' AS task_id,
    '' AS task_path, 0 AS idx, '' AS channel, '' AS type, '' AS value WHERE 0)"""


def connect_read_only(path: Path) -> sqlite3.Connection:
    # A reader of a WAL file needs a side file. Where none can be made, no one can be writing.
    sealed = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    uri = file_paths.sqlite_uri(path, "mode=ro&immutable=1" if sealed else "mode=ro")
    connection = sqlite3.connect(uri, uri=True, timeout=LOCK_WAIT_SECONDS, check_same_thread=False)
    connection.text_factory = methodcaller("decode", "utf-8", "replace")
    return connection


class SqliteSource(Source):
    is_writable = True

    def __init__(self, path: Path, identity: str) -> None:
        if not path.is_file():
            raise ForkpointError(f"There is no file at {path}. Check the path of the checkpoint database.")
        self.path, self.identity, self.label = path.resolve(), identity, path.name
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._file: tuple[int, int] | None = None
        self._tables: tuple[str, str] | None = None
        if self._rows("SELECT 1 FROM sqlite_master") and not self._columns("checkpoints") >= {"checkpoint"}:
            self.close()
            raise ForkpointError(
                f"{path} is a SQLite file without LangGraph's checkpoints. Pick SqliteSaver's file."
            )

    @property
    def location(self) -> str:
        return str(self.path)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                if self._connection is None:
                    self._connection = connect_read_only(self.path)
                yield self._connection
        except FAULTS as error:
            raise self._explain(error) from error
        except UnicodeEncodeError as error:
            raise ForkpointError(
                f"{error.object[:80]!a} is not valid Unicode, so it names nothing."
            ) from error

    def _rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self._connected() as connection:
            return checked_rows(connection.execute(sql, parameters), _COLUMNS)

    def _explain(self, error: Exception) -> ForkpointError:
        if "locked" in str(error):
            return ForkpointError(
                f"{self.label} is locked by another program. Try again when it has finished."
            )
        return ForkpointError(
            f"{self.path} cannot be read as a SQLite checkpoint database: {cause_of(error)}."
        )

    def _columns(self, table: str) -> set[str]:
        return {name for (name,) in self._rows("SELECT name FROM pragma_table_info(?)", table)}

    def _query(self, sql: str, *parameters: Any) -> list[Any]:
        """Run SQL written for today's tables. An app that has not run yet has none, and no rows."""
        if self._tables is None:
            checkpoints, writes = self._columns("checkpoints"), self._columns("writes")
            if not checkpoints:
                return []
            added = "" if "task_path" in writes else ", '' AS task_path"
            if "thread_ts" in writes:
                added += ", '' AS checkpoint_ns, thread_ts AS checkpoint_id, 'json' AS type"
            self._tables = (
                _BEFORE_0_2 if "thread_ts" in checkpoints else "checkpoints",
                f"(SELECT rowid AS rowid, *{added} FROM writes)" if writes else _NO_WRITES,
            )
        return self._rows(sql.format(checkpoints=self._tables[0], writes=self._tables[1]), *parameters)

    def version(self) -> Hashable:
        try:
            status = self.path.stat()
        except OSError as error:
            raise ForkpointError(f"{self.path} is gone. Put it back, or open another database.") from error
        if self._file != (status.st_dev, status.st_ino):
            # People delete the file and run their app again; an open connection would show the old one.
            self.close()
            self._file = (status.st_dev, status.st_ino)
        return self._file, self._rows("PRAGMA data_version")[0]

    def stamp(self, thread: str) -> Hashable:
        sql = """SELECT count(*), max(rowid), max(checkpoint_id) FROM {checkpoints} WHERE thread_id = ?1
            UNION ALL SELECT count(*), max(rowid), '' FROM {writes} WHERE thread_id = ?1"""
        return tuple(self._query(sql, thread))

    def heads(self) -> Iterator[tuple[str, str]]:
        # Rows lie in the order they were written, so the first page needs only the file's end.
        latest = """SELECT thread_id, checkpoint_id FROM (SELECT thread_id, checkpoint_ns, checkpoint_id
            FROM {checkpoints} ORDER BY rowid DESC LIMIT 1024) WHERE NOT length(checkpoint_ns)"""
        # This reads only the table's index. With `max`, SQLite takes the other columns from that row.
        every = """SELECT thread_id, checkpoint_id FROM (SELECT thread_id, checkpoint_id, max(rowid) AS last
            FROM {checkpoints} WHERE checkpoint_ns = '' GROUP BY thread_id) ORDER BY last DESC"""
        seen: set[str] = set()
        for sql in (latest, every):
            for thread, checkpoint_id in self._query(sql):
                if thread not in seen:
                    seen.add(thread)
                    yield str(thread), checkpoint_id

    def changes(self, mark: str | None) -> Changes:
        # A mark is the last row of each table. Its id shows whether its number has since been used again.
        row = "SELECT rowid, checkpoint_id FROM {table} WHERE rowid <= ? ORDER BY rowid DESC LIMIT 1"

        def last(table: str, most: int) -> tuple[int, str]:
            return next(iter(self._query(row.format(table=table), most)), (0, ""))

        def mark_at(checkpoint: int, write: int) -> str:
            checkpoint, checkpoint_id = last("{checkpoints}", checkpoint)
            write, write_id = last("{writes}", write)
            return f"{checkpoint} {write} {checkpoint_id} {write_id}"

        now, found = mark_at(_LAST_ROW, _LAST_ROW), re.match(r"(\d{1,18}) (\d{1,18}) ", mark or "")
        then = [*map(int, found.groups())] if found else []
        if not then or mark_at(*then) != mark:
            return Changes(None, now)
        sql = """SELECT thread_id FROM {checkpoints} WHERE rowid > ?
            UNION ALL SELECT thread_id FROM {writes} WHERE rowid > ?"""
        return Changes(frozenset(str(thread) for (thread,) in self._query(sql, *then)), now)

    def batch(self, threads: Collection[str]) -> Source:
        among, listed = " WHERE thread_id IN (SELECT value FROM json_each(?))", json.dumps([*threads])
        place = "SELECT thread_id, checkpoint_ns, checkpoint_id, "
        steps = self._query(place + "parent_checkpoint_id, metadata FROM {checkpoints}" + among, listed)
        writes = self._query(
            place + "task_id, task_path, idx, channel, type, CAST(value AS BLOB) FROM {writes}" + among,
            listed,
        )
        return Batch(self, [(*row[:4], metadata_of(row[4])) for row in steps], writes)

    def clues(self, threads: Collection[str], sieve: Sieve) -> list[Clue]:
        return sqlite_clues.clues(self._query, threads, sieve)

    def namespaces(self, thread: str) -> list[str]:
        sql = "SELECT DISTINCT checkpoint_ns FROM {checkpoints} WHERE thread_id = ?"
        return [ns for (ns,) in self._query(sql, thread)]

    def links(self, thread: str, ns: str) -> list[tuple[str, str | None]]:
        sql = """SELECT checkpoint_id, parent_checkpoint_id FROM {checkpoints}
            WHERE thread_id = ? AND checkpoint_ns = ? ORDER BY checkpoint_id"""
        return self._query(sql, thread, ns)

    def metadata(self, thread: str, ns: str, ids: Collection[str]) -> dict[str, dict[str, Any]]:
        sql = """SELECT checkpoint_id, metadata FROM {checkpoints} WHERE thread_id = ? AND checkpoint_ns = ?
            AND checkpoint_id IN (SELECT value FROM json_each(?))"""
        return {found: metadata_of(data) for found, data in self._query(sql, thread, ns, json.dumps([*ids]))}

    def writes(self, thread: str, ns: str, ids: Collection[str] | None = None) -> list[Write]:
        sql = """SELECT checkpoint_id, task_id, task_path, idx, channel, type, CAST(value AS BLOB)
            FROM {writes} WHERE thread_id = ? AND checkpoint_ns = ?"""
        if ids is None:
            rows = self._query(sql, thread, ns)
        else:
            sql += " AND checkpoint_id IN (SELECT value FROM json_each(?))"
            rows = self._query(sql, thread, ns, json.dumps([*ids]))
        found = [Write(a, b, c, d, e, (kind or "", data or b"")) for a, b, c, d, e, kind, data in rows]
        return langgraph_js.translated_writes(self, thread, ns, found)

    def checkpoints(self, thread: str, ns: str, ids: Sequence[str], keys: Keys) -> Iterator[Decode]:
        return (partial(self._checkpoint, thread, ns, key) for key in ids)

    def _checkpoint(self, thread: str, ns: str, checkpoint_id: str, load: Load) -> Any:
        row = " FROM {checkpoints} WHERE thread_id = ?1 AND checkpoint_ns = ?2 AND checkpoint_id = ?3"
        sql = """SELECT type, length(checkpoint) > ?4,
            CASE WHEN length(checkpoint) <= ?4 THEN CAST(checkpoint AS BLOB) END"""
        for kind, is_large, data in self._query(sql + row, thread, ns, checkpoint_id, _LARGE):
            data = self._large("SELECT rowid" + row, thread, ns, checkpoint_id) if is_large else data
            return langgraph_js.translated(load((kind or "", data or b"")))
        return None

    def _large(self, sql: str, *parameters: Any) -> bytes:
        """Read a checkpoint in place, where a query would copy its bytes twice."""
        with self._connected() as connection:
            # One transaction, so that the row's number still means that row.
            connection.execute("BEGIN")
            with connection:
                for (rowid,) in self._query(sql, *parameters):
                    with connection.blobopen("checkpoints", "checkpoint", rowid, readonly=True) as blob:
                        return blob.read()
        return b""

    @contextmanager
    def writer(self, serde: Any) -> Iterator[BaseCheckpointSaver[Any]]:
        require("langgraph.checkpoint.sqlite", "Writing to SQLite")
        from langgraph.checkpoint.sqlite import SqliteSaver

        sql = "SELECT type, hex(substr(checkpoint, 1, 6)) FROM {checkpoints} ORDER BY rowid DESC LIMIT 1"
        if self._query(sql) == [("json", b'{"v":4'.hex().upper())]:
            raise ForkpointError(f"{self.label} {langgraph_js.REFUSAL}")
        if "task_path" not in self._columns("writes"):
            raise ForkpointError(
                f"{self.label} has an older LangGraph's tables. Upgrade the app, then apply."
            )
        try:
            uri = file_paths.sqlite_uri(self.path, "mode=rw")
            with closing(sqlite3.connect(uri, uri=True, factory=_OneTransaction)) as connection:
                connection.execute("BEGIN IMMEDIATE")
                saver = SqliteSaver(connection, serde=serde)
                saver.is_setup = True
                yield saver
                connection.execute("COMMIT")
        except FAULTS as error:
            raise ForkpointError(f"Nothing was written to {self.label}: {cause_of(error)}.") from error

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
            self._connection = self._tables = None


class _OneTransaction(sqlite3.Connection):
    """`SqliteSaver` commits after every call; an apply must commit once, at its end."""

    def commit(self) -> None:
        pass
