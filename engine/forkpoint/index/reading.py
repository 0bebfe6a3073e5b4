"""Reads many threads for the index, in few queries."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import state
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import History
from forkpoint.history.tree import Entry
from forkpoint.index.clauses import Question
from forkpoint.index.facts import Facts, facts_of
from forkpoint.index.filters import ErrorText
from forkpoint.opening import listing
from forkpoint.opening.opened import Opened
from forkpoint.opening.overview import overview_of
from forkpoint.workspace.database import Database
from forkpoint.workspace.workspace import Workspace


class Row(NamedTuple):
    key: int
    thread: str
    head: str
    is_in_source: bool
    due: int


COLUMNS = "key, id, head, listed NOT NULL, due"
"""Those of a `Row`."""


class Reading:
    """Lives for one batch of threads."""

    def __init__(self, opened: Opened, empty: Database, rows: Sequence[Row]) -> None:
        """`empty` stands in for the workspace, since only the app's steps count in the app's threads."""
        self._opened, source = opened, opened.source
        theirs = [row.thread for row in rows if row.is_in_source and row.due >= 0]
        self._batch = source.batch(theirs) if source and theirs else source
        listing.read_ahead(opened, {row.thread: row.head for row in rows if row.is_in_source})
        self._nothing = Workspace(empty, "", "", opened.workspace.codec)

    def is_other(self, row: Row) -> bool:
        source = self._opened.source if row.due < 0 else self._batch
        reader = source if source and row.is_in_source else self._opened.workspace
        try:
            return bool(self._opened.other_graph_at(row.thread, reader, row.head))
        except ForkpointError:
            self._insist_on_source()
            return False

    def _insist_on_source(self) -> None:
        """One thread's fault must not stop the rest, but a source that is down is no thread's fault."""
        if source := self._opened.source:
            next(source.heads(), None)

    def newest(self, row: Row) -> tuple[History, Entry | None]:
        opened = self._opened
        if not row.is_in_source:
            history = opened.unshared_history(row.thread)
            return history, opened.head(history)
        program = None if opened.loaded.factory or self.is_other(row) else opened.loaded.program
        history = History(Ledger(row.thread, self._batch, self._nothing), program)
        history.refresh()
        return history, next(reversed(history.ledger.ordered()), None)

    def facts(self, row: Row) -> Facts:
        try:
            history, head = self.newest(row)
            facts = facts_of(history, head) if head else Facts("running")
        except ForkpointError:
            self._insist_on_source()
            facts = Facts(is_damaged=True)
        except Exception:
            # The app's own reducers and classes run here. The coverage counts such threads.
            logging.getLogger("forkpoint").debug("Thread %r was not indexed.", row.thread, exc_info=True)
            facts = Facts(overview_of(self._opened, row.thread).status, is_damaged=True)
        if self._batch and row.is_in_source and (glance := self._batch.glance(row.thread)):
            facts.status = glance[0]
        return facts

    def verdict(self, row: Row, question: Question) -> bool | None:
        """None if the newest state cannot be read, or lacks what a condition asks about."""
        if isinstance(question, ErrorText):
            return any(question.is_in(error.text) for error in self.facts(row).errors)
        try:
            history, head = self.newest(row)
            values = state.keyed(history.at(head), history.codec.shared) if head else {}
        except ForkpointError:
            self._insist_on_source()
            return None
        return question.holds(values) or (None if question.value(values) is NOTHING else False)
