"""One thread as a single tree, read through the source and the workspace."""

import copy
import itertools
import re
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, cast

from forkpoint.errors import DamagedError
from forkpoint.history.tree import EMPTY, Entry, Tree
from forkpoint.pregel import checkpoints, layout
from forkpoint.sources.rows import Blob, Decode, Keys, Load, Origin, RunRecord, StepKind, Write
from forkpoint.sources.source import Reader, Source
from forkpoint.values.codec import Codec, Inert
from forkpoint.workspace import run_log
from forkpoint.workspace.database import Database
from forkpoint.workspace.workspace import Workspace

_HEXADECIMAL = re.compile(r"(?:-*[0-9a-fA-F]{2})*")
"""Task ids are worked out from the digits of a checkpoint's id."""


@dataclass
class _Known:
    """What has been read since the thread last changed."""

    trees: dict[str, Tree] = field(default_factory=dict)
    ordered: dict[str, list[Entry]] = field(default_factory=dict)
    namespaces: list[str] | None = None
    runs: list[RunRecord] | None = None
    by_enclosing: dict[str, dict[str, list[Entry]]] | None = None


class _Earlier(NamedTuple):
    """A namespace as it was last read, so that only the workspace's newer rows need reading."""

    below: Tree
    era: Hashable
    last_row: int
    tree: Tree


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
        self._links: dict[str, tuple[Tree, bool]] = {}
        self._earlier: dict[str, _Earlier] = {}
        self._lacking: dict[str, set[str]] = {}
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
        over._known, over._below, over._earlier = _Known(), self, {}
        return over

    def detached(self) -> "Ledger":
        """A ledger that never waits for the event loop, as an async saver would make it."""
        source = self.source and self.source.as_of_now(self.thread)
        return copy.copy(self) if source is self.source else Ledger(self.thread, source, self.workspace)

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
                self._links, self._lacking = {}, {}
            self._known, self.stamps = _Known(), stamps
            self.revision += 1
        self._versions = versions
        return self.revision

    def entries(self, ns: str = "") -> dict[str, Entry]:
        """The checkpoints of one namespace by id."""
        return self._tree(ns).entries

    def find(self, checkpoint_id: str) -> Entry | None:
        """In any namespace. There can be thousands, so those that have been read before come first."""
        if entry := self.entries().get(checkpoint_id):
            return entry
        for ns in [*reversed([*self._links]), *self.namespaces()]:
            if entry := self.entries(ns).get(checkpoint_id):
                return entry
        return None

    def ordered(self, ns: str = "") -> list[Entry]:
        """The checkpoints of one namespace, oldest first, even where their writers' clocks disagree."""
        known = self._known
        if ns not in known.ordered:
            known.ordered[ns] = self._tree(ns).in_order()
        return known.ordered[ns]

    def _tree(self, ns: str) -> Tree:
        known = self._known
        if ns not in known.trees:
            below, is_whole = (self._below._tree(ns), True) if self._below else self._in_source(ns)
            layer, earlier = self.workspace, self._earlier.get(ns)
            era = layer.database.era()
            if earlier is None or earlier.below is not below or earlier.era != era:
                earlier = _Earlier(below, era, 0, below)
            ours = sorted(layer.placed(self.thread, ns, kept=False, after=earlier.last_row))
            tree = earlier.tree.with_entries(self._placed(earlier.tree.entries, ns, ours, kept=False))
            # Kept rows only stand in for what the source has lost, and there can be thousands.
            if not is_whole or any(parent and parent not in tree.entries for _, _, parent, *_ in ours):
                kept = layer.placed(self.thread, ns, kept=True)
                tree = tree.with_entries(self._placed(tree.entries, ns, kept, kept=True))
            last_row = max((row[0] for row in ours), default=earlier.last_row)
            self._earlier[ns], known.trees[ns] = _Earlier(below, era, last_row, tree), tree
        return known.trees[ns]

    def _in_source(self, ns: str) -> tuple[Tree, bool]:
        """The source's entries, and whether it has any and none of them lacks its parent."""
        links, source = self._links, self.source
        if ns not in links:
            found = [Entry(ns, a, b, source) for a, b in source.links(self.thread, ns)] if source else []
            tree = EMPTY.with_entries(found)
            links[ns] = tree, bool(found) and all(key in tree.entries for key in tree.children if key)
        return links[ns]

    def _placed(
        self, known: dict[str, Entry], ns: str, rows: Sequence[Any], *, kept: bool
    ) -> Iterator[Entry]:
        """What the workspace's rows add to the known entries, or change in them."""
        layer = self.workspace
        lost = {key for _, key, *_ in rows if key not in known or known[key].reader is layer} if kept else ()
        for _, key, parent_id, hidden, kind, origin in rows:
            if origin is None:
                # A checkpoint that was applied to the source is read from there.
                if key not in known:
                    yield Entry(ns, key, parent_id, layer, ours=True)
            elif not kept or key in lost or parent_id in lost:
                if key not in self._origins:
                    self._origins[key] = layer.origin((kind, origin))
                reader = known[key].reader if key in known else layer
                is_ours = not kept and reader is layer
                yield Entry(ns, key, parent_id, reader, self._origins[key], bool(hidden), is_ours)

    def namespaces(self) -> list[str]:
        known = self._known
        if known.namespaces is None:
            readers = [reader for reader in (self.source, *self.layers) if reader]
            known.namespaces = sorted({ns for reader in readers for ns in reader.namespaces(self.thread)})
        return known.namespaces

    def namespaces_in(self, outer: str) -> list[str]:
        """That namespace, if it is stored, and those inside it. It looks at no others."""
        every = self.namespaces()
        if not outer:
            return every
        # "}" is the character after "|".
        spans = (outer, f"{outer}\0"), (f"{outer}|", f"{outer}}}")
        return [ns for a, b in spans for ns in every[bisect_left(every, a) : bisect_left(every, b)]]

    def parent(self, entry: Entry) -> Entry | None:
        ns = entry.ns if entry.origin is None or entry.origin.parent_ns is None else entry.origin.parent_ns
        return self._tree(ns).entries.get(entry.parent_id) if entry.parent_id else None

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
        return self._tree(entry.ns).children.get(entry.id, [])

    def read_metadata(self, entries: Iterable[Entry]) -> None:
        """Fetch many entries' metadata in few queries."""
        for (reader, ns), ids in _by_reader(e for e in entries if e.id not in self._metadata).items():
            self._metadata.update(reader.metadata(self.thread, ns, ids))

    def metadata(self, entry: Entry) -> dict[str, Any]:
        if entry.id not in self._metadata:
            self.read_metadata([entry])
        return self._metadata.get(entry.id, {})

    def step(self, entry: Entry) -> int:
        step = self.metadata(entry).get("step")
        return step if isinstance(step, int) else -1

    def kind(self, entry: Entry) -> StepKind:
        """A fork's action, or LangGraph's `input`, `loop`, `update` or `fork`."""
        if entry.origin:
            return entry.origin.action
        return cast(StepKind, str(self.metadata(entry).get("source", "loop")))

    def writes(self, entry: Entry) -> list[Write]:
        return _in_order(entry.reader.writes(self.thread, entry.ns, [entry.id]))

    def writes_of(self, entries: Iterable[Entry]) -> dict[str, list[Write]]:
        """By checkpoint id, in few queries. An entry without writes is left out."""
        found: dict[str, list[Write]] = {}
        for (reader, ns), ids in _by_reader(entries).items():
            is_most = len(ids) > len(self.entries(ns)) / 2
            for write in reader.writes(self.thread, ns, None if is_most else ids):
                if write.checkpoint_id in ids:
                    found.setdefault(write.checkpoint_id, []).append(write)
        return {key: _in_order(writes) for key, writes in found.items()}

    def all_writes(self, ns: str) -> dict[str, list[Write]]:
        return self.writes_of(self.entries(ns).values())

    def checkpoints(self, entries: Iterable[Entry], keys: Keys = None) -> Iterator[Decode]:
        """One for each entry, in turn. The state's other keys may be left out."""
        for (reader, ns), group in itertools.groupby(entries, lambda entry: (entry.reader, entry.ns)):
            ids = [entry.id for entry in group]
            for key, decode in zip(ids, reader.checkpoints(self.thread, ns, ids, keys), strict=True):
                yield partial(_located, reader, key, decode)

    def checkpoint(self, entry: Entry, load: Load, keys: Keys = None) -> dict[str, Any]:
        found: dict[str, Any] = next(self.checkpoints([entry], keys))(load)
        return found

    def first_holding(self, entries: Sequence[Entry], channel: str) -> Entry | None:
        """The first of these whose checkpoint stores a value for the channel."""
        lacking = self._lacking.setdefault(channel, set())
        unknown = [entry for entry in entries if entry.id not in lacking]
        for entry, decode in zip(
            unknown, self.checkpoints(unknown, [layout.state_key(channel)]), strict=True
        ):
            if channel in checkpoints.values(decode(self.codec.verbatim)):
                return entry
            lacking.add(entry.id)
        return None

    def plan(self, entry: Entry) -> Blob | None:
        # A fork that was applied is read from the source, which has no place for its plan.
        reader = entry.reader if isinstance(entry.reader, Workspace) else self.layers[0]
        return reader.plan(self.thread, entry.ns, entry.id) if entry.origin else None

    def runs(self) -> list[RunRecord]:
        known = self._known
        if known.runs is None or any(run.status == "running" for run in known.runs):
            known.runs = [run for layer in self.layers for run in run_log.runs_of(layer, self.thread)]
        return known.runs

    def enclosing(self, entry: Entry) -> Entry | None:
        """The checkpoint whose step ran the subgraph that this one belongs to."""
        if not entry.ns:
            return None
        ns, checkpoint_id = layout.enclosing(self.metadata(entry)) or ("", "")
        outer = self.entries(ns).get(checkpoint_id)
        depth = len(layout.node_path(entry.ns))
        return outer if outer and len(layout.node_path(outer.ns)) < depth else None

    def by_enclosing(self) -> dict[str, dict[str, list[Entry]]]:
        """Every subgraph checkpoint, by the id of the one whose step ran it, then by namespace."""
        known = self._known
        if known.by_enclosing is None:
            found: dict[str, dict[str, list[Entry]]] = {}
            for ns in filter(None, self.namespaces()):
                self.read_metadata(self.ordered(ns))
                for entry in sorted(self.ordered(ns), key=lambda entry: entry.ours):
                    if outer := layout.enclosing(self.metadata(entry)):
                        found.setdefault(outer[1], {}).setdefault(ns, []).append(entry)
            known.by_enclosing = found
        return known.by_enclosing

    def enclosed(self, entry: Entry, prefix: str = "") -> dict[str, list[Entry]]:
        """The subgraph checkpoints of the entry's own step, by namespace, oldest first.

        `prefix` narrows them to one task's namespace.
        """
        own = prefix or entry.ns
        memory = layout.without_task_ids(own)
        depth = entry.ns.count("|") + 1 if entry.ns else 0
        found: dict[str, list[Entry]] = {}
        near = {*self.namespaces_in(own), *self.namespaces_in(memory)}
        for ns in sorted(near):
            start = memory if layout.is_memory(ns) else own
            if ns and ns.count("|") >= depth and (not start or f"{ns}|".startswith(f"{start}|")):
                entries = self.ordered(ns)
                self.read_metadata(entries)
                inside = [e for e in entries if layout.enclosing(self.metadata(e)) == (entry.ns, entry.id)]
                if inside:
                    found[ns] = sorted(inside, key=lambda e: e.ours)
        return found


