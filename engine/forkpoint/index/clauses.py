"""What each filter asks of a row of `threads`, as SQL. What was typed travels only in parameters."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from forkpoint.errors import ForkpointError
from forkpoint.graphs.middleware import hook_of
from forkpoint.history.conditions import Condition
from forkpoint.history.evaluation import choices
from forkpoint.index.filters import METADATA, ErrorText, Term, digest, normal
from forkpoint.index.tables import Tables
from forkpoint.index.times import moment
from forkpoint.pregel.layout import END, START

STATUSES = ("done", "failed", "paused", "unfinished", "running", "stopped", "limit", "ready", "damaged")
_OTHER_WORDS = {"waiting": "paused", "interrupted": "paused", "error": "failed"}
"""For a status, as Agent Server and the overview say it."""
NEWEST_FIRST = "head DESC"
_ORDERS = {
    "newest": NEWEST_FIRST,
    "oldest": "head",
    "cost": "dollars DESC, head DESC",
    "tokens": "tokens DESC, head DESC",
    "length": "steps DESC, head DESC",
    "steps": "steps DESC, head DESC",
}
_TABLES = {
    "node": "nodes",
    "edge": "edges",
    "tool": "tools",
    "failed-tool": "tools",
    "loop": "loops",
    "waits": "waits",
    "cause": "errors",
}
_AMONG = "IN (SELECT value FROM json_each(?))"

Question = Condition | ErrorText
"""What only reading a thread again can answer."""


class Clause(NamedTuple):
    sql: str
    parameters: tuple[Any, ...] = ()


def joined(word: str, clauses: Iterable[Clause]) -> Clause:
    each = [*clauses]
    sql = f" {word} ".join(f"({clause.sql})" for clause in each) or ("1" if word == "AND" else "0")
    return Clause(sql, tuple(value for clause in each for value in clause.parameters))


def among(column: str, values: Iterable[object]) -> Clause:
    return Clause(f"{column} {_AMONG}", (json.dumps([*values]),))


def _having(table: str, *clauses: Clause) -> Clause:
    sql, parameters = joined("AND", clauses)
    return Clause(f"key IN (SELECT thread FROM {table} WHERE {sql})", parameters)


def _judged(question: Question, *, holds: bool) -> Clause:
    return _having("verdicts", Clause("condition = ? AND holds = ?", (digest(question.text), holds)))


def _refusal(term: Term, value: str, remedy: str) -> ForkpointError:
    return ForkpointError(f"The filter `{term.name}` does not take `{value[:80]}`. {remedy}")


def order_of(term: Term) -> str:
    if (value := normal(",".join(term.values))) not in _ORDERS or term.is_negated:
        raise _refusal(term, "-" * term.is_negated + value, choices(value, _ORDERS))
    return _ORDERS[value]


def _status(term: Term) -> Clause:
    wanted = [_OTHER_WORDS.get(value, value) for value in map(normal, term.values)]
    if unknown := [value for value in wanted if value not in STATUSES]:
        raise _refusal(term, unknown[0], choices(unknown[0], STATUSES))
    return among("status", wanted)


def _time(term: Term) -> Clause:
    if (seconds := moment(typed := ",".join(term.values))) is None:
        raise _refusal(term, typed, "Write a time like 30m, 12h, 1d, 2w, 2027-01-31 or 2027-01-31T14:00.")
    return Clause("updated >= ?" if term.name == "since" else "updated < ?", (seconds,))


def _edge_names(name: str) -> set[str]:
    """Its own, and the one that the diagram gives it, where middleware is folded and `__end__` is `end`."""

    def drawn(found: re.Match[str]) -> str:
        node = hook.wrapped if (hook := hook_of(found[0])) else found[0]
        return node.strip("_") if node in (START, END) else node

    return {normal(each).replace(" ", "") for each in (name, re.sub(r"[^:>]+", drawn, name))}


def _named(tables: Tables, table: str, wanted: Iterable[str]) -> Clause:
    if table == "edges":
        # The arrow may also be `->` or `→`.
        meant = {normal(name).replace(" ", "").replace("->", ">").replace("→", ">") for name in wanted}
        return among("name", (name for name in tables.names(table) if meant & _edge_names(name)))
    meant = {*map(normal, wanted)}
    return among("name", (name for name in tables.names(table) if normal(name) in meant))


def known_names(tables: Tables, term: Term) -> list[str]:
    """The tools or nodes that the index has met, for a filter that takes one."""
    return tables.names(_TABLES[term.name]) if term.name in _TABLES.keys() - {"edge", "cause"} else []


def _asked(tables: Tables, term: Term) -> Clause:
    def unless_any(clause: Clause) -> Clause:
        return Clause("1") if term.has_wildcard else clause

    if term.name == "status":
        return _status(term)
    if term.name in ("since", "until"):
        return _time(term)
    if term.name == "error":
        texts = (Clause("instr(folded, ?)", (normal(value),)) for value in term.values)
        held = _having("errors", unless_any(joined("OR", texts)))
        return joined("OR", [held, _judged(ErrorText(term.values), holds=True)])
    if term.name.startswith(METADATA):
        values = among("folded", map(normal, term.values))
        return _having("metadata", _named(tables, "metadata", [term.key]), unless_any(values))
    table = _TABLES[term.name]
    has_failed = Clause("failures" if term.name == "failed-tool" else "1")
    return _having(table, unless_any(_named(tables, table, term.values)), has_failed)


def clause_of(tables: Tables, term: Term) -> Clause:
    """For any filter but `sort`."""
    if term.name == "where":
        # Where a condition cannot be worked out, neither it nor its opposite holds.
        return _judged(Condition(term.values[0]), holds=not term.is_negated)
    sql, parameters = _asked(tables, term)
    return Clause(f"NOT ({sql})" if term.is_negated else sql, parameters)


def all_of(tables: Tables, terms: Iterable[Term], *, others: bool) -> Clause:
    """The open graph's threads that meet every term; with `others`, those of other graphs."""
    asked = (clause_of(tables, term) for term in terms if term.name != "sort")
    return joined("AND", [Clause("other = ?", (others,)), *asked])


def questions(tables: Tables, terms: Sequence[Term], *, others: bool) -> list[tuple[Question, Clause]]:
    """Each with the threads to ask it of, in the order in which they narrow one another."""
    conditions, errors = ([term for term in terms if term.name == name] for name in ("where", "error"))
    rest = [term for term in terms if term.name not in ("where", "error")]
    found: list[tuple[Question, Clause]] = []
    for term in errors:
        unmatched = all_of(tables, [*rest, term._replace(is_negated=True)], others=others)
        found.append(
            (ErrorText(term.values), joined("AND", [_having("errors", Clause("abridged")), unmatched]))
        )
    scope = all_of(tables, [*rest, *errors], others=others)
    return found + [(Condition(term.values[0]), scope) for term in conditions]


def unjudged(question: Question, scope: Clause) -> Clause:
    sql = f"({scope.sql}) AND NOT EXISTS (SELECT 1 FROM verdicts WHERE condition = ? AND thread = key)"
    return Clause(sql, (*scope.parameters, digest(question.text)))


def count(tables: Tables, clause: Clause) -> int:
    return int(tables.rows(f"SELECT count(*) FROM threads WHERE {clause.sql}", *clause.parameters)[0][0])


def any_meets(tables: Tables, clause: Clause) -> bool:
    return bool(tables.rows(f"SELECT 1 FROM threads WHERE {clause.sql} LIMIT 1", *clause.parameters))
