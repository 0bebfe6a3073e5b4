"""The checkpoints of one namespace and how they hang together."""

import heapq
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from forkpoint.sources.rows import FORKS, Origin
from forkpoint.sources.source import Reader


class Entry(NamedTuple):
    """Where one checkpoint is, and how it hangs in the tree."""

    ns: str
    id: str
    parent_id: str | None
    reader: Reader
    origin: Origin | None = None
    hidden: bool = False
    ours: bool = False
    """Made in the workspace, as opposed to read or kept from the source."""

    @property
    def is_fork(self) -> bool:
        return self.origin is not None and self.origin.action in FORKS


class Tree(NamedTuple):
    """Never changed, so that threads can share one and a later one can build on it."""

    entries: dict[str, Entry]
    children: dict[str | None, list[Entry]]
    """By parent, oldest first."""

    def with_entries(self, added: Iterable[Entry]) -> "Tree":
        """Each takes the place of an entry with its id."""
        new = {entry.id: entry for entry in added}
        if not new:
            return self
        families: dict[str | None, list[Entry]] = {}
        for key in sorted(new):
            families.setdefault(new[key].parent_id, []).append(new[key])
        replaced = {self.entries[key].parent_id for key in new if key in self.entries}
        for parent in (families.keys() & self.children.keys()) | replaced:
            stay = [child for child in self.children[parent] if child.id not in new]
            families[parent] = sorted([*stay, *families.get(parent, ())], key=lambda child: child.id)
        return Tree(self.entries | new, self.children | families)

    def in_order(self) -> list[Entry]:
        """Oldest first. An id tells the time on its writer's clock, so it decides only what is left open:
        a child follows its parent, and the workspace's checkpoints follow each other as they were stored.
        """
        ours = [entry.id for entry in self.entries.values() if entry.ours]
        if ours == sorted(ours) and all(key > (e.parent_id or "") for key, e in self.entries.items()):
            return [self.entries[key] for key in sorted(self.entries)]
        ranks = {key: (key, 0) for key in self.entries}
        ranks |= {
            key: (time, n) for n, (key, time) in enumerate(zip(ours, accumulate(ours, max), strict=True))
        }
        ready = sorted(
            (ranks[key], key) for key, e in self.entries.items() if e.parent_id not in self.entries
        )
        found: dict[str, Entry] = {}
        while ready:
            _, key = heapq.heappop(ready)
            found[key] = self.entries[key]
            for child in self.children.get(key, ()):
                heapq.heappush(ready, (ranks[child.id], child.id))
        # A damaged file may hold a circle, which no root leads to.
        return [*(found | self.entries).values()]


EMPTY = Tree({}, {})
