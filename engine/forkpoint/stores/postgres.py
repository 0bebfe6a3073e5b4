"""Reads `PostgresSaver`'s tables in read-only transactions. A role that may only SELECT is enough."""

import threading
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, LiteralString

import psycopg
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row

from forkpoint.errors import ForkpointError
from forkpoint.stores.layout import TASKS
from forkpoint.stores.postgres_states import States
from forkpoint.stores.records import Blob, Decode, Keys, Write
from forkpoint.stores.secrets import scrub
from forkpoint.stores.source import Source

CONNECT_SECONDS = 5


class PostgresSource(Source):
    is_writable = True

    def __init__(self, address: str) -> None:
        try:
            settings = conninfo_to_dict(address)
        except psycopg.Error:
            # The driver's message quotes the address, password included.
            raise ForkpointError(
                "That is not a PostgreSQL address. Write postgresql://user:password@host:port/database."
            ) from None
        self._address, self._password = address, str(settings.get("password") or "")
        place = (
            f"{settings.get('host', 'localhost')}:{settings.get('port', 5432)}/{settings.get('dbname', '')}"
        )
        self.label = f"postgresql://{place}"
        self._lock = threading.Lock()
        self._connection: psycopg.Connection[Any] | None = None
        self._states = States(self._rows, self._sends)
        sql = """SELECT relnamespace::regnamespace::text, EXISTS (SELECT FROM pg_attribute
            WHERE attrelid = c.oid AND attname = 'task_path') FROM pg_class c
            WHERE oid = to_regclass('checkpoint_writes')"""
        found = self._rows(sql)
        if not found:
            self.close()
            raise ForkpointError(f"{self.label} has no LangGraph checkpoints. Check the database and schema.")
        self.identity = f"{self.label}?schema={found[0][0]}"
        self._task_path: LiteralString = "task_path" if found[0][1] else "''"

    def _rows(self, sql: LiteralString, *parameters: Any) -> list[Any]:
        with self._lock, self._explained():
            if self._connection is None or self._connection.closed:
                self._connection = psycopg.connect(
                    self._address, connect_timeout=CONNECT_SECONDS, prepare_threshold=None
                )
                self._connection.read_only = True
            with self._connection.transaction():
                return self._connection.execute(sql, parameters, binary=True).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = scrub(" ".join(str(error).split()), [self._password])
            raise ForkpointError(
                f"{self.label} did not answer: {cause}. Check the server and the role, then try again."
            ) from None

    def version(self) -> Hashable:
        return str(self._rows("SELECT pg_current_snapshot()::text")[0][0])

    def stamp(self, thread: str) -> Hashable:
        # xmin moves when an interrupt or an answer is replaced in place.
        sql = """SELECT count(*), max(checkpoint_id) FROM checkpoints WHERE thread_id = %s UNION ALL
            SELECT count(*), max(xmin::text::bigint)::text FROM checkpoint_writes WHERE thread_id = %s"""
        return tuple(self._rows(sql, thread, thread))

    def heads(self) -> Iterator[tuple[str, str]]:
        sql = """SELECT thread_id, max(checkpoint_id COLLATE "C") AS head FROM checkpoints
            WHERE checkpoint_ns = '' GROUP BY thread_id ORDER BY head DESC LIMIT %s OFFSET %s"""
        first = self._rows(sql, 200, 0)
        yield from first
        if len(first) == 200:
            seen = {thread for thread, _ in first}
            yield from (row for row in self._rows(sql, None, 0) if row[0] not in seen)

    def mentions(self, text: str) -> Collection[str] | None:
        if "\\" in text:
            return None
        sql = """SELECT thread_id FROM checkpoint_writes
                WHERE strpos(type, '+') > 0 OR strpos(lower(encode(blob, 'escape')), %s) > 0
            UNION SELECT thread_id FROM (SELECT DISTINCT ON (thread_id, channel) * FROM checkpoint_blobs
                WHERE checkpoint_ns = '' ORDER BY thread_id, channel, version DESC) newest
                WHERE strpos(lower(encode(blob, 'escape')), %s) > 0
            UNION SELECT thread_id FROM checkpoints
                WHERE strpos(lower(checkpoint ->> 'channel_values'), %s) > 0"""
        return {thread for (thread,) in self._rows(sql, *[text.lower()] * 3)}

    def namespaces(self, thread: str) -> list[str]:
        sql = "SELECT DISTINCT checkpoint_ns FROM checkpoints WHERE thread_id = %s"
        return [ns for (ns,) in self._rows(sql, thread)]

    def links(self, thread: str, ns: str) -> list[tuple[str, str | None]]:
        sql = """SELECT checkpoint_id, parent_checkpoint_id FROM checkpoints
            WHERE thread_id = %s AND checkpoint_ns = %s"""
        return sorted(self._rows(sql, thread, ns))

    def metadata(self, thread: str, ns: str, ids: Collection[str]) -> dict[str, dict[str, Any]]:
        sql = """SELECT checkpoint_id, metadata FROM checkpoints
            WHERE thread_id = %s AND checkpoint_ns = %s AND checkpoint_id = ANY(%s)"""
        return dict(self._rows(sql, thread, ns, [*ids]))

    def writes(self, thread: str, ns: str, ids: Collection[str] | None = None) -> list[Write]:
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
            write.blob for write in sorted(self.writes(thread, ns, [checkpoint_id])) if write.channel == TASKS
        ]

    @contextmanager
    def writer(self, serde: Any) -> Iterator[BaseCheckpointSaver[Any]]:
        with (
            self._explained(),
            psycopg.connect(
                self._address, connect_timeout=CONNECT_SECONDS, row_factory=dict_row
            ) as connection,
        ):
            # The app takes no lock of its own, so only this keeps it from moving on mid-apply.
            connection.execute("SET LOCAL lock_timeout = '5s'")
            connection.execute("LOCK TABLE checkpoints, checkpoint_writes IN SHARE ROW EXCLUSIVE MODE")
            yield PostgresSaver(connection, serde=serde)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
