"""Everything Forkpoint makes, for the threads of one source."""

import json
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from forkpoint.sources.rows import Blob, Decode, Event, Keys, Load, Origin, Stored, Write
from forkpoint.sources.source import Reader
from forkpoint.values.codec import Codec
from forkpoint.values.secrets import storable_metadata
from forkpoint.workspace.compacting import compact
from forkpoint.workspace.database import Database
from forkpoint.workspace.pool import Pool
from forkpoint.workspace.sealing import UNREADABLE, seal, seal_plain_text, unseal

_THREAD = "thread = (SELECT key FROM threads WHERE source = ? AND id = ?)"
_PRIVATE_SETTINGS = ("context", "configurable", "past")


class Workspace(Reader):
    def __init__(self, database: Database, source: str, graph: str, codec: Codec) -> None:
        self.database, self.source, self.graph, self.codec = database, source, graph, codec
        self.pool = Pool(database, codec)
        if database.folder:
            compact(database, self.pool, source, has_key=codec.cipher is not None)
            if codec.cipher:
                seal_plain_text(database, source, codec)

    @property
    def location(self) -> str:
        return f"the workspace {self.database.folder}"

    def select(self, sql: str, thread: str, *parameters: Any) -> list[Any]:
        """Run SQL in which `{thread}` narrows the rows to one thread."""
        return self.database.rows(sql.format(thread=_THREAD), self.source, thread, *parameters)

    @contextmanager
    def changing(self, thread: str) -> Iterator[int]:
        """A transaction on one thread, which is created if need be. Gives the thread's key."""
        with self.database.transaction():
            sql = """INSERT INTO threads (source, id, graph) VALUES (?, ?, ?)
                ON CONFLICT (source, id) DO UPDATE SET revision = revision + 1 RETURNING key"""
            yield self.database.rows(sql, self.source, thread, self.graph)[0][0]

    def version(self) -> Hashable:
        return self.database.version()

    def stamp(self, thread: str) -> Hashable:
        sql = "SELECT key, revision FROM threads WHERE source = ? AND id = ?"
        return tuple(self.database.rows(sql, self.source, thread))

    def heads(self) -> list[tuple[str, str]]:
        """Each thread that has checkpoints here, and its newest one."""
        sql = """SELECT id, (SELECT max(id) FROM checkpoints WHERE thread = key AND ns = '') FROM threads
            WHERE source = ?"""
        return [head for head in self.database.rows(sql, self.source) if head[1]]

    def claim(self, thread: str) -> bool:
        """Create a thread, unless another process has just done so."""
        sql = "INSERT INTO threads (source, id, graph) VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING key"
        with self.database.transaction():
            return bool(self.database.rows(sql, self.source, thread, self.graph))

    def rename(self, thread: str, new_id: str) -> None:
        with self.changing(thread) as key:
            self.database.begin_era()
            self.database.rows("UPDATE threads SET id = ? WHERE key = ?", new_id, key)

    def threads(self) -> list[str]:
        return [
            thread for (thread,) in self.database.rows("SELECT id FROM threads WHERE source = ?", self.source)
        ]

    def namespaces(self, thread: str) -> list[str]:
        return [ns for (ns,) in self.select("SELECT DISTINCT ns FROM checkpoints WHERE {thread}", thread)]

    def inner(self, thread: str) -> list[tuple[str, str, str]]:
        """Each subgraph checkpoint: its namespace, its id, and that of the root checkpoint it ran under."""
        return self.select("SELECT ns, id, root_id FROM checkpoints WHERE {thread} AND ns != ''", thread)

    def links(self, thread: str, ns: str) -> list[tuple[str, str | None]]:
        return self.select(
            "SELECT id, parent_id FROM checkpoints WHERE {thread} AND ns = ? ORDER BY id", thread, ns
        )

    def placed(
        self, thread: str, ns: str, *, kept: bool, after: int = 0
    ) -> list[tuple[int, str, str | None, bool, str, bytes | None]]:
        """The kept rows or the others: number, id, parent's id, whether hidden, and the origin's blob.

        Within one `Database.era`, the rows added since a call are those `after` its highest number.
        """
        sql = """SELECT rowid, id, parent_id, hidden, type, origin FROM checkpoints
            WHERE {thread} AND ns = ? AND kept = ? AND +rowid > ?"""
        return self.select(sql, thread, ns, kept, after)

    def has(self, thread: str, ids: Collection[str]) -> set[str]:
        """Those of these root checkpoints that have a row here."""
        sql = (
            "SELECT id FROM checkpoints WHERE {thread} AND ns = '' AND id IN (SELECT value FROM json_each(?))"
        )
        return {found for (found,) in self.select(sql, thread, json.dumps([*ids]))}

    def origin(self, blob: Blob) -> Origin:
        fields = self.codec.fresh(blob)
        try:
            return Origin.of(fields)
        except TypeError as error:
            raise self.database.damaged("the record of a fork") from error

    def plan(self, thread: str, ns: str, checkpoint_id: str) -> Blob | None:
        sql = "SELECT type, plan FROM checkpoints WHERE {thread} AND ns = ? AND id = ? AND plan IS NOT NULL"
        rows = self.select(sql, thread, ns, checkpoint_id)
        return self.pool.blob(*rows[0]) if rows else None

    def metadata(self, thread: str, ns: str, ids: Collection[str]) -> dict[str, dict[str, Any]]:
        sql = """SELECT id, metadata FROM checkpoints WHERE {thread} AND ns = ?
            AND id IN (SELECT value FROM json_each(?))"""
        rows = self.select(sql, thread, ns, json.dumps([*ids]))
        return {found: self._unsealed(stored) for found, stored in rows}

    def _unsealed(self, stored: str | bytes) -> dict[str, Any]:
        """A JSON object, which is empty without the key."""
        text = unseal(self.codec, stored)
        try:
            found = json.loads(text) if text not in ("", UNREADABLE) else {}
        except ValueError:
            found = None
        if not isinstance(found, dict):
            raise self.database.damaged("a step's metadata or a thread's settings")
        return found

    def writes(self, thread: str, ns: str, ids: Collection[str] | None = None) -> list[Write]:
        sql = """SELECT checkpoint_id, task_id, task_path, idx, channel, type, value FROM writes
            WHERE {thread} AND ns = ?"""
        if ids is None:
            rows = self.select(sql, thread, ns)
        else:
            sql += " AND checkpoint_id IN (SELECT value FROM json_each(?))"
            rows = self.select(sql, thread, ns, json.dumps([*ids]))
        return [Write(a, b, c, d, e, self.pool.blob(kind, cell)) for a, b, c, d, e, kind, cell in rows]

    def checkpoints(self, thread: str, ns: str, ids: Sequence[str], keys: Keys) -> Iterator[Decode]:
        return (partial(self._checkpoint, thread, ns, key) for key in ids)

    def _checkpoint(self, thread: str, ns: str, checkpoint_id: str, load: Load) -> Any:
        sql = "SELECT type, state FROM checkpoints WHERE {thread} AND ns = ? AND id = ? AND state IS NOT NULL"
        rows = self.select(sql, thread, ns, checkpoint_id)
        return load(self.pool.blob(*rows[0])) if rows else None

    def has_state(self, thread: str, ns: str, checkpoint_id: str) -> bool:
        sql = "SELECT 1 FROM checkpoints WHERE {thread} AND ns = ? AND id = ? AND length(state) > 0"
        return bool(self.select(sql, thread, ns, checkpoint_id))

    def put(self, thread: str, rows: Iterable[Stored]) -> None:
        """Store checkpoints. Only a kept row is ever updated, when it gains its state.

        Its blobs share one type, which says whether they are encrypted, so they are replaced together.
        """
        sql = """INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
            SET (type, origin, plan, state, metadata) =
                (excluded.type, excluded.origin, excluded.plan, excluded.state, excluded.metadata)
            WHERE kept AND excluded.kept AND excluded.state IS NOT NULL"""
        with self.changing(thread) as key:
            rows = [*rows]
            self.database.many(sql, [self._columns(key, row) for row in rows])
            for row in rows:
                if row.writes:
                    self.put_writes(thread, row.ns, row.writes, given=True)

    def _columns(self, key: int, row: Stored) -> tuple[Any, ...]:
        origin = self.codec.dump(vars(row.origin)) if row.origin else None
        parents = row.metadata.get("parents") or {}
        metadata = (
            json.dumps(storable_metadata(row.metadata), default=str, skipkeys=True) if row.metadata else "{}"
        )
        kind = next(blob[0] for blob in (origin, row.plan, row.state) if blob)
        place = (key, row.ns, row.id, row.parent_id, parents.get("", row.id))
        return (
            *place,
            row.hidden,
            row.kept,
            seal(self.codec, metadata),
            kind,
            origin and origin[1],
            *(blob and self.pool.cell(key, blob) for blob in (row.plan, row.state)),
        )

    def put_writes(self, thread: str, ns: str, writes: Iterable[Write], *, given: bool = False) -> None:
        """Store writes. Results are written once; a task's interrupt, answers and error are replaced."""
        sql = """INSERT INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET type = excluded.type, value = excluded.value WHERE idx < 0"""
        with self.changing(thread) as key:
            rows = [(key, ns, *w[:5], given, w.blob[0], self.pool.cell(key, w.blob)) for w in writes]
            self.database.many(sql, rows)

    def given(self, thread: str) -> set[tuple[str, str, int]]:
        """The writes that came with their checkpoint, and from no run: its id, the task's and the index."""
        return {
            *self.select("SELECT checkpoint_id, task_id, idx FROM writes WHERE {thread} AND given", thread)
        }

    def reveal(self, thread: str, ids: Mapping[str, str]) -> None:
        """`ids` gives each checkpoint's namespace."""
        sql = """UPDATE checkpoints SET hidden = 0
            WHERE {thread} AND ns IN (SELECT value FROM json_each(?))
            AND hidden AND id IN (SELECT value FROM json_each(?)) RETURNING id"""
        with self.changing(thread):
            if self.select(sql, thread, json.dumps([*ids.values()]), json.dumps([*ids])):
                self.database.begin_era()

    def record(self, thread: str, event: Event) -> None:
        with self.changing(thread) as key:
            value = event.blob[0], self.pool.cell(key, event.blob)
            self.database.rows("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", key, *event[:3], *value)

    def events(self, thread: str, kinds: Collection[str], checkpoint_id: str | None = None) -> list[Event]:
        sql = """SELECT checkpoint_id, task_id, kind, type, value FROM events WHERE {thread}
            AND +kind IN (SELECT value FROM json_each(?))"""
        narrowed = () if checkpoint_id is None else (checkpoint_id,)
        sql += " AND checkpoint_id = ?" * len(narrowed) + " ORDER BY rowid"
        rows = self.select(sql, thread, json.dumps([*kinds]), *narrowed)
        return [Event(a, b, c, self.pool.blob(kind, cell)) for a, b, c, kind, cell in rows]

    def forget(self, thread: str, kinds: Collection[str], checkpoint_id: str, task_id: str) -> None:
        sql = """DELETE FROM events WHERE {thread} AND checkpoint_id = ? AND task_id = ?
            AND kind IN (SELECT value FROM json_each(?))"""
        with self.changing(thread):
            self.select(sql, thread, checkpoint_id, task_id, json.dumps([*kinds]))

    def event_kinds(self, thread: str) -> list[str]:
        return [kind for (kind,) in self.select("SELECT DISTINCT kind FROM events WHERE {thread}", thread)]

    def threads_with(self, kind: str) -> list[str]:
        """The threads in which a run recorded this kind of event."""
        sql = "SELECT id FROM threads WHERE source = ? AND key IN (SELECT thread FROM events WHERE kind = ?)"
        return [thread for (thread,) in self.database.rows(sql, self.source, kind)]

    def notes(self, thread: str, kind: str) -> dict[str, str]:
        rows = self.select("SELECT checkpoint_id, text FROM notes WHERE {thread} AND kind = ?", thread, kind)
        return {checkpoint_id: unseal(self.codec, text) for checkpoint_id, text in rows}

    def set_note(self, thread: str, checkpoint_id: str, kind: str, text: str) -> None:
        with self.changing(thread) as key:
            sealed = seal(self.codec, text)
            self.database.rows("REPLACE INTO notes VALUES (?, ?, ?, ?)", key, checkpoint_id, kind, sealed)
            self.select("DELETE FROM notes WHERE {thread} AND text = ''", thread)

    def settings(self, thread: str) -> dict[str, Any]:
        """Without the key, an encrypted context is missing, as the state is."""
        sql = "SELECT context, settings FROM threads WHERE source = ? AND id = ?"
        found: dict[str, Any] = {}
        for row in self.database.rows(sql, self.source, thread):
            for column in row:
                found |= self._unsealed(column)
        return found

    def set_settings(self, thread: str, settings: dict[str, Any]) -> None:
        private = {name: value for name, value in settings.items() if name in _PRIVATE_SETTINGS}
        rest = {name: value for name, value in settings.items() if name not in private}
        context = seal(self.codec, json.dumps(private) if private else "")
        with self.changing(thread) as key:
            sql = "UPDATE threads SET settings = ?, context = ? WHERE key = ?"
            self.database.rows(sql, json.dumps(rest), context, key)

    def delete_thread(self, thread: str) -> None:
        with self.database.freeing():
            self.database.begin_era()
            self.database.rows("DELETE FROM threads WHERE source = ? AND id = ?", self.source, thread)
