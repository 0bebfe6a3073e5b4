"""`PostgresStore` in read-only transactions. A role that may only SELECT is enough."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from langgraph.store.base import GetOp, Op, Result
from langgraph.store.postgres import PostgresStore

from forkpoint.errors import ForkpointError
from forkpoint.sources.postgres_connection import Address, ReadOnlyConnection


class _ReadOnlyStore(PostgresStore):
    def __init__(self, database: ReadOnlyConnection, index: Any) -> None:
        with database.transaction() as connection:
            super().__init__(connection, index=index)
        self._database, self.supports_pipeline = database, False

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        with self._database.transaction() as self.conn:
            return super().batch(ops)

    def _get_batch_GET_ops_queries(self, get_ops: Sequence[tuple[int, GetOp]]) -> list[Any]:
        # LangGraph's own query is an UPDATE, even where it refreshes no TTL.
        sql = "SELECT key, value, created_at, updated_at FROM store WHERE prefix = %s AND key = %s"
        return [(sql, (".".join(op.namespace), op.key), op.namespace, [(n, op.key)]) for n, op in get_ops]


@contextmanager
def postgres_store(address: str, index: Any) -> Iterator[PostgresStore]:
    with closing(ReadOnlyConnection(Address(address))) as database:
        ((items, vectors),) = database.rows(
            "SELECT to_regclass('store')::text, to_regclass('store_vectors')::text"
        )
        if not items:
            raise ForkpointError(f"{database.label} has no LangGraph store. Check the database and schema.")
        yield _ReadOnlyStore(database, index if vectors else None)
