"""The index's file. It is only a cache: one that is deleted or damaged is begun again.

Times are seconds since 1970. A `step` is a checkpoint's id, which may be a subagent's. A `node` comes after
the subagents that it ran in, as in `courier:tools`.
"""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.sources import sqlite_damage
from forkpoint.sources.sqlite_damage import FAULTS, INTEGER, NULL, REAL, TEXT

FORMAT = 5

_OF_A_THREAD = "thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE"
_TABLES = f"""
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS threads (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    head TEXT NOT NULL DEFAULT '',      -- the newest checkpoint
    listed TEXT,                        -- the head as the source listed it. NULL if the source lacks it
    stamp TEXT,                         -- how it stood in the workspace. NULL if the workspace lacks it
    due INTEGER NOT NULL DEFAULT 1,     -- rises with each change, and is 0 once the thread has been read
                                        -- -1 if only `other` is in doubt
    status TEXT,                        -- NULL until it has been read
    other INTEGER,                      -- whether it is another graph's
    damaged INTEGER,                    -- whether some of it could not be read
    gaps INTEGER,                       -- whether some of its steps are not stored
    started REAL, updated REAL,
    steps INTEGER, model_calls INTEGER,
    tokens INTEGER, dollars REAL,       -- NULL if unknown
    unpriced INTEGER                    -- model calls that `dollars` leaves out
);
CREATE INDEX IF NOT EXISTS newest ON threads (head);
CREATE INDEX IF NOT EXISTS due ON threads (head) WHERE due;
CREATE INDEX IF NOT EXISTS ours ON threads (stamp) WHERE stamp IS NOT NULL;
CREATE INDEX IF NOT EXISTS only_ours ON threads (key) WHERE listed IS NULL;
CREATE INDEX IF NOT EXISTS others ON threads (key) WHERE other;
CREATE INDEX IF NOT EXISTS unreadable ON threads (key) WHERE damaged;
CREATE INDEX IF NOT EXISTS with_gaps ON threads (key) WHERE gaps;
CREATE TABLE IF NOT EXISTS metadata (
    {_OF_A_THREAD}, name TEXT, value TEXT, folded TEXT, PRIMARY KEY (name, folded, thread)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS nodes (
    {_OF_A_THREAD}, name TEXT, runs INTEGER, PRIMARY KEY (name, thread)
) WITHOUT ROWID;
-- Which node followed which inside a box, by the keys of `graphs.topology`. `name` is for the filter.
CREATE TABLE IF NOT EXISTS edges (
    {_OF_A_THREAD}, name TEXT, box TEXT, start TEXT, end TEXT, times INTEGER, PRIMARY KEY (name, thread, box)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS tools (
    {_OF_A_THREAD}, name TEXT, calls INTEGER, failures INTEGER, step TEXT, failed_step TEXT,
    PRIMARY KEY (name, thread)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS loops (
    {_OF_A_THREAD}, name TEXT, rounds INTEGER, step TEXT, PRIMARY KEY (name, thread)
) WITHOUT ROWID;
-- `name` is the tool that waits for approval, or else the node.
CREATE TABLE IF NOT EXISTS waits (
    {_OF_A_THREAD}, name TEXT, node TEXT, since REAL, step TEXT, PRIMARY KEY (name, thread)
) WITHOUT ROWID;
-- `cause` is the text without its numbers and ids, and `name` is that folded.
-- `folded` is `abridged` if it lacks a quote or its end. `tool` is empty if none is known to have failed.
CREATE TABLE IF NOT EXISTS errors (
    {_OF_A_THREAD}, name TEXT, cause TEXT, folded TEXT, abridged INTEGER, node TEXT, tool TEXT, step TEXT
);
CREATE INDEX IF NOT EXISTS causes ON errors (name);
-- Whether a condition holds in the newest state, or an abridged error has a text. NULL if that cannot be
-- told. Both are known by their digests.
CREATE TABLE IF NOT EXISTS verdicts (
    {_OF_A_THREAD}, condition TEXT, holds INTEGER, PRIMARY KEY (condition, thread)
) WITHOUT ROWID;
"""
DETAILS = ("metadata", "nodes", "edges", "tools", "loops", "waits", "errors", "verdicts")
_BY_THREAD = "".join(f"CREATE INDEX IF NOT EXISTS {name}_of ON {name} (thread);" for name in DETAILS)
_COLUMNS = {
    **dict.fromkeys(["id", "head", "name", "value", "cause", "box", "start", "end", "last"], TEXT),
    **dict.fromkeys(["listed", "stamp", "status", "node", "tool", "step", "failed_step"], TEXT | NULL),
    **dict.fromkeys(["started", "updated", "steps", "model_calls", "tokens", "dollars"], REAL | NULL),
    **dict.fromkeys(["key", "due"], INTEGER),
}
_LOCK_SECONDS = 15


