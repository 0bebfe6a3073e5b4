"""The workspace's SQLite file: its format, its permissions and its transactions."""

import json
import sqlite3
import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.sources.sqlite_damage import BYTES, FAULTS, INTEGER, NULL, REAL, TEXT, cause_of, checked_rows

FILE = "workspace.sqlite"
_PATIENCE_SECONDS = 15
_LOG_BYTES = 4 * 2**20
"""SQLite moves the log into the file at about this size. One large transaction can take it further."""

# Entry N takes a workspace from format N to N + 1. Released entries never change.
MIGRATIONS = [
    """
    CREATE TABLE threads (
        key INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, id TEXT NOT NULL, graph TEXT NOT NULL,
        settings TEXT NOT NULL DEFAULT '{}', revision INTEGER NOT NULL DEFAULT 0, UNIQUE (source, id));
    CREATE TABLE checkpoints (
        thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE, ns TEXT NOT NULL, id TEXT NOT NULL,
        parent_id TEXT, root_id TEXT NOT NULL, hidden INTEGER NOT NULL, kept INTEGER NOT NULL,
        metadata TEXT NOT NULL, type TEXT NOT NULL, origin BLOB, plan BLOB, state BLOB,
        PRIMARY KEY (thread, ns, id));
    CREATE INDEX checkpoints_by_kind ON checkpoints (thread, ns, kept, id);
    CREATE TABLE writes (
        thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE, ns TEXT NOT NULL,
        checkpoint_id TEXT NOT NULL, task_id TEXT NOT NULL, task_path TEXT NOT NULL, idx INTEGER NOT NULL,
        channel TEXT NOT NULL, given INTEGER NOT NULL, type TEXT NOT NULL, value BLOB NOT NULL,
        PRIMARY KEY (thread, ns, checkpoint_id, task_id, idx));
    CREATE TABLE events (
        thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE, checkpoint_id TEXT NOT NULL,
        task_id TEXT NOT NULL, kind TEXT NOT NULL, type TEXT NOT NULL, value BLOB NOT NULL);
    CREATE INDEX events_by_checkpoint ON events (thread, checkpoint_id);
    CREATE INDEX events_by_kind ON events (kind, thread);
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY, thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
        request TEXT NOT NULL, start_id TEXT NOT NULL, stop_id TEXT, status TEXT NOT NULL,
        reason TEXT NOT NULL DEFAULT '', traceback TEXT NOT NULL DEFAULT '',
        pid INTEGER NOT NULL, born REAL NOT NULL);
    CREATE INDEX runs_by_thread ON runs (thread);
    CREATE TABLE notes (
        thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE, checkpoint_id TEXT NOT NULL,
        kind TEXT NOT NULL, text TEXT NOT NULL, PRIMARY KEY (thread, checkpoint_id, kind));
    CREATE TABLE preferences (name TEXT PRIMARY KEY, value TEXT NOT NULL)
    """,
    # The text of notes and runs may be an encrypted blob, and a thread's context is stored apart.
    """
    ALTER TABLE threads ADD COLUMN context TEXT NOT NULL DEFAULT '';
    UPDATE threads SET context = settings, settings = '{}' WHERE settings != '{}'
    """,
    # A large value may be spans of packs (`pool.py`).
    """
    CREATE TABLE packs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
        type TEXT NOT NULL, directory BLOB NOT NULL, content BLOB NOT NULL);
    CREATE INDEX packs_by_thread ON packs (thread, type)
    """,
]
_COLUMNS = {
    **dict.fromkeys(["ns", "checkpoint_id", "root_id", "task_id", "task_path", "start_id"], TEXT),
    **dict.fromkeys(["source", "graph", "channel", "kind", "type", "status"], TEXT),
    **dict.fromkeys(
        ["metadata", "settings", "context", "text", "reason", "traceback", "value"], TEXT | BYTES
    ),
    **dict.fromkeys(["parent_id", "stop_id"], TEXT | NULL),
    **dict.fromkeys(["key", "idx", "pid", "revision"], INTEGER),
    "id": TEXT | INTEGER,
    "origin": BYTES | NULL,
    "born": REAL,
}


