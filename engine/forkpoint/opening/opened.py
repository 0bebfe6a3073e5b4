"""What a `Debugger`'s threads and snapshots share: each thread's history, graph and settings."""

from __future__ import annotations

import itertools
import threading
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langgraph.store.memory import InMemoryStore

from forkpoint.errors import ForkpointError
from forkpoint.graphs import store_use
from forkpoint.graphs.loaded import Loaded
from forkpoint.graphs.ownership import OtherGraph, Ownership
from forkpoint.graphs.program import Program
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import History, Point
from forkpoint.history.tree import Entry
from forkpoint.opening.connected import Connected, Connections
from forkpoint.opening.thread_graphs import Built, Owners
from forkpoint.pregel import support
from forkpoint.sources.agent_server import history as server
from forkpoint.sources.rows import Stored
from forkpoint.sources.source import Reader
from forkpoint.travel import adopt as adopting
from forkpoint.travel import restoring
from forkpoint.travel.settings import Lacking, Settings
from forkpoint.values.codec import Codec
from forkpoint.workspace import histories

if TYPE_CHECKING:
    from forkpoint.index.filling import Index
    from forkpoint.opening.overview import Overview

THREADS_IN_MEMORY = 8
_THREADS_SEARCHED, _TRIES_WITH_THE_SAME_NAMES = 100, 5


@dataclass
class _OpenThread:
    history: History
    revision: int = -1
    checked: Hashable = None
    """How the source and the workspace stood when its history and its graph were last established."""


@dataclass
class Listed:
    """What lists have worked out about each thread, with how the thread stood at the time."""

    graphs: dict[str, tuple[str, OtherGraph | None]] = field(default_factory=dict)
    in_source: dict[str, Hashable] = field(default_factory=dict)
    """False for a thread that only the workspace has."""
    overviews: dict[str, tuple[Hashable, Overview]] = field(default_factory=dict)