class LostIndexError(ForkpointError):
    """The file was damaged, and has been removed."""


class Tables:
    """One connection, shared by threads. With no path it lives in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._lock = path, threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._file: int | None = None
        self.openings = self._notes = 0

    def _inode(self) -> int | None:
        try:
            return self.path.stat().st_ino if self.path else None
        except FileNotFoundError:
            return None

    def _open(self) -> sqlite3.Connection:
        if self.path and not self.path.exists():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path.parent / ".gitignore").write_text("*\n", encoding="utf-8")
            self.path.touch(mode=0o600)
        self._file, self.openings = self._inode(), self.openings + 1
        self._connection = connection = sqlite3.connect(
            self.path or ":memory:", timeout=_LOCK_SECONDS, check_same_thread=False, isolation_level=None
        )
        connection.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON"
        )
        deadline = time.monotonic() + _LOCK_SECONDS
        while connection.execute("PRAGMA user_version").fetchone()[0] != FORMAT:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.executescript(
                    f"BEGIN IMMEDIATE; {_TABLES} {_BY_THREAD} PRAGMA user_version = {FORMAT}; COMMIT"
                )
            except sqlite3.OperationalError as error:
                # SQLite does not wait for another process that is switching the same file to WAL.
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
        sqlite_damage.check_schema(connection, _TABLES + _BY_THREAD)
        return connection

    def _open_or_replace(self) -> sqlite3.Connection:
        try:
            return self._open()
        except FAULTS as error:
            if not sqlite_damage.is_damage(error):
                raise
        self._remove()
        return self._open()

    @contextlib.contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection or self._open_or_replace()
            except (*FAULTS, OSError) as error:
                if not sqlite_damage.is_damage(error):
                    raise ForkpointError(f"The index {self.path} cannot be used: {error}.") from error
                self._remove()
                raise LostIndexError(
                    f"The index {self.path} was damaged, and is being made again. Try again."
                ) from error

    def _remove(self) -> None:
        self.close()
        for suffix in ("-wal", "-shm", "") if self.path else ():
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def follow_file(self) -> None:
        """Let go of a file that has been deleted or replaced."""
        with self._lock:
            if self._connection and (now := self._inode()) != self._file:
                self._remove() if now is None else self.close()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self._connected() as connection:
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self._connected() as connection:
            return sqlite_damage.checked_rows(connection.execute(sql, parameters), _COLUMNS)

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._connected() as connection:
            connection.executemany(sql, rows)

    def changes(self) -> object:
        """Differs once this connection has written to a table other than `notes`, or another to any."""
        with self._connected() as connection:
            return connection.total_changes - self._notes, self.rows("PRAGMA data_version")

    def names(self, table: str) -> list[str]:
        """The different names in a table, with one look for each instead of a scan."""
        sql = f"""WITH RECURSIVE found(last) AS (SELECT min(name) FROM {table} UNION ALL
            SELECT (SELECT min(name) FROM {table} WHERE name > last) FROM found WHERE last IS NOT NULL)
            SELECT last FROM found WHERE last IS NOT NULL"""
        return [name for (name,) in self.rows(sql)]

    def note(self, name: str) -> str | None:
        return next((value for (value,) in self.rows("SELECT value FROM notes WHERE name = ?", name)), None)

    def set_note(self, name: str, value: str) -> None:
        if self.note(name) != value:
            self.rows("REPLACE INTO notes VALUES (?, ?)", name, value)
            self._notes += 1

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None
