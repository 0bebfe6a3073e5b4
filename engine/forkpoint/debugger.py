"""The entry to the engine: a graph, a source and a workspace, and the threads they hold."""

import heapq
import itertools
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from forkpoint.errors import ForkpointError, GraphLoadError
from forkpoint.graphs import code, diagram, schema, topology
from forkpoint.graphs.diagram import Diagram
from forkpoint.graphs.program import node_names, qualified
from forkpoint.opened import Opened
from forkpoint.run import Run
from forkpoint.snapshot import Snapshot
from forkpoint.stores.archive import Archive
from forkpoint.stores.records import Progress
from forkpoint.thread import Thread
from forkpoint.travel import regression
from forkpoint.travel.breakpoints import RunOptions
from forkpoint.travel.runs import Execution
from forkpoint.travel.settings import Settings

LONGEST_ID = 1000


class Debugger:
    """Opens a graph, a checkpoint store, or both. Only `Application.confirm` ever writes to the store."""

    def __init__(
        self,
        graph: Any = None,
        db: Any = None,
        workspace: str | os.PathLike[str] = ".forkpoint",
        *,
        context: Any = None,
        configurable: Mapping[str, Any] | None = None,
        key: Any = None,
        trace: bool = False,
        tolerant: bool = False,
    ) -> None:
        """`key` is an AES key or an `EncryptedSerializer`. `tolerant` keeps a `load_error` from raising."""
        settings = Settings(context, configurable or {}, trace)
        self._opened = Opened(graph, db, Path(workspace).expanduser().absolute(), settings, key, tolerant)
        self._looked: tuple[object, object] = None, None
        self._looks_again = 0.0
        try:
            if self._opened.export:
                self.import_thread(self._opened.export)
        except ForkpointError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop this debugger's runs and close its files."""
        self._opened.close()

    @property
    def name(self) -> str:
        return self._opened.name

    @property
    def source_label(self) -> str:
        """The source in a few words, without any password. Empty if there is none."""
        source, export = self._opened.source, self._opened.export
        return source.label if source else export.name if export else ""

    @property
    def can_apply(self) -> bool:
        return bool(self._opened.source and self._opened.source.is_writable)

    @property
    def has_graph(self) -> bool:
        return self._opened.loaded.program is not None

    @property
    def load_error(self) -> GraphLoadError | None:
        return self._opened.loaded.error

    @property
    def generation(self) -> int:
        """How often the graph has been reloaded."""
        return self._opened.generation

    def reload(self) -> bool:
        """Load the graph again if one of its files has changed. A failure becomes `load_error`."""
        return self._opened.reload()

    def configure(self, *, context: Any = None, configurable: Mapping[str, Any] | None = None) -> None:
        """Set run-time values for every thread, in memory only. A thread's own go over them."""
        self._opened.defaults = Settings(context, configurable or {}, self._opened.defaults.trace)

    @property
    def nodes(self) -> list[str]:
        """Every node; those of subgraphs as `outer:inner`."""
        return self._opened.program.nodes if self.has_graph else []

    def input_fields(self) -> list[schema.Field]:
        return [*schema.input_fields(self._opened.program.graph)]

    def context_fields(self) -> list[schema.Field]:
        return schema.context_fields(self._opened.program.graph)

    def node_source(self, node: str) -> list[code.SourceCode]:
        graphs = self._opened.program.graphs if self.has_graph else []
        found = [g.nodes[n].bound for path, g in graphs for n in node_names(g) if qualified(path, n) == node]
        return code.source_of(found[0]) if found else []

    def diagram(self) -> Diagram:
        return diagram.draw(topology.topology(self._opened.loaded.program, ()))

    def preference(self, name: str) -> Any:
        """A small JSON value that the workspace keeps for this source, such as a lesson's progress."""
        return self._opened.database.preference(f"{name} of {self._opened.workspace.source}")

    def set_preference(self, name: str, value: Any) -> None:
        self._opened.database.set_preference(f"{name} of {self._opened.workspace.source}", value)

    def _heads(self) -> Iterator[tuple[str, str]]:
        source, seen = self._opened.source, set()
        ours = sorted(self._opened.workspace.heads(), key=lambda head: head[1], reverse=True)
        for thread, head in heapq.merge(
            ours, source.heads() if source else (), key=lambda h: h[1], reverse=True
        ):
            if thread not in seen:
                seen.add(thread)
                yield thread, head

    def revision(self, newest: int) -> object:
        """Changes when the graph or one of the newest threads does. Cheap enough to poll."""
        opened = self._opened
        source, now = opened.source, time.monotonic()
        version = source and (source.version(), newest)
        if source and version != self._looked[0] and now >= self._looks_again:
            heads = [*itertools.islice(source.heads(), newest)]
            # A task can fail or ask without adding a checkpoint, which only a thread's stamp shows.
            self._looked = version, (heads, [source.stamp(thread) for thread, _ in heads[:3]])
            # Polling a large, busy store takes at most a fifth of one connection's time.
            took = time.monotonic() - now
            self._looks_again = now + took * 5 if took > 0.1 else 0
        return opened.generation, opened.workspace.version(), self._looked[1]

    def threads(self, search: str = "", *, offset: int = 0, limit: int | None = None) -> list[Thread]:
        """Newest first. `search` keeps those whose id or content has that text, in any letter case."""
        found: Iterable[Thread] = (Thread(self._opened, thread, head) for thread, head in self._heads())
        if needle := search.strip().casefold():
            source, ours = self._opened.source, dict(self._opened.workspace.heads())
            is_plain = needle.isascii() and not any(character.isdigit() for character in needle)
            word = max(needle.split(), key=len) if is_plain else max(_letters(needle), key=len, default="")
            likely = source.mentions(word) if source and len(word) > 1 else None
            found = (
                thread
                for thread in found
                if needle in thread.id.casefold()
                or ((likely is None or thread.id in likely or thread.id in ours) and thread.mentions(needle))
            )
        return [*itertools.islice(found, offset, None if limit is None else offset + limit)]

    def thread(self, id: object) -> Thread:
        for candidate in dict.fromkeys((str(id), str(id).strip())):
            if self._exists(candidate):
                return Thread(self._opened, candidate)
        close = [thread for thread, _ in self._heads() if thread.casefold() == str(id).strip().casefold()]
        if len(close) == 1:
            return Thread(self._opened, close[0])
        raise ForkpointError(f"There is no thread `{id}`. List them with `forkpoint threads` or threads().")

    def _exists(self, thread: str) -> bool:
        history = self._opened.history(thread)
        history.refresh()
        return bool(history.ledger.entries())

    def _claim(self, prefix: str = "") -> str:
        """The next free id. Beside a source it has a prefix, since the app may use any plain number."""
        prefix, workspace = prefix or ("new-" if self._opened.source else ""), self._opened.workspace
        taken = {*workspace.threads()}
        numbered = (f"{prefix}{number}" for number in itertools.count(1))
        return next(t for t in numbered if t not in taken and not self._exists(t) and workspace.claim(t))

    def launch(
        self,
        input: Any,
        thread_id: object = None,
        options: RunOptions | None = None,
        *,
        context: Any = None,
        configurable: Mapping[str, Any] | None = None,
    ) -> Run:
        """Start a new thread in the background."""
        opened, program = self._opened, self._opened.program
        thread = self._claim() if thread_id is None else str(thread_id).strip()
        if not 0 < len(thread) <= LONGEST_ID:
            raise ForkpointError(f"A thread's id has between 1 and {LONGEST_ID} characters.")
        if self._exists(thread) or thread in opened.runs.values():
            raise ForkpointError(
                f"Thread `{thread}` exists. To continue it, run one of its snapshots with an input."
            )
        try:
            if context is not None or configurable:
                opened.configure(thread, Settings(context, configurable or {}))
            history, settings = opened.history(thread), opened.settings(thread)
            execution = Execution(history, program, None, input, options or RunOptions(), settings)
        except ForkpointError:
            Thread(opened, thread).delete()
            raise
        return Run(Thread(opened, thread), opened.begin(thread, execution))

    def start(
        self,
        input: Any,
        thread_id: object = None,
        *,
        context: Any = None,
        configurable: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Snapshot:
        """Run a new thread, and give the snapshot where it stopped. `options` are those of `Snapshot.run`."""
        return self.launch(
            input, thread_id, RunOptions(**options), context=context, configurable=configurable
        ).wait()

    def import_thread(
        self, path: str | os.PathLike[str], progress: Progress = lambda done, total: None
    ) -> Thread:
        """Add an exported thread to the workspace, under another id if its own is taken."""
        workspace = self._opened.workspace
        file = Archive(Path(path).expanduser(), workspace.codec)
        thread = self.preference(f"import {file.checksum}")
        if thread is None or not self._exists(thread):
            thread = self._claim(f"{file.thread}-") if self._exists(file.thread) else file.thread
            file.import_into(workspace, thread, progress)
            self.set_preference(f"import {file.checksum}", thread)
        return self.thread(thread)

    def check(
        self, nodes: Iterable[str], threads: Iterable[object] | None = None
    ) -> Iterator[regression.Verdict]:
        """Run each recorded task of these nodes again with today's code. Nothing is saved."""
        names = self._opened.program.resolve(nodes)
        for thread in self.threads() if threads is None else [self.thread(each) for each in threads]:
            for step, point, task in regression.recorded_tasks(self._opened.history(thread.id), names):
                yield regression.check(step, point, task, self._opened.settings(thread.id, point))


def _letters(text: str) -> list[str]:
    """The runs of ASCII letters, which a stored value that holds the text must hold as bytes."""
    return "".join(c if c.isascii() and c.isalpha() else " " for c in text).split()