class Opened(Connected):
    def __init__(
        self, graph: Any, connections: Connections, folder: Path, settings: Settings, tolerant: bool
    ) -> None:
        self._lock, self._recency = threading.RLock(), threading.Lock()
        self.index: Index | None = None
        """Opened by the first search."""
        super().__init__(graph, connections, folder, settings, tolerant)
        try:
            self.read_only = None if graph is None else support.why_read_only(folder)
            """Why this version of LangGraph may not edit or run the graph."""
            self._try_factory()
        except ForkpointError:
            self.close()
            raise

    def _load(self, fault: str = "") -> None:
        super()._load(fault)
        self._built = Built(self.loaded, self.threads_in_use)

    def _connect(self) -> None:
        self._close_index()
        super()._connect()
        ownership = Ownership(self.given, self.loaded)
        self.owners = Owners(ownership, self.loaded, self.workspace, self.source, self._built_for)
        self._threads: dict[str, _OpenThread] = {}
        self.listed = Listed()

    def _close_index(self) -> None:
        index, self.index = self.index, None
        if index:
            index.close()

    def close(self) -> None:
        self._close_index()
        super().close()

    def _from_server(self, codec: Codec, told: server.History) -> list[Stored]:
        def program_for(thread: str, metadata: Mapping[str, Any]) -> Program | None:
            program = self.loaded.program
            if self.loaded.factory:
                settings = self.thread_settings.layered(
                    thread, restoring.of_run(self.source, thread, metadata)
                )
                program = self._built.get(thread, settings.for_a_factory(thread)).program
                codec.learn(program.types if program else ())
            return None if program and self.owners.other_on_server(told, program) else program

        return adopting.adopt(program_for, codec, told)

    def _try_factory(self) -> None:
        """A factory that fails without a thread's settings is shown as it is built for a recent thread."""
        if self.loaded.lacks_arguments:
            heads = itertools.chain(self.source.heads() if self.source else (), self.workspace.heads())
            # The newest threads may all be another graph's, and lack the same value.
            tries = Counter[frozenset[str]]()
            for thread, _ in [*itertools.islice(heads, _THREADS_SEARCHED)]:
                if not self.loaded.error:
                    return
                settings = self._layered(self.unshared_history(thread))
                tries[names := frozenset(settings.names)] += 1
                if tries[names] <= _TRIES_WITH_THE_SAME_NAMES:
                    self.build(thread, settings)

    def build(self, thread: str, settings: Settings) -> Loaded:
        """The graph for a run with these settings."""
        built = self._built.get(thread, settings.for_a_factory(thread))
        if built.program and built is not self.loaded:
            if self.loaded.error:
                self.loaded.program, self.loaded.error = built.program, None
                self.loaded.saver = self.loaded.saver or built.saver
                self.loaded.resources.push(built.resources.pop_all())
                self.generation += 1
                self._connect()
            self.workspace.codec.learn(built.program.types)
        return built

    def reload(self) -> bool:
        with self._lock:
            if self.is_running or not self.has_stale_code():
                return False
            self._reload()
            self.generation += 1
            self._connect()
            self._try_factory()
            return True

    @property
    def program(self) -> Program:
        """The open graph. A thread's own comes from `ready`."""
        return _program_of(self.loaded)

    @property
    def programs(self) -> list[Program]:
        """The open graph, and those that its factory has lately built for threads."""
        return self._built.programs

    def unshared_history(self, thread: str) -> History:
        """For a look at one of many threads, which is not worth a call of the factory."""
        history = History(Ledger(thread, self.source, self.workspace), None)
        history.refresh()
        if self.loaded.factory is None and self.loaded.program and not self._other_graph(history):
            history.program = self.loaded.program
        return history

    def history(self, thread: str, *, is_urgent: bool = False) -> History:
        """The thread as its own graph sees it. Unless `is_urgent`, it may be a moment old."""
        with self._recency:
            known = self._threads.pop(thread, None) or _OpenThread(self._without_graph(thread))
            self._threads[thread] = known
            if len(self._threads) > THREADS_IN_MEMORY:
                del self._threads[next(iter(self._threads))]
        generation = self.generation
        if known.history.refresh(unless_recent=not is_urgent) != known.revision:
            with self._lock:
                self._establish(known)
        return known.history if generation == self.generation else self.history(thread)

    def _without_graph(self, thread: str) -> History:
        return History(Ledger(thread, self.source, self.workspace), None)

    def _establish(self, known: _OpenThread) -> None:
        history, thread = known.history, known.history.ledger.thread
        checked = history.ledger.stamps[0], self.database.era(), bool(history.ledger.stamps[1])
        if checked != known.checked:
            if self.source:
                histories.separate(self.workspace, self.source, thread)
                history.refresh(unless_recent=True)
            program = None if self._other_graph(history) else self._newest_program(history)
            if program is not history.program:
                known.history = History(history.ledger, program)
        known.checked, known.revision = checked, known.history.refresh(unless_recent=True)

    def forget(self, thread: str | None = None) -> None:
        """Work out anew which graph the thread has, or every thread."""
        with self._recency:
            if thread is None:
                self.listed, self._threads = Listed(), {}
            else:
                for known in (self._threads, self.listed.graphs, self.listed.overviews):
                    known.pop(thread, None)

    def head(self, history: History) -> Entry | None:
        """The app's newest checkpoint. In a thread that only the workspace has, the newest of all."""
        return history.derived("head", lambda: self._head(history))

    def _head(self, history: History) -> Entry | None:
        ordered = history.ledger.ordered()
        if in_source := next((entry for entry in reversed(ordered) if entry.reader is self.source), None):
            return in_source
        is_import = histories.imported_head(self.workspace, history.ledger.thread)
        return next((entry for entry in reversed(ordered) if not (is_import and entry.ours)), None)

    def _other_graph(self, history: History) -> OtherGraph | None:
        head = self.head(history) if self.loaded.program else None
        return head and self.other_graph_at(history.ledger.thread, head.reader, head.id)

    def other_graph_at(self, thread: str, reader: Reader, head: str) -> OtherGraph | None:
        known = self.listed.graphs.get(thread)
        if known is None or known[0] != head:
            known = self.listed.graphs[thread] = head, self.owners.other_graph(thread, reader, head)
        return known[1]

    def other_graph(self, thread: str) -> OtherGraph | None:
        return self._other_graph(self.history(thread))

    def _newest_program(self, history: History, own: Settings | None = None) -> Program | None:
        history.refresh(unless_recent=True)
        is_unused = not history.ledger.entries() and not self.workspace.stamp(history.ledger.thread)
        if self.loaded.factory is None or is_unused:
            return self.loaded.program
        return self.build(history.ledger.thread, self._layered(history, own)).program

    def _built_for(self, thread: str) -> Iterator[Program | None]:
        """With the user's changes to the thread's settings, and without."""
        for own in (None, Settings()):
            yield self._newest_program(self._without_graph(thread), own)

    def _layered(self, history: History, own: Settings | None = None) -> Settings:
        head = self.head(history)
        recorded = restoring.recorded(history, head) if head else None
        return self.thread_settings.layered(history.ledger.thread, recorded, own)

    def settings(self, thread: str, point: Point | None = None) -> Settings:
        """The thread's own settings, over the debugger's, over those that the snapshot's run had."""
        program = point.history.program if point else None
        return self._settings(thread, point, program)

    def _settings(self, thread: str, point: Point | None, program: Program | None) -> Settings:
        root = point.nesting[0].entry if point else None
        recorded = restoring.recorded(point.history, root) if point and root else None
        if program is None:
            return self.thread_settings.layered(thread, recorded)
        is_apps = bool(point and root and restoring.apps_last(point.history, root))
        settings = self.thread_settings.for_graph(thread, recorded, program.graph, is_apps=is_apps)
        if is_apps and self._lacks_store(program):
            return replace(settings, lacking=replace(settings.lacking, store=True))
        return settings

    def _lacks_store(self, program: Program) -> bool:
        store = program.graph.store
        is_stand_in = store is self._stores.fallback and isinstance(store, InMemoryStore)
        if (store is not None and not is_stand_in) or not store_use.uses_store(program):
            return False
        return not self.database.preference(f"empty store for {self.graph_identity}")

    def accept_empty_store(self) -> None:
        self.database.set_preference(f"empty store for {self.graph_identity}", True)

    def _refuse_if_read_only(self) -> None:
        if self.read_only:
            raise ForkpointError(self.read_only)

    def _refuse_other_graph(self, thread: str) -> None:
        if other := self.other_graph(thread):
            raise ForkpointError(
                f"Thread `{thread}` {other}. Open its own graph to run or change it. If this is its graph, "
                "and only the code has changed, say so in the page or with thread.adopt()."
            )

    def program_of(self, thread: str) -> Program:
        """The graph of the thread's newest run. Refuses if that is not the open one."""
        self._refuse_other_graph(thread)
        return _program_of(self.build(thread, self._layered(self.history(thread))))

    def ready(self, point: Point) -> tuple[Point, Settings]:
        """The snapshot with the graph and the settings that its run had. Refuses if it cannot be run."""
        thread = point.ledger.thread
        self._refuse_if_read_only()
        self._refuse_other_graph(thread)
        program = _program_of(self.build(thread, self._settings(thread, point, None)))
        if program is not point.history.program:
            history = History(point.ledger, program)
            history.refresh()
            point = history.at(point.entry)
        return point, self._settings(thread, point, program)

    def ready_to_start(self, thread: str, own: Settings) -> tuple[Program, Settings]:
        """The graph and the settings for a new thread, which remembers them."""
        self._refuse_if_read_only()
        program = _program_of(self.build(thread, own.over(self.thread_settings.defaults)))
        self.thread_settings.begin(thread, own, next(iter(self.owners.ownership.names), None))
        self.forget(thread)
        return program, self._settings(thread, None, program)

    def configure(self, thread: str, own: Settings) -> None:
        history = self.history(thread, is_urgent=True)
        ordered = history.ledger.ordered()
        recorded = restoring.recorded(history, ordered[-1]) if ordered else None
        trial = self.thread_settings.layered(thread, recorded, own=own)
        if not self.other_graph(thread) and (program := self.build(thread, trial).program):
            is_apps = bool(ordered and restoring.apps_last(history, ordered[-1]))
            trial = self.thread_settings.for_graph(thread, recorded, program.graph, is_apps=is_apps, own=own)
            replace(trial, lacking=Lacking()).context_for(program.graph)
        self.thread_settings.set(thread, own, recorded, began=ordered[0].id if ordered else None)
        self.forget(thread)

    def adopt(self, thread: str) -> None:
        began = min(self.history(thread).ledger.entries(), default=None)
        self.thread_settings.remember(thread, {"adopted by": self.workspace.graph, "began": began})
        # A server's thread is read anew, to be fitted to the graph.
        with self._lock:
            self.generation += 1
            self._connect()


def _program_of(loaded: Loaded) -> Program:
    if loaded.error:
        raise loaded.error
    if loaded.program is None:
        raise ForkpointError(
            "This needs the graph. Open it too, as in: forkpoint agent.py:graph --db app.sqlite"
        )
    return loaded.program
