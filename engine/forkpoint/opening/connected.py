"""Opens and closes what a `Debugger` was given: the graph, the source, the store and the workspace."""

import contextlib
import functools
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from forkpoint import background, project
from forkpoint.errors import ForkpointError
from forkpoint.graphs import loading, modules
from forkpoint.graphs.loading import Loaded, Stores
from forkpoint.opening.thread_settings import ThreadSettings
from forkpoint.project import Target
from forkpoint.running.execution import Execution
from forkpoint.sources import opening
from forkpoint.sources.agent_server.history import History as ServerHistory
from forkpoint.sources.rows import Stored
from forkpoint.sources.source import Source
from forkpoint.travel.settings import Settings
from forkpoint.values.codec import Codec, serializer_of
from forkpoint.workspace import archive, histories
from forkpoint.workspace.database import Database
from forkpoint.workspace.former_sources import merge_sources
from forkpoint.workspace.workspace import Workspace

EMPTY_STORE = "empty"


@dataclass(frozen=True)
class Connections:
    """What the user gave beside the graph. None of it is stored."""

    db: Any = None
    key: Any = None
    store: Any = None
    headers: Any = None


class Connected(ABC):
    def __init__(
        self, graph: Any, connections: Connections, folder: Path, settings: Settings, tolerant: bool
    ) -> None:
        self.given = project.target(graph) if isinstance(graph, str | os.PathLike) else graph
        self.folder, self._connections, db = folder, connections, connections.db
        path = Path(opening.cleaned(db)).expanduser() if isinstance(db, str | os.PathLike) else None
        self.export = path if path and archive.is_archive(path) else None
        self.thread_settings = ThreadSettings(lambda: self.workspace, settings)
        self.runs: dict[Execution, str] = {}
        """The runs under way in this process, with their threads."""
        self.generation = 0
        self.source: Source | None = None
        self._database: Database | None = None
        self._resources = contextlib.ExitStack()
        self.loaded = Loaded()
        try:
            self._stores = self._open_stores()
            self._load()
            # A factory may yet work with a thread's settings.
            if self.loaded.error and not tolerant and not self.loaded.lacks_arguments:
                raise self.loaded.error
            self.name, self.graph_identity = self._named()
            self._connect()
        except ForkpointError:
            self.close()
            raise

    def _open_stores(self) -> Stores:
        db, store, headers = self._connections.db, self._connections.store, self._connections.headers
        is_empty = isinstance(store, str) and store.strip().lower() == EMPTY_STORE
        index = None
        if isinstance(self.given, Target):
            index = self.given.index
            # A store may need a key from there. Loading the graph reports a fault in it.
            with contextlib.suppress(ForkpointError):
                modules.read_env(self.given.env)
        found = self._resources.enter_context(
            opening.open_store(
                None if is_empty else store, db=None if is_empty else db, index=index, headers=headers
            )
        )
        if store is not None:
            return Stores(given=found or InMemoryStore())
        return Stores(fallback=found)

    def _load(self) -> None:
        previous, arguments = self.loaded, self.thread_settings.defaults.for_a_factory("")
        load = functools.partial(loading.load, self.given, arguments, self._stores)
        self.loaded = Loaded() if self.given is None else background.at_home(load)
        self.loaded.resources.push(previous.resources)

    def _named(self) -> tuple[str, str]:
        if isinstance(self.given, Target):
            module, variable = self.given.graph.module, self.given.graph.variable
            place = opening.relative(module, self.folder) if isinstance(module, Path) else module
            recipe = self.loaded.recipe
            variable = variable or (recipe.variable if recipe else "graph")
            return self.given.name, f"graph:{place}:{variable}"
        name = str(self.loaded.program.graph.name) if self.loaded.program else ""
        # LangGraph's default name, so that the threads are the same once the factory has its values.
        name = "LangGraph" if self.loaded.lacks_arguments else name
        return name, f"graph:{name}"

    @property
    def database(self) -> Database:
        # Made last, so that a mistyped source leaves no workspace behind.
        if self._database is None:
            self._database = Database(self.folder)
        return self._database

    def _connect(self) -> None:
        program, saver, db = self.loaded.program, self.loaded.saver, self._connections.db
        cipher = opening.cipher_for(self._connections.key, [db, saver])
        codec = Codec(program.types if program else (), cipher, serializer_of([db, saver]))
        given = None if self.export else saver if db is None else db
        remembered = f"source of {self.graph_identity}"
        if given is None and self.loaded.error and not self.export and self.source is None:
            # The graph names its own saver, and cannot be asked.
            known = self.database.preference(remembered)
            given = self.folder / known if known and (self.folder / known).is_file() else None
        if given is not None:
            restore = functools.partial(self._from_server, codec)
            previous, self.source = (
                self.source,
                opening.open_source(
                    given, self.folder, self.graph_identity, codec, restore, headers=self._connections.headers
                ),
            )
            if previous and not self.runs:
                previous.close()
        identity = self.source.identity if self.source else self.graph_identity
        identity = f"export:{opening.relative(self.export, self.folder)}" if self.export else identity
        if given is saver and identity.startswith("sqlite:"):
            self.database.set_preference(remembered, identity.removeprefix("sqlite:"))
        if isinstance(given, InMemorySaver):
            identity = histories.for_this_process(self.database, identity)
        if self.source:
            merge_sources(self.database, identity, self.source.former_identities)
        self.workspace = Workspace(self.database, identity, self.name, codec)

    @abstractmethod
    def _from_server(self, codec: Codec, told: ServerHistory) -> list[Stored]:
        """An Agent Server's thread as checkpoints."""

    def allowed_tools(self) -> frozenset[str]:
        return frozenset(self.database.preference(f"tools allowed in {self.graph_identity}") or ())

    def set_allowed_tools(self, names: frozenset[str]) -> None:
        self.database.set_preference(f"tools allowed in {self.graph_identity}", sorted(names))

    def begin(self, thread: str, execution: Execution) -> Execution:
        self.runs[execution] = thread
        execution.on_done = lambda: self.runs.pop(execution, None)
        return execution.start()

    def close(self) -> None:
        for execution in [*self.runs]:
            execution.stop()
            execution.done.wait(5)
        with contextlib.ExitStack() as closing:
            closing.push(self._resources)
            closing.push(self.loaded.resources)
            for part in (self.source, self._database):
                if part:
                    closing.callback(part.close)
