"""Keeps the index's list of threads in step with the source and the workspace, and marks what is due."""

from collections.abc import Iterable

from forkpoint.index.facts import seconds_of
from forkpoint.index.tables import Tables
from forkpoint.opening import listing
from forkpoint.opening.opened import Opened
from forkpoint.sources.source import Source

_FORGET = "DELETE FROM threads WHERE listed IS NULL AND stamp IS NULL"


def note_listed(tables: Tables, heads: Iterable[tuple[str, str]]) -> None:
    sql = """INSERT INTO threads (id, head, listed, updated) VALUES (?1, ?2, ?2, ?3) ON CONFLICT (id)
        DO UPDATE SET head = ?2, listed = ?2, updated = ?3, due = abs(due) + 1 WHERE listed IS NOT ?2"""
    tables.many(sql, ((thread, head, seconds_of(head)) for thread, head in heads))


def follow_source(tables: Tables, opened: Opened, source: Source) -> None:
    """Only the whole list shows which threads have been deleted."""
    # Asked first, so that what is written during the listing is in the next answer.
    changed, mark = source.changes(tables.note("mark"))
    known = dict(tables.rows("SELECT id, listed FROM threads WHERE listed NOT NULL"))
    listed = {head.thread: head.id for head in listing.heads(opened) if head.reader is source}
    with tables.transaction():
        if changed is not None:
            tables.many(
                "UPDATE threads SET due = abs(due) + 1 WHERE id = ?", ((thread,) for thread in changed)
            )
        elif mark and tables.note("mark"):
            # A task can fail or ask without adding a checkpoint. In a store with no marks the head moves.
            tables.rows("UPDATE threads SET due = abs(due) + 1 WHERE status != 'done'")
        note_listed(tables, (head for head in reversed(listed.items()) if known.get(head[0]) != head[1]))
        lost = ((thread,) for thread in known.keys() - listed.keys())
        tables.many("UPDATE threads SET listed = NULL, stamp = NULL WHERE id = ?", lost)
        tables.set_note("mark", mark)


def follow_workspace(tables: Tables, opened: Opened) -> None:
    """Also drops the threads that neither has any more."""
    known = dict(tables.rows("SELECT id, stamp FROM threads WHERE stamp NOT NULL"))
    heads = {head.thread: head.id for head in listing.in_workspace(opened)}
    stamps = {thread: repr(opened.workspace.stamp(thread)) for thread in opened.workspace.threads()}
    with tables.transaction():
        for thread in known.keys() | stamps.keys():
            if (stamp := stamps.get(thread)) == known.get(thread):
                continue
            if head := heads.get(thread):
                sql = """INSERT INTO threads (id, head, updated) VALUES (?1, ?2, ?3) ON CONFLICT (id)
                    DO UPDATE SET head = ?2, updated = ?3 WHERE listed IS NULL"""
                tables.rows(sql, thread, head, seconds_of(head))
            else:
                tables.rows("DELETE FROM threads WHERE id = ? AND listed IS NULL", thread)
            tables.rows("UPDATE threads SET stamp = ?, due = abs(due) + 1 WHERE id = ?", stamp, thread)
        tables.rows(_FORGET)
