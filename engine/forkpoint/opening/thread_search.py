"""Which threads mention a text. Asked again, it reads only the threads that have changed since.

The source sifts the threads, many to a query. The writes that pass settle most of them, and only the rest
are opened.
"""

import itertools
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from forkpoint.history import search
from forkpoint.history.needles import Needle
from forkpoint.opening import listing
from forkpoint.opening.listing import Head
from forkpoint.opening.opened import Opened
from forkpoint.opening.thread_metadata import users_values
from forkpoint.sources.pace import Pace
from forkpoint.sources.recent import Recent
from forkpoint.sources.sieve import METADATA, Clue

T = TypeVar("T")

_FEWEST, _MOST, _QUERY_SECONDS = 32, 4096, 0.2
_SEARCHES_KEPT = 4


class _Search:
    def __init__(self, needle: Needle) -> None:
        self._needle, self._lock = needle, threading.Lock()
        self._sifted: dict[str, bool | list[Clue]] = {}
        """What the source holds of each thread: the verdict, or the clues until it is needed."""
        self._read: dict[str, tuple[Hashable, bool]] = {}
        self._version: Hashable = None
        self._mark: str | None = None
        self._pace = Pace()

    def _forget_changed(self, opened: Opened) -> None:
        source = opened.source
        with self._lock:
            if source is None or (version := source.version()) == self._version:
                return
            if self._pace.is_due:
                with self._pace:
                    changed, self._mark = source.changes(self._mark)
                self._version = version
            else:
                changed = frozenset(thread for thread, _ in itertools.islice(source.heads(), _FEWEST))
            kept = () if changed is None else self._sifted.copy().items()
            self._sifted = {thread: known for thread, known in kept if thread not in (changed or ())}

    def among(self, opened: Opened, items: Iterable[T], thread_of: Callable[[T], str]) -> Iterator[T]:
        self._forget_changed(opened)
        sifted, ours, rest, count = self._sifted, {*opened.workspace.threads()}, iter(items), _FEWEST
        while chunk := [*itertools.islice(rest, count)]:
            threads, began = [*map(thread_of, chunk)], time.monotonic()
            sifted |= self._sift(opened, [thread for thread in threads if thread not in sifted])
            # Short queries leave the server, and this connection, free for others.
            is_quick = time.monotonic() - began < _QUERY_SECONDS / 2
            count = min(count * 2, _MOST) if is_quick else max(count // 2, _FEWEST)
            for item, thread in zip(chunk, threads, strict=True):
                if self._needle.is_in(thread):
                    yield item
                    continue
                known = None if thread in ours else sifted.get(thread)
                if isinstance(known, list):
                    verdict = self._settled(opened, known)
                    known = sifted[thread] = self._is_in(opened, thread) if verdict is None else verdict
                if self._is_in(opened, thread) if known is None else known:
                    yield item

    def _is_a_label(self, metadatas: Iterable[Mapping[str, Any]]) -> bool:
        return any(self._needle.equals(text) for _, text in users_values(metadatas))

    def _settled(self, opened: Opened, clues: Sequence[Clue]) -> bool | None:
        labels = [clue.metadata or {} for clue in clues if clue.channel == METADATA]
        writes = [clue for clue in clues if clue.channel != METADATA]
        return self._is_a_label(labels) or search.settled_by(writes, self._needle, opened.workspace.codec)

    def _sift(self, opened: Opened, threads: Sequence[str]) -> dict[str, bool | list[Clue]]:
        clues = opened.source.clues(threads, self._needle.sieve) if opened.source and threads else None
        if clues is None:
            return {}
        by_thread: dict[str, list[Clue]] = {}
        for clue in clues:
            by_thread.setdefault(clue.thread, []).append(clue)
        return {thread: by_thread.get(thread, False) for thread in threads}

    def _is_in(self, opened: Opened, thread: str) -> bool:
        stamp = opened.source and opened.source.stamp(thread), opened.workspace.stamp(thread)
        known = self._read.get(thread)
        if known is None or known[0] != stamp:
            history = opened.unshared_history(thread)
            ledger = history.ledger
            ledger.read_metadata(steps := ledger.ordered())
            is_in = self._is_a_label(map(ledger.metadata, steps)) or search.mentions(history, self._needle)
            known = self._read[thread] = stamp, is_in
        return known[1]


_searches: WeakKeyDictionary[Opened, Recent[Hashable, _Search]] = WeakKeyDictionary()


def _among(opened: Opened, text: str, items: Iterable[T], thread_of: Callable[[T], str]) -> Iterator[T]:
    needle = Needle(text)
    if not needle.text:
        return iter(items)
    recent, key = _searches.setdefault(opened, Recent(_SEARCHES_KEPT)), (needle.text, opened.generation)
    return (recent.get(key) or recent.keep(key, _Search(needle))).among(opened, items, thread_of)


def matching(opened: Opened, text: str, threads: Iterable[str]) -> Iterator[str]:
    """Those with the text in their id or content, or as a value of their metadata, in the same order."""
    return _among(opened, text, threads, str)


def among(opened: Opened, text: str, heads: Iterable[Head]) -> Iterator[Head]:
    return _among(opened, text, heads, attrgetter("thread"))


def heads(opened: Opened, text: str) -> Iterator[Head]:
    """Of all threads, newest first."""
    return among(opened, text, listing.heads(opened))
