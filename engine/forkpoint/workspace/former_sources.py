"""Brings together what a workspace holds of one source under several identities."""

import itertools
from collections.abc import Sequence

from forkpoint.workspace.database import Database


def merge_sources(database: Database, identity: str, former: Sequence[str]) -> None:
    for old in former:
        if database.rows("SELECT 1 FROM threads WHERE source = ? LIMIT 1", old):
            with database.transaction():
                _merge(database, identity, old)


def _merge(database: Database, identity: str, old: str) -> None:
    database.begin_era()
    for key, thread in database.rows("SELECT key, id FROM threads WHERE source = ?", old):
        taken = dict(database.rows("SELECT id, key FROM threads WHERE source = ?", identity))
        if thread in taken and not (_began_here(database, key) or _began_here(database, taken[thread])):
            _join(database, key, taken[thread])
        else:
            names = itertools.chain([thread], (f"{thread}-{number}" for number in itertools.count(2)))
            free = next(name for name in names if name not in taken)
            database.rows("UPDATE threads SET source = ?, id = ? WHERE key = ?", identity, free, key)
    sql = """UPDATE OR IGNORE preferences SET name = substr(name, 1, length(name) - length(?1)) || ?2
        WHERE substr(name, -length(?1)) = ?1"""
    database.rows(sql, f" of {old}", f" of {identity}")


def _join(database: Database, key: int, into: int) -> None:
    """Two sets of branches of one source thread. Both may have kept a source row, or put a note on it."""
    sql = """DELETE FROM checkpoints WHERE thread = ?2 AND state IS NULL
        AND (ns, id) IN (SELECT ns, id FROM checkpoints WHERE thread = ?1)"""
    database.rows(sql, key, into)
    sql = """SELECT m.name FROM sqlite_master m, pragma_foreign_key_list(m.name) f
        WHERE m.type = 'table' AND f."table" = 'threads' AND f."from" = 'thread'"""
    for (table,) in database.rows(sql):
        database.rows(f"UPDATE OR IGNORE {table} SET thread = ? WHERE thread = ?", into, key)
    sql = """UPDATE threads SET revision = revision + 1,
        context = coalesce(nullif(context, ''), (SELECT context FROM threads WHERE key = ?1))
        WHERE key = ?2"""
    database.rows(sql, key, into)
    sql = """UPDATE notes SET text = notes.text || ' / ' || other.text FROM notes other
        WHERE notes.thread = ?2 AND other.thread = ?1 AND typeof(notes.text) = 'text'
        AND (notes.checkpoint_id, notes.kind) = (other.checkpoint_id, other.kind)
        AND notes.text != other.text"""
    database.rows(sql, key, into)
    database.rows("DELETE FROM threads WHERE key = ?", key)


def _began_here(database: Database, key: int) -> bool:
    sql = "SELECT 1 FROM checkpoints WHERE thread = ? AND ns = '' AND parent_id IS NULL AND NOT kept LIMIT 1"
    return bool(database.rows(sql, key))