class Database:
    """One connection, shared by threads. With no folder it lives in memory, for previews."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self.commits = self.rollbacks = self._eras = 0
        self._has_freed = False
        with self._explained():
            self._connection = sqlite3.connect(
                _prepare(folder) if folder else ":memory:",
                timeout=_PATIENCE_SECONDS,
                check_same_thread=False,
                isolation_level=None,
            )
            self._connection.execute("PRAGMA foreign_keys = ON")
            if self._format() != len(MIGRATIONS):
                self._migrate()
            # In WAL mode a commit outlives a killed process without waiting for the disk.
            self._connection.execute("PRAGMA synchronous = NORMAL")
            self._connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
            # Free pages leave the file, and blanking them first would copy them all into the log.
            self._connection.execute("PRAGMA secure_delete = FAST")

    def _format(self) -> int:
        found: int = self._connection.execute("PRAGMA user_version").fetchone()[0]
        if found > len(MIGRATIONS):
            self._connection.close()
            raise ForkpointError(
                f"The workspace {self.folder} has format {found}, and this Forkpoint reads up to "
                f"{len(MIGRATIONS)}. Upgrade Forkpoint, or pass another --workspace."
            )
        return found

    def _migrate(self) -> None:
        # This takes effect in a new file. An older one needs `rebuild`.
        self._connection.execute("PRAGMA auto_vacuum = FULL")
        self._connection.execute("PRAGMA journal_mode = WAL")
        with self.transaction():
            for migration in MIGRATIONS[self._format() :]:
                for statement in migration.split(";"):
                    self._connection.execute(statement)
            self._connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (*FAULTS, OSError) as error:
            if "full" in str(error) or "No space" in str(error):
                remedy = "The disk is full: free some space and try again"
            else:
                remedy = "Check that folder, or pass another --workspace"
            raise ForkpointError(
                f"The workspace {self.folder} cannot be used: {cause_of(error)}. {remedy}."
            ) from error

    def damaged(self, part: str) -> DamagedError:
        return DamagedError(
            f"In the workspace {self.folder}, {part} is damaged. Restore {FILE}, or pass another --workspace."
        )

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and alone among threads and processes. Nested uses join the outermost."""
        with self._lock, self._explained():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            try:
                with self._connection:
                    yield
            except BaseException:
                self.begin_era()
                self.rollbacks += 1
                raise
            finally:
                self.commits += 1
                has_freed, self._has_freed = self._has_freed, False
            if has_freed:
                self._empty_log()

    @contextmanager
    def freeing(self) -> Iterator[None]:
        """A transaction that removes much. The disk has that space back when the outermost one ends."""
        with self.transaction():
            self._has_freed = True
            # Pages that spilled into the log would take space just before they are cut off.
            self.rows("PRAGMA cache_spill = 100000")
            try:
                yield
            finally:
                self.rows("PRAGMA cache_spill = 1")

    def _empty_log(self) -> None:
        """What is committed stays so if this fails, or if a reader is in the way."""
        self._connection.execute("PRAGMA busy_timeout = 200")
        with suppress(sqlite3.OperationalError):
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self._connection.execute(f"PRAGMA busy_timeout = {_PATIENCE_SECONDS * 1000}")

    def shrinks(self) -> bool:
        """Whether the file gives up its free pages. One of format 1 or 2 does not, until `rebuild`."""
        return bool(self.rows("PRAGMA auto_vacuum")[0][0])

    def rebuild(self) -> None:
        with self._lock, self._explained():
            self.begin_era()
            self.rows("PRAGMA auto_vacuum = FULL")
            self.rows("VACUUM")
            self._empty_log()

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self._lock, self._explained():
            return checked_rows(self._connection.execute(sql, parameters), _COLUMNS)

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction():
            self._connection.executemany(sql, rows)

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """A transaction after which what it replaced is in neither the file's pages nor its log."""
        with self._lock:
            self.rows("PRAGMA secure_delete = ON")
            with self.transaction():
                yield
            self.rows("PRAGMA secure_delete = FAST")
            self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def preference(self, name: str) -> Any:
        rows = self.rows("SELECT value FROM preferences WHERE name = ?", name)
        try:
            return json.loads(rows[0][0]) if rows else None
        except ValueError as error:
            raise self.damaged(f"the preference `{name}`") from error

    def set_preference(self, name: str, value: Any) -> None:
        self.many("REPLACE INTO preferences VALUES (?, ?)", [(name, json.dumps(value))])

    def version(self) -> Hashable:
        return self.commits, self.rows("PRAGMA data_version")[0]

    def era(self) -> Hashable:
        """Stays the same for as long as checkpoints have only been added, and only by this connection."""
        return self._eras, self.rows("PRAGMA data_version")[0]

    def begin_era(self) -> None:
        """Call within the transaction that changes or removes a checkpoint's row."""
        self._eras += 1

    def close(self) -> None:
        with self._lock:
            self._connection.close()


def _prepare(folder: Path) -> Path:
    """Make the folder and the file for their owner alone. SQLite's side files inherit that."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / FILE
    if not path.exists():
        # A folder that the user also keeps other things in must not vanish from their git.
        ours = not any(folder.iterdir())
        if not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n" if ours else f"{FILE}*\n", encoding="utf-8")
        if ours:
            folder.chmod(0o700)
        path.touch(mode=0o600)
    return path
