"""Fills the index, newest thread first: at once for a caller who waits, or else gently in the background.

All work is done in short turns under one lock, and each turn is committed, so it can stop anywhere.
"""

import itertools
import threading
import time
from collections.abc import Callable, Hashable
from pathlib import Path

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from forkpoint.errors import ForkpointError
from forkpoint.graphs.likeness import tool_names
from forkpoint.index import following
from forkpoint.index.clauses import Clause, Question, any_meets, unjudged
from forkpoint.index.filters import digest
from forkpoint.index.reading import COLUMNS, Reading, Row
from forkpoint.index.storing import store
from forkpoint.index.tables import FORMAT, Tables
from forkpoint.opening.opened import Opened
from forkpoint.service.requests.threads import Coverage
from forkpoint.sources.pace import Pace
from forkpoint.values.secrets import scrub
from forkpoint.workspace import histories
from forkpoint.workspace.database import Database

_FEWEST, _MOST, _TURN_SECONDS = 4, 256, 0.25
_RESTS = 1
"""In the background it rests so many times as long as it worked."""
PATIENCE_SECONDS = 1.0
"""How long the page's requests wait for it."""
_UNPROMPTED_SECONDS = 60
"""How often it looks for what a poll cannot see, such as an old thread's deletion."""
_FIRST_PAGE = 32
_CONDITIONS_KEPT = 16
_OPENING = threading.Lock()


def _path(opened: Opened) -> Path | None:
    """None keeps it in memory: for a source that may be encrypted, or that ends with this process."""
    workspace, codec = opened.workspace, opened.workspace.codec
    is_fleeting = opened.source is None or histories.is_of_a_process(opened.database, workspace.source)
    if is_fleeting or codec.cipher or not isinstance(codec.serializer, JsonPlusSerializer | None):
        return None
    name = digest(repr((workspace.source, opened.graph_identity, opened.loaded.program is None)))
    return opened.folder / "index" / f"{name}-{FORMAT}.sqlite"


def index_of(opened: Opened) -> "Index":
    with _OPENING:
        opened.index = opened.index or Index(opened)
        return opened.index


