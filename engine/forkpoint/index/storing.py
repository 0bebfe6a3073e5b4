"""Puts a thread's facts into the index's tables."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from forkpoint.index.causes import cause_of
from forkpoint.index.facts import Facts
from forkpoint.index.filters import normal, storable
from forkpoint.index.tables import DETAILS, Tables

_LARGEST = 2**63 - 1


def _first_spelling(tables: Tables, cause: str) -> str:
    """Causes that differ only in letter case are one group."""
    known = tables.rows("SELECT cause FROM errors WHERE name = ? LIMIT 1", normal(cause))
    return known[0][0] if known else cause


def _details(tables: Tables, facts: Facts) -> dict[str, Iterable[Sequence[Any]]]:
    edges = Counter[tuple[str, str, str, str]]()
    for (box, agents, start, end), times in facts.edges.items():
        edges[":".join([*agents, f"{start}>{end}"]), box, start, end] += times
    causes = [_first_spelling(tables, cause_of(error.kept)) for error in facts.errors]
    return {
        "metadata": ((name, value, normal(value)) for name, value in sorted(facts.metadata)),
        "nodes": facts.nodes.items(),
        "edges": ((*edge, times) for edge, times in edges.items()),
        "tools": ((n, u.calls, u.failures, u.step, u.failed_step) for n, u in facts.tools.uses.items()),
        "loops": ((name, *loop) for name, loop in facts.loops.items()),
        "waits": ((name, *wait) for name, wait in facts.waits.items()),
        "errors": (
            (
                normal(cause),
                cause,
                normal(error.kept),
                error.kept != error.text,
                error.node,
                error.tool,
                error.step,
            )
            for cause, error in zip(causes, facts.errors, strict=True)
        ),
    }


def store(tables: Tables, key: int, due: int, facts: Facts, *, is_other: bool) -> None:
    """Call within a transaction. A thread that has changed since `due` was read stays due."""
    sql = """UPDATE threads SET due = CASE due WHEN ? THEN 0 ELSE due END, status = ?, other = ?, damaged = ?,
        gaps = ?, started = ?, steps = ?, model_calls = ?, tokens = ?, dollars = ?, unpriced = ?
        WHERE key = ? AND due RETURNING key"""
    tokens = facts.tokens and min(facts.tokens, _LARGEST)
    figures = facts.started, facts.steps, facts.model_calls, tokens, facts.dollars, facts.unpriced
    if not tables.rows(sql, due, facts.status, is_other, facts.is_damaged, facts.has_gaps, *figures, key):
        return
    for table in DETAILS:
        tables.rows(f"DELETE FROM {table} WHERE thread = ?", key)
    for table, details in _details(tables, facts).items():
        if rows := [(key, *(storable(v) if isinstance(v, str) else v for v in row)) for row in details]:
            tables.many(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