def _by_reader(entries: Iterable[Entry]) -> dict[tuple[Reader, str], set[str]]:
    found: dict[tuple[Reader, str], set[str]] = {}
    for entry in entries:
        found.setdefault((entry.reader, entry.ns), set()).add(entry.id)
    return found


def _located(reader: Reader, checkpoint_id: str, decode: Decode, load: Load) -> dict[str, Any]:
    try:
        return _checked(checkpoint_id, decode, load)
    except DamagedError as error:
        if not reader.location:
            raise
        raise type(error)(f"{error} It was read from {reader.location}.") from error


def _checked(checkpoint_id: str, decode: Decode, load: Load) -> dict[str, Any]:
    found = decode(load)
    if found is None:
        raise DamagedError("The source has pruned this snapshot's state. Its later branches still work.")
    if isinstance(found, Inert):
        raise DamagedError(f"This snapshot is an {found.name} of {found.data}. Forkpoint never unpickles.")
    if not checkpoints.is_checkpoint(found):
        raise DamagedError("This row is not a LangGraph checkpoint. Pick another snapshot.")
    if checkpoints.format_of(found) > 1 and not _HEXADECIMAL.fullmatch(checkpoint_id):
        raise DamagedError("This checkpoint's id is damaged. Pick another snapshot.")
    checkpoint: dict[str, Any] = found
    checkpoints.identify(checkpoint, checkpoint_id)
    return checkpoint


def _in_order(writes: list[Write]) -> list[Write]:
    """The order in which LangGraph applies writes."""
    if len(writes) > 1:
        writes.sort(key=lambda w: (w.task_path, w.task_id, w.idx) if w.task_path else ("", "", 0))
    return writes