class Index:
    def __init__(self, opened: Opened) -> None:
        self.opened, self.tables, self._empty = opened, Tables(_path(opened)), Database(None)
        self.turns = 0
        """Rises whenever a search may have a new answer."""
        self._turn, self._starting, self._closed = threading.RLock(), threading.Lock(), threading.Event()
        self._worker: threading.Thread | None = None
        self._is_wanted = self._is_listed = self._is_behind = False
        self._sign: object = None
        self._unprompted = Pace(least_seconds=_UNPROMPTED_SECONDS)
        self._questions: list[tuple[Question, Clause]] = []
        self._fault = ""
        self._opening = 0
        self._source_version: Hashable = None
        self._workspace_version: Hashable = None
        self._size, self._pace, self._hurry_until = _FEWEST, Pace(), 0.0

    def _begin(self) -> None:
        """Once for each file. Which threads are the graph's depends on the names in it."""
        tables, program = self.tables, self.opened.loaded.program
        names = (program.nodes, program.graph.channels, tool_names(program.graph)) if program else ()
        shape = digest(repr([sorted(each) for each in (*names, self.opened.owners.ownership.names)]))
        with tables.transaction():
            tables.rows("UPDATE threads SET due = 1 WHERE damaged AND due <= 0")
            if tables.note("graph") != shape:
                tables.rows("UPDATE threads SET due = -1 WHERE NOT due")
            tables.set_note("graph", shape)
        self._source_version = self._workspace_version = None
        self._opening, self._is_listed, self._pace = tables.openings, False, Pace()

    def _follow(self, *, may_lag: bool) -> None:
        opened, tables, source = self.opened, self.tables, self.opened.source
        tables.follow_file()
        changes = tables.changes()
        if tables.openings != self._opening:
            self._begin()
        self._is_behind = may_lag and not self._pace.is_due
        if source and not self._is_behind:
            if may_lag and tables.note("mark") is None:
                # The first results need not wait for the whole list.
                following.note_listed(tables, itertools.islice(source.heads(), _FIRST_PAGE))
                self._read_due()
            if (version := source.version()) != self._source_version:
                with self._pace:
                    following.follow_source(tables, opened, source)
                self._source_version, self._workspace_version = version, None
        if (version := opened.workspace.version()) != self._workspace_version:
            following.follow_workspace(tables, opened)
            self._workspace_version = version
        if not may_lag:
            # A run whose process has died leaves no trace of that.
            tables.rows("UPDATE threads SET due = 1 WHERE stamp NOT NULL AND status = 'running' AND NOT due")
        if tables.changes() != changes or not self._is_listed:
            self.turns += 1
        self._is_listed = True

    def _take(self, wanted: Clause, work: Callable[[Reading, list[Row]], None]) -> bool:
        """One turn's work on the newest of these threads. False if there are none."""
        sql = f"SELECT {COLUMNS} FROM threads WHERE {wanted.sql} ORDER BY head DESC LIMIT ?"
        with self._turn:
            if self._closed.is_set():
                raise ForkpointError("The graph was reloaded or closed during the search. Search again.")
            rows = [Row(*row) for row in self.tables.rows(sql, *wanted.parameters, self._size)]
            if rows:
                began = time.monotonic()
                work(Reading(self.opened, self._empty, rows), rows)
                fitting = int(len(rows) * _TURN_SECONDS / max(time.monotonic() - began, 1e-3))
                self._size, self.turns = max(1, min(fitting, self._size * 2, _MOST)), self.turns + 1
            return bool(rows)

    def _read_due(self) -> bool:
        def work(reading: Reading, rows: list[Row]) -> None:
            read = [(row, reading.facts(row), reading.is_other(row)) for row in rows if row.due > 0]
            owners = [(reading.is_other(row), row.key) for row in rows if row.due < 0]
            with self.tables.transaction():
                self.tables.many("UPDATE threads SET due = other != ? WHERE key = ? AND due < 0", owners)
                for row, facts, is_other in read:
                    store(self.tables, row.key, row.due, facts, is_other=is_other)

        return self._take(Clause("due"), work)

    def _judge(self, question: Question, scope: Clause) -> bool:
        def work(reading: Reading, rows: list[Row]) -> None:
            verdicts = [(name, reading.verdict(row, question), row.key, row.head) for row in rows]
            sql = "REPLACE INTO verdicts SELECT key, ?, ? FROM threads WHERE key = ? AND head = ?"
            with self.tables.transaction():
                self.tables.many(sql, verdicts)

        name = digest(question.text)
        return self._take(unjudged(question, scope), work)

    def _remember(self, question: Question) -> None:
        """Only the verdicts on the latest conditions are kept."""
        name, tables = digest(question.text), self.tables
        if name not in (kept := (tables.note("conditions") or "").split()):
            with tables.transaction():
                tables.many("DELETE FROM verdicts WHERE condition = ?", zip(kept[_CONDITIONS_KEPT:]))
                tables.set_note("conditions", " ".join([name, *kept[:_CONDITIONS_KEPT]]))

    def fill(
        self,
        progress: Callable[[int, int], None] | None = None,
        is_enough: Callable[[], bool] = lambda: False,
    ) -> None:
        """Returns when the index has every thread as it was at this call, or else enough of them."""
        with self._turn:
            self._follow(may_lag=False)
        while any_meets(self.tables, Clause("due")) and not is_enough():
            self._read_due()
            if progress:
                coverage = self.coverage()
                progress(coverage.read, coverage.threads or 0)
        self._fault = ""

    def judge(self, questions: list[tuple[Question, Clause]], *, waits: bool) -> None:
        """Ask each question of the threads that meet its clause."""
        for question, scope in questions:
            self._remember(question)
            while waits and self._judge(question, scope):
                pass
        if not waits:
            self._questions = questions
            self.nudge(PATIENCE_SECONDS)

    def nudge(self, patience: float = 0) -> None:
        """Have it catch up in the background. One who finds it idle waits so long for that."""
        with self._starting:
            self._is_wanted = True
            if self._worker or self._closed.is_set():
                return
            worker = self._worker = threading.Thread(target=self._work, name="forkpoint index", daemon=True)
            self._hurry_until = time.monotonic() + patience
            worker.start()
        worker.join(patience)

    def keep_up(self, sign: object) -> None:
        """For each poll. `sign` changes when the workspace or one of the newest threads does."""
        if sign != self._sign or self._unprompted.is_due or (self._is_behind and self._pace.is_due):
            with self._unprompted:
                self._sign = sign
                self.nudge()

    def _work_a_turn(self) -> bool:
        with self._turn:
            if self._is_wanted:
                self._is_wanted = False
                self._follow(may_lag=True)
            return any([self._read_due(), *(self._judge(*question) for question in self._questions)])

    def _work(self) -> None:
        while True:
            began, fault = time.monotonic(), ""
            try:
                has_more = self._work_a_turn()
            except Exception as error:
                # No one waits here, so it is told with the coverage. The next request tries again.
                has_more, fault, self._questions = False, scrub(str(error) or repr(error)), []
            if fault != self._fault:
                self._fault, self.turns = fault, self.turns + 1
            with self._starting:
                if self._closed.is_set() or fault or not (has_more or self._is_wanted):
                    self._worker = None
                    return
            if (now := time.monotonic()) > self._hurry_until:
                self._closed.wait((now - began) * _RESTS)

    def coverage(self) -> Coverage:
        [(threads, due, damaged, gaps)] = self.tables.rows(
            """SELECT (SELECT count(*) FROM threads), (SELECT count(*) FROM threads WHERE due),
            (SELECT count(*) FROM threads WHERE damaged), (SELECT count(*) FROM threads WHERE gaps)"""
        )
        return Coverage(threads - due, threads if self._is_listed else None, damaged, self._fault, gaps)

    def has_other_graphs(self) -> bool:
        return bool(self.tables.rows("SELECT 1 FROM threads WHERE other LIMIT 1"))

    def close(self) -> None:
        self._closed.set()
        if (worker := self._worker) and worker is not threading.current_thread():
            worker.join(5)
        self.tables.close()
        self._empty.close()
