"""One thread as a single tree, read through the source and the workspace."""

import copy
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from forkpoint.errors import DamagedError
from forkpoint.stores import layout, runs
from forkpoint.stores.codec import Codec, Inert
from forkpoint.stores.database import Database
from forkpoint.stores.records import FORKS, Blob, Load, Origin, RunRecord, Write
from forkpoint.stores.source import Reader, Source
from forkpoint.stores.workspace import Workspace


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


@dataclass
class _Known:
    """What has been read since the thread last changed."""

    entries: dict[str, dict[str, Entry]] = field(default_factory=dict)
    children: dict[str, dict[str, list[Entry]]] = field(default_factory=dict)
    namespaces: list[str] | None = None
    runs: list[RunRecord] | None = None


class Ledger:
    def __init__(self, thread: str, source: Source | None, workspace: Workspace) -> None:
        self.thread, self.source = thread, source
        self.layers = [workspace]
        """The workspace, then any throwaway layers over it."""
        self.codec: Codec = workspace.codec
        self.revision = 0
        self._below: Ledger | None = None
        self._versions: list[Hashable] = [None, None]
        self.stamps: tuple[Hashable, ...] = (None, None)
        self._known = _Known()
        self._links: dict[str, tuple[dict[str, Entry], bool]] = {}
        self._metadata: dict[str, dict[str, Any]] = {}
        self._origins: dict[str, Origin] = {}

    @property
    def workspace(self) -> Workspace:
        """Where new checkpoints go."""
        return self.layers[-1]

    def scratch(self) -> "Ledger":
        """The thread as it is now under an in-memory layer, which takes all writes and is then forgotten."""
        over = copy.copy(self)
        top = self.workspace
        over.layers = [*self.layers, Workspace(Database(None), top.source, top.graph, self.codec)]
        over._known, over._below = _Known(), self
        return over

    def detached(self) -> "Ledger":
        """A ledger that never waits for the event loop, as an async saver would make it."""
        return Ledger(self.thread, self.source and self.source.as_of_now(self.thread), self.workspace)

    def refresh(self) -> int:
        """Notice what has been written since the last call. Gives a number that rises if anything was."""
        readers = [None if self._below else self.source, self.workspace]
        versions = [reader and reader.version() for reader in readers]
        stamps = tuple(
            stamp if version == known or reader is None else reader.stamp(self.thread)
            for reader, version, known, stamp in zip(
                readers, versions, self._versions, self.stamps, strict=True
            )
        )
        if stamps != self.stamps:
            if stamps[0] != self.stamps[0]:
                self._links = {}
            self._known, self.stamps = _Known(), stamps
            self.revision += 1
        self._versions = versions
        return self.revision

    def entries(self, ns: str = "") -> dict[str, Entry]:
        """The checkpoints of one namespace by id."""
        known = self._known
        if ns not in known.entries:
            below, is_whole = (self._below.entries(ns), True) if self._below else self._in_source(ns)
            found = dict(below)
            ours = self._add(found, ns, kept=False)
            # Kept rows only stand in for what the source has lost, and there can be thousands.
            if not is_whole or any(parent and parent not in found for parent in ours):
                self._add(found, ns, kept=True)
            known.entries[ns] = found
        return known.entries[ns]

    def _in_source(self, ns: str) -> tuple[dict[str, Entry], bool]:
        """The source's entries, and whether it has any and none of them lacks its parent."""
        links, source = self._links, self.source
        if ns not in links:
            found = {a: Entry(ns, a, b, source) for a, b in source.links(self.thread, ns)} if source else {}
            links[ns] = (
                found,
                bool(found) and all(e.parent_id in found for e in found.values() if e.parent_id),
            )
        return links[ns]

    def _add(self, found: dict[str, Entry], ns: str, *, kept: bool) -> list[str | None]:
        """Add the workspace's rows, and give their parents."""
        layer = self.workspace
        rows = layer.placed(self.thread, ns, kept=kept)
        lost = {key for key, *_ in rows if key not in found} if kept else set()
        for key, parent_id, hidden, kind, origin in rows:
            if origin is None:
                # A checkpoint that was applied to the source is read from there.
                found.setdefault(key, Entry(ns, key, parent_id, layer, ours=True))
            elif not kept or key in lost or parent_id in lost:
                if key not in self._origins:
                    self._origins[key] = layer.origin((kind, origin))
                reader = found[key].reader if key in found else layer
                is_ours = not kept and reader is layer
                found[key] = Entry(ns, key, parent_id, reader, self._origins[key], bool(hidden), is_ours)
        return [parent_id for _, parent_id, *_ in rows]

    def namespaces(self) -> list[str]:
        known = self._known
        if known.namespaces is None:
            readers = [reader for reader in (self.source, *self.layers) if reader]
            known.namespaces = sorted({ns for reader in readers for ns in reader.namespaces(self.thread)})
        return known.namespaces

    def parent(self, entry: Entry) -> Entry | None:
        ns = entry.ns if entry.origin is None or entry.origin.parent_ns is None else entry.origin.parent_ns
        return self.entries(ns).get(entry.parent_id) if entry.parent_id else None

    def ancestry(self, entry: Entry) -> Iterator[Entry]:
        """The entry, its parent and so on. A damaged file may hold a circle."""
        seen: set[str] = set()
        current: Entry | None = entry
        while current and current.id not in seen:
            seen.add(current.id)
            yield current
            current = self.parent(current)

    def children(self, entry: Entry) -> list[Entry]:
        """The entry's children in its own namespace, oldest first."""
        known = self._known
        if entry.ns not in known.children:
            children: dict[str, list[Entry]] = {}
            for _, child in sorted(self.entries(entry.ns).items()):
                children.setdefault(child.parent_id or "", []).append(child)
            known.children[entry.ns] = children
        return known.children[entry.ns].get(entry.id, [])

    def read_metadata(self, entries: Iterable[Entry]) -> None:
        """Fetch many entries' metadata in few queries."""
        wanted: dict[tuple[Reader, str], list[str]] = {}
        for entry in entries:
            if entry.id not in self._metadata:
                wanted.setdefault((entry.reader, entry.ns), []).append(entry.id)
        for (reader, ns), ids in wanted.items():
            self._metadata.update(reader.metadata(self.thread, ns, ids))

    def metadata(self, entry: Entry) -> dict[str, Any]:
        self.read_metadata([entry])
        return self._metadata.get(entry.id, {})

    def step(self, entry: Entry) -> int:
        step = self.metadata(entry).get("step")
        return step if isinstance(step, int) else -1

    def kind(self, entry: Entry) -> str:
        """A fork's action, or LangGraph's `input`, `loop`, `update` or `fork`."""
        return entry.origin.action if entry.origin else str(self.metadata(entry).get("source", "loop"))

    def writes(self, entry: Entry) -> list[Write]:
        return _in_order(entry.reader.writes(self.thread, entry.ns, entry.id))

    def all_writes(self, ns: str) -> dict[str, list[Write]]:
        entries = self.entries(ns)
        found: dict[str, list[Write]] = {}
        for reader in {entry.reader for entry in entries.values()}:
            for write in reader.writes(self.thread, ns):
                entry = entries.get(write.checkpoint_id)
                if entry and entry.reader is reader:
                    found.setdefault(write.checkpoint_id, []).append(write)
        return {key: _in_order(writes) for key, writes in found.items()}

    def checkpoint(self, entry: Entry, load: Load, *, outline: bool = False) -> dict[str, Any]:
        read = entry.reader.outline if outline else entry.reader.checkpoint
        found = read(self.thread, entry.ns, entry.id, load)
        if found is None:
            raise DamagedError("The source has pruned this snapshot's state. Its later branches still work.")
        if isinstance(found, Inert):
            raise DamagedError(
                f"This snapshot is an {found.name} of {found.data}. Forkpoint never unpickles."
            )
        parts = ("channel_values", "channel_versions", "versions_seen")
        if not isinstance(found, dict) or not all(isinstance(found.get(part), dict) for part in parts):
            raise DamagedError("This row is not a LangGraph checkpoint. Pick another snapshot.")
        found.setdefault("v", 1)
        found["id"] = entry.id
        return found

    def plan(self, entry: Entry) -> Blob | None:
        reader = entry.reader
        return reader.plan(self.thread, entry.ns, entry.id) if isinstance(reader, Workspace) else None

    def runs(self) -> list[RunRecord]:
        known = self._known
        if known.runs is None or any(run.status == "running" for run in known.runs):
            known.runs = [run for layer in self.layers for run in runs.runs_of(layer, self.thread)]
        return known.runs

    def enclosed(self, entry: Entry, prefix: str = "") -> dict[str, list[Entry]]:
        """The subgraph checkpoints of the entry's own step, by namespace, oldest first.

        `prefix` narrows them to one task's namespace.
        """
        memory = layout.without_task_ids(prefix or entry.ns)
        depth = entry.ns.count("|") + 1 if entry.ns else 0
        found: dict[str, list[Entry]] = {}
        for ns in self.namespaces():
            start = memory if layout.is_memory(ns) else prefix or entry.ns
            if ns and ns.count("|") >= depth and (not start or f"{ns}|".startswith(f"{start}|")):
                entries = self.entries(ns).values()
                self.read_metadata(entries)
                inside = [e for e in entries if layout.enclosing(self.metadata(e)) == (entry.ns, entry.id)]
                if inside:
                    found[ns] = sorted(inside, key=lambda e: (e.ours, e.id))
        return found


def _in_order(writes: list[Write]) -> list[Write]:
    """The order in which LangGraph applies writes."""
    if len(writes) > 1:
        writes.sort(key=lambda w: (w.task_path, w.task_id, w.idx) if w.task_path else ("", "", 0))
    return writes
