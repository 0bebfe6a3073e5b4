"""Reads `PostgresSaver`'s tables in read-only transactions. A role that may only SELECT is enough."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, LiteralString

import psycopg
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg.rows import dict_row

from forkpoint.errors import ForkpointError
from forkpoint.pregel.checkpoints import VERSIONS
from forkpoint.pregel.layout import TASKS
from forkpoint.sources import langgraph_js, postgres_clues
from forkpoint.sources.batch import Batch
from forkpoint.sources.postgres_connection import Address, ReadOnlyConnection
from forkpoint.sources.postgres_states import States
from forkpoint.sources.rows import Blob, Changes, Decode, Keys, Write
from forkpoint.sources.sieve import Clue, Sieve
from forkpoint.sources.source import Source

_TABLES = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
_FIRST_PAGE = 200
_COLUMNS: LiteralString = """SELECT relname::text, attname::text, relnamespace::regnamespace::text
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE c.oid IN (SELECT to_regclass(name) FROM unnest(%s::text[]) name)"""
_SCHEMAS: LiteralString = """SELECT nspname::text, has_schema_privilege(n.oid, 'USAGE')
    FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname = 'checkpoint_writes' ORDER BY 1"""


class PostgresSource(Source):
    is_writable = True

    def __init__(self, address: Address) -> None:
        self._database = ReadOnlyConnection(address)
        self.label, self._rows = self._database.label, self._database.rows
        self._states = States(self._rows, self._sends)
        self._floor = ""
        """The oldest head on the last first page. No older checkpoint need be grouped for the next."""
        try:
            found = self._rows(_COLUMNS, [*_TABLES])
            columns = {(table, column) for table, column, _ in found}
            self._check(columns)
        except ForkpointError:
            self.close()
            raise
        self.identity, *former = (f"{name}?schema={found[0][2]}" for name in self._database.names)
        self.former_identities = tuple(former)
        self._has_paths = ("checkpoint_writes", "task_path") in columns
        self._task_path: LiteralString = "task_path" if self._has_paths else "''"

    def _check(self, columns: set[tuple[str, str]]) -> None:
        if ("checkpoints", "thread_ts") in columns:
            raise ForkpointError(
                f"{self.label} has the tables of LangGraph 0.1 or older. "
                "Forkpoint reads PostgreSQL from LangGraph 0.2 on."
            )
        if {table for table, _ in columns} != {*_TABLES}:
            raise ForkpointError(f"{self.label} has no LangGraph checkpoints{self._elsewhere()}")
        if ("checkpoints", "checkpoint_id") not in columns:
            raise ForkpointError(
                f"{self.label} was written by ShallowPostgresSaver, which keeps no history. "
                "Time travel needs PostgresSaver."
            )
        self._rows("SELECT FROM checkpoints, checkpoint_blobs, checkpoint_writes LIMIT 0")

    def _elsewhere(self) -> str:
        """The end of the message for tables that are not on the search path."""
        schemas = dict(self._rows(_SCHEMAS))
        if usable := [name for name, may_use in schemas.items() if may_use]:
            return (
                f" on its search path, but has some in: {', '.join(usable)}. "
                f"Add ?options=-csearch_path%3D{usable[0]} to the address."
            )
        if schemas:
            return f" that this role may see. Grant it USAGE on the schema: {', '.join(schemas)}."
        return ". Check the database, and that the app has called setup()."

    def version(self) -> Hashable:
        return str(self._rows("SELECT pg_current_snapshot()::text")[0][0])

    def stamp(self, thread: str) -> Hashable:
        # xmin moves when an interrupt or an answer is replaced in place.
        sql = """SELECT count(*), max(checkpoint_id) FROM checkpoints WHERE thread_id = %s UNION ALL
            SELECT count(*), max(xmin::text::bigint)::text FROM checkpoint_writes WHERE thread_id = %s"""
        return tuple(self._rows(sql, thread, thread))

    def heads(self) -> Iterator[tuple[str, str]]:
        sql = """SELECT thread_id, max(checkpoint_id COLLATE "C") AS head FROM checkpoints
            WHERE checkpoint_ns = '' AND checkpoint_id COLLATE "C" >= %s
            GROUP BY thread_id ORDER BY head DESC LIMIT %s"""
        floor = self._floor
        first = self._rows(sql, floor, _FIRST_PAGE)
        self._floor = first[-1][1] if len(first) == _FIRST_PAGE else ""
        yield from first
        if floor or len(first) == _FIRST_PAGE:
            seen = {thread for thread, _ in first}
            yield from (row for row in self._rows(sql, "", None) if row[0] not in seen)

    def changes(self, mark: str | None) -> Changes:
        # A mark is the table, and the oldest transaction that may not have committed yet.
        sql = """SELECT 'checkpoints'::regclass::oid::text, pg_snapshot_xmin(now)::text, now::text
            FROM pg_current_snapshot() now"""
        now, then = self._rows(sql)[0], (mark or "").split()
        is_ours = len(then) == len(now) and then[0] == now[0] and then[1].isdecimal()
        if not is_ours or not 0 <= int(now[1]) - int(then[1]) < 2**30:
            return Changes(None, " ".join(now))
        sql = """SELECT thread_id FROM checkpoints WHERE age(xmin) BETWEEN 0 AND age(%s::text::xid) UNION
            SELECT thread_id FROM checkpoint_writes WHERE age(xmin) BETWEEN 0 AND age(%s::text::xid)"""
        rows = [] if then[2] == now[2] else self._rows(sql, *[str(int(then[1]) % 2**32)] * 2)
        return Changes(frozenset(thread for (thread,) in rows), " ".join(now))

    def batch(self, threads: Collection[str]) -> Source:
        steps = """SELECT thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, metadata
            FROM checkpoints WHERE thread_id = ANY(%s)"""
        writes = f"""SELECT thread_id, checkpoint_ns, checkpoint_id, task_id, {self._task_path}::text, idx,
            channel, type, blob FROM checkpoint_writes WHERE thread_id = ANY(%s)"""
        return Batch(self, self._rows(steps, [*threads]), self._rows(writes, [*threads]))

    def read_ahead(self, heads: Mapping[str, str]) -> None:
        self._states.read_ahead(heads)

    def clues(self, threads: Collection[str], sieve: Sieve) -> list[Clue]:
        return postgres_clues.clues(self._rows, threads, sieve)

    def namespaces(self, thread: str) -> list[str]:
        sql = "SELECT DISTINCT checkpoint_ns FROM checkpoints WHERE thread_id = %s"
        return [ns for (ns,) in self._rows(sql, thread)]

    def links(self, thread: str, ns: str) -> list[tuple[str, str | None]]:
        sql = """SELECT checkpoint_id, parent_checkpoint_id FROM checkpoints
            WHERE thread_id = %s AND checkpoint_ns = %s"""
        return sorted(self._rows(sql, thread, ns))

    def metadata(self, thread: str, ns: str, ids: Collection[str]) -> dict[str, dict[str, Any]]:
        if head := self._states.head(thread, ns, ids):
            return {head.row.id: head.metadata}
        sql = """SELECT checkpoint_id, metadata FROM checkpoints
            WHERE thread_id = %s AND checkpoint_ns = %s AND checkpoint_id = ANY(%s)"""
        return dict(self._rows(sql, thread, ns, [*ids]))

    def writes(self, thread: str, ns: str, ids: Collection[str] | None = None) -> list[Write]:
        return langgraph_js.translated_writes(self, thread, ns, self._writes(thread, ns, ids))

    def _writes(self, thread: str, ns: str, ids: Collection[str] | None) -> list[Write]:
        sql = f"""SELECT checkpoint_id, task_id, {self._task_path}::text, idx, channel, type, blob
            FROM checkpoint_writes WHERE thread_id = %s AND checkpoint_ns = %s"""
        if ids is None:
            rows = self._rows(sql, thread, ns)
        else:
            rows = self._rows(sql + " AND checkpoint_id = ANY(%s)", thread, ns, [*ids])
        return [Write(a, b, c, d, e, (kind or "", data)) for a, b, c, d, e, kind, data in rows]

    def checkpoints(self, thread: str, ns: str, ids: Sequence[str], keys: Keys) -> Iterator[Decode]:
        return self._states.each(thread, ns, ids, keys)

    def _sends(self, thread: str, ns: str, checkpoint_id: str) -> list[Blob]:
        return [
            write.blob
            for write in sorted(self._writes(thread, ns, [checkpoint_id]))
            if write.channel == TASKS
        ]

    @contextmanager
    def writer(self, serde: Any) -> Iterator[BaseCheckpointSaver[Any]]:
        sql = f"""SELECT FROM (SELECT checkpoint FROM checkpoints LIMIT 1) any_row
            WHERE checkpoint ->> 'v' = '4'
            AND jsonb_typeof(checkpoint -> '{VERSIONS}' -> '__start__') = 'number'"""
        if self._rows(sql):
            raise ForkpointError(f"{self.label} {langgraph_js.REFUSAL}")
        if not self._has_paths:
            raise ForkpointError(
                f"{self.label} has an older LangGraph's tables. Upgrade the app, then apply."
            )
        try:
            with self._database.connect(row_factory=dict_row) as connection:
                self._database.enter_session(connection)
                # The app takes no lock of its own, so only this keeps it from moving on mid-apply.
                connection.execute("SET LOCAL lock_timeout = '5s'")
                connection.execute("LOCK TABLE checkpoints, checkpoint_writes IN SHARE ROW EXCLUSIVE MODE")
                yield PostgresSaver(connection, serde=serde)
        except (psycopg.errors.InsufficientPrivilege, psycopg.errors.ReadOnlySqlTransaction) as error:
            raise ForkpointError(
                f"Nothing was written: this connection may only read {self.label} "
                f"({self._database.cause(error)}). Open it with the app's own address to apply."
            ) from None
        except psycopg.errors.LockNotAvailable:
            raise ForkpointError(
                f"Nothing was written: another program is writing to {self.label}. Try again."
            ) from None
        except psycopg.Error as error:
            raise ForkpointError(f"Writing to {self.label} failed: {self._database.cause(error)}.") from None

    def close(self) -> None:
        self._database.close()
