"""Many threads' links, metadata and writes, read in two queries and then served from memory."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from forkpoint.sources import langgraph_js
from forkpoint.sources.rows import Decode, Keys, Write
from forkpoint.sources.source import Source


@dataclass
class Namespace:
    links: list[tuple[str, str | None]] = field(default_factory=list)
    metadata: dict[str, dict[str, Any]] = field(default_factory=dict)
    writes: list[Write] = field(default_factory=list)


class Batch(Source):
    """Has only the threads that were read, as they were then. States still come from the source."""

    def __init__(self, source: Source, checkpoints: Iterable[Any], writes: Iterable[Any]) -> None:
        """Each row has a thread and a namespace, then an id, its parent and metadata, or else a write."""
        self._source, self.identity, self.label = source, source.identity, source.label
        self.rows: dict[str, dict[str, Namespace]] = {}
        for thread, ns, key, parent_id, metadata in sorted(checkpoints, key=lambda row: row[2]):
            namespaces = self.rows.setdefault(str(thread), {})
            own = namespaces.get(ns) or namespaces.setdefault(ns, Namespace())
            own.links.append((key, parent_id))
            own.metadata[key] = metadata
        for thread, ns, key, task_id, path, idx, channel, kind, data in writes:
            write = Write(key, task_id, path, idx, channel, (kind or "", data or b""))
            self._namespace(str(thread), ns).writes.append(write)

    def _namespace(self, thread: str, ns: str) -> Namespace:
        return self.rows.get(thread, {}).get(ns) or Namespace()

    @property
    def location(self) -> str:
        return self._source.location

    def version(self) -> Hashable:
        return 0

    def stamp(self, thread: str) -> Hashable:
        return 0

    def heads(self) -> Iterator[tuple[str, str]]:
        heads = [(thread, own[""].links[-1][0]) for thread, own in self.rows.items() if "" in own]
        return iter(sorted(heads, key=lambda head: head[1], reverse=True))

    def namespaces(self, thread: str) -> list[str]:
        return [*self.rows.get(thread, ())]

    def links(self, thread: str, ns: str) -> list[tuple[str, str | None]]:
        return [*self._namespace(thread, ns).links]

    def metadata(self, thread: str, ns: str, ids: Collection[str]) -> dict[str, dict[str, Any]]:
        known = self._namespace(thread, ns).metadata
        return {key: known[key] for key in ids if key in known}

    def writes(self, thread: str, ns: str, ids: Collection[str] | None = None) -> list[Write]:
        writes = self._namespace(thread, ns).writes
        found = [write for write in writes if ids is None or write.checkpoint_id in ids]
        return langgraph_js.translated_writes(self, thread, ns, found)

    def checkpoints(self, thread: str, ns: str, ids: Sequence[str], keys: Keys) -> Iterator[Decode]:
        return self._source.checkpoints(thread, ns, ids, keys)

    def close(self) -> None:
        """The source stays open."""
