"""The threads that match a search. The index narrows them, and only those that are left are read for text."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.graphs.likeness import tool_names
from forkpoint.history import condition_search, state
from forkpoint.history.conditions import Condition
from forkpoint.history.lines import counted
from forkpoint.index import clauses, filling
from forkpoint.index.clauses import Clause, joined, unjudged
from forkpoint.index.enough import is_enough
from forkpoint.index.filters import Search, digest, normal
from forkpoint.index.meaning import meaning_of, slips
from forkpoint.opening import listing, thread_search
from forkpoint.opening.opened import Opened

_LOG = logging.getLogger("forkpoint")
_MOST_ROWS = 10**18
_CHUNKS = 256, 2048


class Selection:
    """With `wait` it is drawn from every thread. Without, `coverage` says from how many."""

    def __init__(
        self,
        opened: Opened,
        search: str,
        *,
        wait: bool = True,
        others: bool = False,
        progress: Callable[[int, int], None] | None = None,
        is_enough: Callable[[], bool] = lambda: False,
    ) -> None:
        """`is_enough` ends the wait early."""
        self._opened, self._index, self._others = opened, filling.index_of(opened), others
        self.tables = self._index.tables
        if wait:
            self._index.fill(progress, is_enough)
        else:
            self._index.nudge(filling.PATIENCE_SECONDS)
        # Taken first, so that it never claims more than the answer was drawn from.
        self.coverage = self._index.coverage()
        self._meaning = meaning = meaning_of(Search(search), self.tables)
        self.terms, self.text = meaning.terms, meaning.text_with_prose
        orders = [clauses.order_of(term) for term in self.terms if term.name == "sort"]
        self._order = orders[0] if orders else clauses.NEWEST_FIRST
        sure = [term for term in self.terms if term not in meaning.prose]
        self._readings = [(clauses.all_of(self.tables, self.terms, others=others), meaning.text)]
        """A thread matches if it meets the clause and has the text of one of these."""
        if meaning.prose:
            self._readings.append((clauses.all_of(self.tables, sure, others=others), meaning.text_with_prose))
        self._settled: Clause | None = None
        self._judge(wait)
        for doubt in meaning.doubts:
            is_sure = wait or self.coverage.is_whole or not doubt.may_be_a_key
            if is_sure and not any(thread_search.heads(opened, doubt.text)):
                raise ForkpointError(doubt.complaint)
        if self.coverage.is_whole:
            for slip in slips(self.tables, sure, _defined_names(opened)):
                raise ForkpointError(slip)

    def _judge(self, wait: bool) -> None:
        questions = clauses.questions(self.tables, self.terms, others=self._others)
        if questions:
            self._index.judge(questions, waits=wait)
        if left := max((clauses.count(self.tables, unjudged(*each)) for each in questions), default=0):
            self.coverage = dataclasses.replace(self.coverage, read=max(self.coverage.read - left, 0))
        asked = [term for term in self.terms if term.name == "where"]
        conditions = [(each, scope) for each, scope in questions if isinstance(each, Condition)]
        for term, (condition, scope) in zip(asked, conditions, strict=True):
            if (wait or self.coverage.is_whole) and term not in self._meaning.prose:
                self._refuse_a_mistake(condition, scope)

    def _refuse_a_mistake(self, condition: Condition, scope: Clause) -> None:
        """A condition that has a value in no thread most likely has a slip, which the newest explains."""
        sql = "SELECT 1 FROM verdicts WHERE condition = ? AND holds NOT NULL LIMIT 1"
        if self.tables.rows(sql, digest(condition.text)):
            return
        for thread, _ in itertools.islice(self._listed(scope), 1):
            history = self._opened.unshared_history(thread)
            try:
                if head := self._opened.head(history):
                    condition.value(state.keyed(history.at(head), history.codec.shared))
            except DamagedError as error:
                raise condition.refusal(f"the newest states cannot be read. {error}") from error
            condition_search.judged(history, condition, has_result=False)

    def _listed(self, clause: Clause, offset: int = 0, limit: int | None = None) -> list[tuple[str, str]]:
        sql = f"SELECT id, head FROM threads WHERE {clause.sql} ORDER BY {self._order} LIMIT ? OFFSET ?"
        return self.tables.rows(sql, *clause.parameters, -1 if limit is None else limit, offset)

    def _with_text(self, clause: Clause, text: str) -> Iterator[tuple[str, str]]:
        """Those that meet the clause, and have the text in them or as their status."""
        so_called = {*self._listed(joined("AND", [Clause("status = ?", (normal(text),)), clause]))}
        rest, size = iter(self._listed(clause)), _CHUNKS[0]
        while chunk := [*itertools.islice(rest, size)]:
            unsure = (head[0] for head in chunk if head not in so_called)
            found = {*thread_search.matching(self._opened, text, unsure)}
            yield from (head for head in chunk if head in so_called or head[0] in found)
            size = min(size * 2, _CHUNKS[1])

    def _matching(self) -> Clause:
        def settled(clause: Clause, text: str) -> Clause:
            if not text:
                return clause
            found = (thread for thread, _ in self._with_text(clause, text))
            return clauses.among("id", found)

        self._settled = self._settled or joined("OR", itertools.starmap(settled, self._readings))
        return self._settled

    @property
    def is_counted_quickly(self) -> bool:
        return self._settled is not None or not self.text

    def heads(self, offset: int = 0, limit: int | None = None) -> list[tuple[str, str]]:
        """Each thread's id and its newest checkpoint's. No more are read for text than `limit` needs."""
        if self.is_counted_quickly or self._meaning.prose:
            return self._listed(self._matching(), offset, limit)
        clause, text = self._readings[0]
        return _part(self._with_text(clause, text), offset, limit)

    def count(self) -> int:
        return clauses.count(self.tables, self._matching())

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        """Runs a query in which `matching` is the matching rows of `threads`."""
        clause = self._matching()
        matching = f"WITH matching AS (SELECT * FROM threads WHERE {clause.sql}) "
        return self.tables.rows(matching + sql, *clause.parameters, *parameters)


def _defined_names(opened: Opened) -> Iterator[str]:
    """The nodes and tools of the graph and of those inside it."""
    for _, graph in opened.loaded.program.graphs if opened.loaded.program else ():
        yield from (*graph.nodes, *tool_names(graph))


def needs_index(search: str) -> bool:
    """Plain text does not, unless it names a status."""
    parsed = Search(search)
    return (
        bool(parsed.candidates() or parsed.misspelt()) or normal(parsed.text_without(())) in clauses.STATUSES
    )


def _without_index(opened: Opened, search: str, *, others: bool) -> Iterator[tuple[str, str]]:
    text = Search(search).text_without(())
    return listing.of_graph(opened, thread_search.heads(opened, text), others=others)


def _part(heads: Iterable[tuple[str, str]], offset: int, limit: int | None) -> list[tuple[str, str]]:
    return [*itertools.islice(heads, offset, None if limit is None else offset + limit)]


def find(
    opened: Opened,
    search: str,
    *,
    offset: int = 0,
    limit: int | None = None,
    others: bool = False,
    progress: Callable[[int, int], None] | None = None,
    warn: Callable[[str], None] = _LOG.warning,
) -> list[tuple[str, str]]:
    """The whole answer: each thread's id and its newest checkpoint's. `warn` is told what it may lack."""
    for name, number in (("offset", offset), ("limit", limit or 0)):
        if not 0 <= number <= _MOST_ROWS:
            raise ForkpointError(f"`{name}` must lie between 0 and {_MOST_ROWS:,}.")
    if not needs_index(search):
        return _part(_without_index(opened, search, others=others), offset, limit)
    wanted = None if limit is None else offset + limit
    suffices = functools.partial(
        is_enough, filling.index_of(opened).tables, Search(search), wanted, others=others
    )
    selection = Selection(opened, search, others=others, progress=progress, is_enough=suffices)
    if damaged := selection.coverage.damaged:
        warn(
            f"{counted(damaged, 'thread')} could not be read in full, so a filter may miss them. "
            "If the source is encrypted, give its key."
        )
    return selection.heads(offset, limit)


def quick_count(opened: Opened, search: str) -> int | None:
    """How many threads match, if an index that is open and whole can tell without reading them."""
    if opened.index is None:
        return None
    selection = Selection(opened, search, wait=False)
    return selection.count() if selection.coverage.is_whole and selection.is_counted_quickly else None
