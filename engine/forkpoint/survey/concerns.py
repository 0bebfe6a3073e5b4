"""Where in a thread the error, wait, loop, tool call or node is that a filter found it by."""

from collections.abc import Iterator, Sequence

from forkpoint.history import timeline
from forkpoint.history.point import History
from forkpoint.index.filters import Term, normal
from forkpoint.index.tables import Tables

_PLACES = {
    "cause": ("errors", "name", "step"),
    "error": ("errors", "folded", "step"),
    "failed-tool": ("tools", "name", "failed_step"),
    "waits": ("waits", "name", "step"),
    "loop": ("loops", "name", "step"),
    "tool": ("tools", "name", "step"),
}
"""For each filter, the most telling first: its table, and the columns of its value and of the step."""


def _asks_for(term: Term, known: str) -> bool:
    wanted, known = [*map(normal, term.values)], normal(known)
    return term.has_wildcard or (any(w in known for w in wanted) if term.name == "error" else known in wanted)


def _indexed(tables: Tables, thread: str, term: Term) -> Iterator[str]:
    table, value, step = _PLACES[term.name]
    sql = f"SELECT d.{value}, d.{step} FROM {table} d JOIN threads t ON t.key = d.thread WHERE t.id = ?"
    return (found for known, found in tables.rows(sql, thread) if found and _asks_for(term, known))


def _runs(history: History, term: Term) -> Iterator[str]:
    ledger = history.ledger
    for step in timeline.steps(
        history, [entry for ns in ledger.namespaces() for entry in ledger.ordered(ns)]
    ):
        if any(
            _asks_for(term, name) for node in step.nodes for name in (node, ":".join([*step.agents, node]))
        ):
            yield step.id


def step_in_question(tables: Tables, history: History, terms: Sequence[Term]) -> str | None:
    """The first step that the most telling of the filters is about."""
    for name in (*_PLACES, "node"):
        for term in terms:
            if term.name == name and not term.is_negated:
                found = (
                    _runs(history, term) if name == "node" else _indexed(tables, history.ledger.thread, term)
                )
                if step := min(found, default=None):
                    return step
    return None
