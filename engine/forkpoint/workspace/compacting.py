"""Moves into the pool the large values that formats 1 and 2 kept whole, and shrinks the file.

A value is as valid whole as pooled, so this can be killed at any point. The next opening goes on with it.
"""

from contextlib import suppress

from forkpoint.errors import ForkpointError
from forkpoint.workspace.database import Database
from forkpoint.workspace.pool import COLUMNS, SMALLEST, Pool

_AT_ONCE = 20
"""Values to a transaction, so that other processes get their turn."""


def compact(database: Database, pool: Pool, source: str, *, has_key: bool) -> None:
    """Encrypted values wait until their source is opened with its key."""
    is_old = not database.shrinks()
    # On a full disk, or beside a busy process, the workspace still opens as it is.
    with suppress(ForkpointError):
        if is_old:
            _pool_all(database, pool, "type NOT LIKE '%+%'")
        if has_key:
            encrypted = "type LIKE '%+%' AND thread IN (SELECT key FROM threads WHERE source = ?)"
            _pool_all(database, pool, encrypted, source)
        if is_old:
            database.rebuild()


def _pool_all(database: Database, pool: Pool, condition: str, *parameters: str) -> None:
    under_another_key: set[int] = set()
    for table, column in COLUMNS:
        is_due = f"typeof({column}) = 'blob' AND length({column}) >= {SMALLEST} AND {condition}"
        due = database.rows(f"SELECT rowid, thread FROM {table} WHERE {is_due} ORDER BY 2, 1", *parameters)
        for first in range(0, len(due), _AT_ONCE):
            with database.freeing():
                for row, thread in due[first : first + _AT_ONCE]:
                    if thread in under_another_key:
                        continue
                    # Another process may have pooled or removed it since.
                    sql = f"SELECT type, {column} FROM {table} WHERE rowid = ? AND thread = ? AND {is_due}"
                    for blob in database.rows(sql, row, thread, *parameters):
                        if pool.can_take(blob):
                            sql = f"UPDATE {table} SET {column} = ? WHERE rowid = ?"
                            database.rows(sql, pool.cell(thread, blob), row)
                        else:
                            under_another_key.add(thread)
