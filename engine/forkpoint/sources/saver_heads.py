"""Follows which threads a third-party saver has, though all that it offers is `list`.

One whole read shows whether the saver lists newest first. If it does, what is new lies at the list's start.
If not, the newest threads are asked one by one. Either way a rare whole read finds what that cannot:
deleted threads, steps from a clock that is behind, and new threads that are listed last.
"""

import heapq
import itertools
import threading
import uuid
from collections.abc import Callable, Iterable
from typing import NamedTuple

from forkpoint.sources.pace import Pace
from forkpoint.sources.rows import Changes

_FIRST_LOOK, _WATCHED = 2, 3
_ORDERED_SECONDS, _UNORDERED_SECONDS = 60, 5


class Listed(NamedTuple):
    id: str
    thread: str
    ns: str
    writes: int
    """A digest of the tasks and channels that have written on the checkpoint."""


class SaverHeads:
    def __init__(
        self, listed: Callable[[str | None, int | None], Iterable[Listed]], size: Callable[[], object]
    ) -> None:
        """`listed` takes a thread, or None for all, and a limit. A new `size` calls for a whole read."""
        self._size, self._last_size = size, size()
        self._listed, self._lock = listed, threading.Lock()
        self._heads: dict[str, Listed] = {}
        self._first: list[Listed] = []
        self._is_ordered = False
        self._whole_read = Pace()
        self._era, self._revision = uuid.uuid4().hex, 0
        self._changed_at: dict[str, int] = {}

    def heads(self) -> list[tuple[str, str]]:
        with self._lock:
            self._look(may_lag=False)
            return [(row.thread, row.id) for row in sorted(self._heads.values(), reverse=True)]

    def changes(self, mark: str | None) -> Changes:
        era, _, since = (mark or "").partition(" ")
        with self._lock:
            self._look(may_lag=True)
            now = f"{self._era} {self._revision}"
            if era != self._era or not since.isdecimal():
                return Changes(None, now)
            return Changes(frozenset(t for t, at in self._changed_at.items() if at > int(since)), now)

    def _look(self, *, may_lag: bool) -> None:
        if self._whole_read.is_due or not (self._is_ordered or may_lag):
            self._read_whole()
        elif self._is_ordered:
            self._read_start()
        elif self._size() != self._last_size or [*self._listed(None, 1)] != self._first:
            self._read_whole()
        else:
            self._ask_newest()

    def _read_whole(self) -> None:
        pace = Pace(rests=100, least_seconds=_ORDERED_SECONDS, is_once=True)
        sooner = Pace(least_seconds=_UNORDERED_SECONDS, is_once=True)
        self._last_size = self._size()
        with pace, sooner:
            rows = [*self._listed(None, None)]
        threads = {row.thread for row in rows}
        # Within one thread nearly every saver lists newest first, so one thread proves nothing.
        self._is_ordered = len(threads) > 1 and all(a.id >= b.id for a, b in itertools.pairwise(rows))
        self._whole_read, self._first = pace if self._is_ordered else sooner, rows[:1]
        heads = {row.thread: row for row in sorted(rows) if not row.ns}
        for thread in self._heads.keys() | heads.keys():
            if self._heads.get(thread) != heads.get(thread):
                self._note(thread)
        self._heads = heads

    def _read_start(self) -> None:
        known, limit = self._first[0].id, _FIRST_LOOK
        while len(rows := [*self._listed(None, limit)]) == limit and rows[-1].id > known:
            limit *= 8
        if all(row.id != known for row in rows):
            # It was deleted, or the order is not what it seemed.
            return self._read_whole()
        self._first = rows[:1]
        self._take(rows)
        self._ask_newest()

    def _ask_newest(self) -> None:
        """A task can fail or ask without adding a checkpoint."""
        for head in heapq.nlargest(_WATCHED, self._heads.values()):
            self._take(self._listed(head.thread, 1))

    def _take(self, rows: Iterable[Listed]) -> None:
        for row in rows:
            head = self._heads.get(row.thread)
            if not row.ns and row != head and (head is None or row.id >= head.id):
                self._heads[row.thread] = row
                self._note(row.thread)

    def _note(self, thread: str) -> None:
        self._revision += 1
        self._changed_at[thread] = self._revision
