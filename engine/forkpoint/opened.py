"""What one `Debugger` has open (graph, source, workspace), shared by its threads and snapshots."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs import loading, project
from forkpoint.graphs.program import Program
from forkpoint.graphs.project import Target
from forkpoint.history.point import History, Point
from forkpoint.stores import archive, opening
from forkpoint.stores.codec import Codec, serializer_of
from forkpoint.stores.database import Database
from forkpoint.stores.ledger import Ledger
from forkpoint.stores.source import Source
from forkpoint.stores.workspace import Workspace
from forkpoint.travel.adopt import adopt
from forkpoint.travel.runs import Execution
from forkpoint.travel.settings import Settings, recorded_configurable

THREADS_IN_MEMORY = 8


class Opened:
    def __init__(
        self, graph: Any, db: Any, folder: Path, settings: Settings, key: Any, tolerant: bool
    ) -> None:
        self.given = project.target(graph) if isinstance(graph, str | os.PathLike) else graph
        self.folder, self.defaults = folder, settings
        self._db, self._key = db, key
        path = Path(opening.cleaned(db)).expanduser() if isinstance(db, str | os.PathLike) else None
        self.export = path if path and archive.is_archive(path) else None
        self.in_memory: dict[str, Settings] = {}
        """Each thread's settings in full, with the secrets that the workspace must not hold."""
        self.runs: dict[Execution, str] = {}
        """The runs under way in this process, with their threads."""
        self.generation = 0
        self._lock = threading.RLock()
        self.loaded = loading.Loaded() if self.given is None else loading.load(self.given)
        if self.loaded.error and not tolerant:
            raise self.loaded.error
        self.name, self.graph_identity = self._named()
        self.source: Source | None = None
        self._database: Database | None = None
        try:
            self._connect()
        except ForkpointError:
            self.close()
            raise

    def _named(self) -> tuple[str, str]:
        if isinstance(self.given, Target):
            module, variable = self.given.graph.module, self.given.graph.variable
            place = opening.relative(module, self.folder) if isinstance(module, Path) else module
            recipe = self.loaded.recipe
            variable = variable or (recipe.expression.partition(".")[0] if recipe else "graph")
            return self.given.name, f"graph:{place}:{variable}"
        name = str(self.loaded.program.graph.name) if self.loaded.program else ""
        return name, f"graph:{name}"

    @property
    def database(self) -> Database:
        # Made last, so that a mistyped source leaves no workspace behind.
        if self._database is None:
            self._database = Database(self.folder)
        return self._database

    def _connect(self) -> None:
        program, saver = self.loaded.program, self.loaded.saver
        codec = Codec(
            program.types if program else (),
            opening.cipher_for(self._key, [self._db, saver]),
            serializer_of([self._db, saver]),
        )
        given = None if self.export else saver if self._db is None else self._db
        remembered = f"source of {self.graph_identity}"
        if given is None and self.loaded.error and not self.export and self.source is None:
            # The graph names its own saver, and cannot be asked.
            known = self.database.preference(remembered)
            given = self.folder / known if known and (self.folder / known).is_file() else None
        if given is not None:
            restore = functools.partial(adopt, lambda thread, metadata: program, codec)
            previous, self.source = (
                self.source,
                opening.open_source(given, self.folder, self.graph_identity, codec, restore),
            )
            if previous and not self.runs:
                previous.close()
        identity = self.source.identity if self.source else self.graph_identity
        identity = f"export:{opening.relative(self.export, self.folder)}" if self.export else identity
        if given is saver and identity.startswith("sqlite:"):
            self.database.set_preference(remembered, identity.removeprefix("sqlite:"))
        self.workspace = Workspace(self.database, identity, self.name, codec)
        self.history: Callable[[str], History] = functools.lru_cache(THREADS_IN_MEMORY)(self.unshared_history)

    def unshared_history(self, thread: str) -> History:
        return History(Ledger(thread, self.source, self.workspace), self.loaded.program)

    def reload(self) -> bool:
        with self._lock:
            if not self.loaded.is_stale():
                return False
            previous, self.loaded = self.loaded, loading.load(self.given)
            self.loaded.resources.push(previous.resources)
            self.generation += 1
            self._connect()
            return True

    @property
    def program(self) -> Program:
        if self.loaded.error:
            raise self.loaded.error
        if self.loaded.program is None:
            raise ForkpointError(
                "This needs the graph. Open it too, as in: forkpoint agent.py:graph --db app.sqlite"
            )
        return self.loaded.program

    def settings(self, thread: str, point: Point | None = None) -> Settings:
        """The thread's own settings, over the debugger's, over those recorded with the snapshot."""
        recorded = recorded_configurable(point.ledger.metadata(point.nesting[0].entry)) if point else {}
        own = self.in_memory.get(thread) or Settings(**self.workspace.settings(thread))
        return own.over(self.defaults.over(Settings(None, recorded)))

    def configure(self, thread: str, settings: Settings) -> None:
        if self.loaded.program:
            settings.over(self.defaults).context_for(self.program.graph)
        self.in_memory[thread] = settings
        self.workspace.set_settings(thread, settings.storable())

    def begin(self, thread: str, execution: Execution) -> Execution:
        self.runs[execution] = thread
        execution.on_done = lambda: self.runs.pop(execution, None)
        return execution.start()

    def close(self) -> None:
        for execution in [*self.runs]:
            execution.stop()
            execution.done.wait(5)
        with contextlib.ExitStack() as closing:
            closing.push(self.loaded.resources)
            for part in (self.source, self._database):
                if part:
                    closing.callback(part.close)
