"""A base for sources that can only hand out whole threads: any saver, or an Agent Server."""

import itertools
from abc import abstractmethod
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

from forkpoint.sources.recent import Recent
from forkpoint.sources.rows import Decode, Keys, Load, Stored, Write
from forkpoint.sources.source import Source

THREADS_IN_MEMORY = 64


class WholeThreadSource(Source):
    def __init__(self) -> None:
        self._threads: Recent[str, tuple[Hashable, dict[str, dict[str, Stored]]]] = Recent(THREADS_IN_MEMORY)
        self._stamps: Recent[str, Hashable] = Recent(THREADS_IN_MEMORY * 16)
        self._ticks = itertools.count()

    @abstractmethod
    def look(self, thread: str) -> Hashable:
        """Asks the store for the thread's stamp."""

    @abstractmethod
    def fetch(self, thread: str) -> list[Stored]:
        """Every checkpoint of the thread."""

    def version(self) -> Hashable:
        # These stores cannot tell whether anything changed, so each look asks for the thread's stamp.
        return next(self._ticks)

    def stamp(self, thread: str) -> Hashable:
        return self._stamps.keep(thread, self.look(thread))

    def _thread(self, thread: str, *, check: bool = False) -> dict[str, dict[str, Stored]]:
        """With `check`, at least as new as the last stamp that was given out."""
        cached = self._threads.get(thread)
        if cached is None or check:
            stamp = self._stamps.get(thread) or self.stamp(thread)
            if cached is None or cached[0] != stamp:
                rows: dict[str, dict[str, Stored]] = {}
                for row in sorted(self.fetch(thread), key=lambda row: row.id):
                    rows.setdefault(row.ns, {})[row.id] = row
                cached = self._threads.keep(thread, (stamp, rows))
        return cached[1]

    def as_of_now(self, thread: str) -> Source:
        return _Fixed(thread, self._thread(thread))

    def namespaces(self, thread: str) -> list[str]:
        return [*self._thread(thread, check=True)]

    def links(self, thread: str, ns: str) -> list[tuple[str, str | None]]:
        return [(row.id, row.parent_id) for row in self._thread(thread, check=True).get(ns, {}).values()]

    def metadata(self, thread: str, ns: str, ids: Collection[str]) -> dict[str, dict[str, Any]]:
        rows = self._thread(thread).get(ns, {})
        return {found: dict(rows[found].metadata) for found in ids if found in rows}

    def writes(self, thread: str, ns: str, ids: Collection[str] | None = None) -> list[Write]:
        rows = self._thread(thread).get(ns, {})
        return [write for key in (rows if ids is None else ids) if key in rows for write in rows[key].writes]

    def checkpoints(self, thread: str, ns: str, ids: Sequence[str], keys: Keys) -> Iterator[Decode]:
        return (partial(self._checkpoint, thread, ns, key) for key in ids)

    def _checkpoint(self, thread: str, ns: str, checkpoint_id: str, load: Load) -> Any:
        row = self._thread(thread).get(ns, {}).get(checkpoint_id)
        return load(row.state) if row and row.state else None


class _Fixed(WholeThreadSource):
    def __init__(self, thread: str, rows: dict[str, dict[str, Stored]]) -> None:
        super().__init__()
        self._threads.keep(thread, (None, rows))

    def look(self, thread: str) -> Hashable:
        return None

    def fetch(self, thread: str) -> list[Stored]:
        return []

    def heads(self) -> Iterator[tuple[str, str]]:
        return iter(())

    def close(self) -> None:
        pass
