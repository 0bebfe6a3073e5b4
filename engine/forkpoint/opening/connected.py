"""Opens and closes what a `Debugger` was given: the graph, the source, the store and the workspace."""

from __future__ import annotations

import contextlib
import functools
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from forkpoint import background, project
from forkpoint.errors import ForkpointError, GraphLoadError
from forkpoint.graphs import loading, modules
from forkpoint.graphs.loaded import Loaded, Stores
from forkpoint.opening.last_source import LastSource, password_of
from forkpoint.opening.thread_settings import ThreadSettings
from forkpoint.project import Target
from forkpoint.running import execution as executing
from forkpoint.sources import opening
from forkpoint.sources.agent_server import history as server
from forkpoint.sources.rows import Stored
from forkpoint.sources.source import Source
from forkpoint.suites.file import suite_named
from forkpoint.travel.settings import Settings
from forkpoint.values.codec import Codec, serializer_of
from forkpoint.workspace import archive, histories
from forkpoint.workspace.database import Database
from forkpoint.workspace.former_sources import merge_sources
from forkpoint.workspace.kept_breakpoints import KeptBreakpoints
from forkpoint.workspace.workspace import Workspace

EMPTY_STORE = "empty"


@dataclass(frozen=True)
class Connections:
    """What the user gave beside the graph. None of it is stored."""

    db: Any = None
    key: Any = None
    store: Any = None
    headers: Any = None


class UnderWay(Protocol):
    """Work in the background that uses the loaded code."""

    @property
    def threads_in_use(self) -> set[str]: ...

    def close(self) -> None: ...


class Connected(ABC):
    def __init__(
        self, graph: Any, connections: Connections, folder: Path, settings: Settings, tolerant: bool
    ) -> None:
        self.given = project.target(graph) if isinstance(graph, str | os.PathLike) else graph
        db = opening.anchored(connections.db)
        self.folder, self._connections = folder, replace(connections, db=db)
        self.export = db if isinstance(db, Path) and archive.is_archive(db) else None
        self.suite = suite_named(db)
        """The file whose threads stand in for a source."""
        self.thread_settings = ThreadSettings(lambda: self.workspace, settings)
        self.runs: dict[executing.Execution, str] = {}
        """The runs under way in this process, with their threads."""
        self.checks: set[UnderWay] = set()
        """The checks under way. Their runs are in no thread."""
        self.generation = 0
        self.source: Source | None = None
        self._database: Database | None = None
        self._resources = contextlib.ExitStack()
        self.loaded = Loaded()
        self.source_fault = ""
        self._fault = ""
        """Why the target could not be found at the last reload."""
        self._variable_key = self._handed_password = ""
        self.export_stamp = modules.stamp(self.export) if self.export else None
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

    def _load(self, fault: str = "") -> None:
        previous, arguments = self.loaded, self.thread_settings.defaults.for_a_factory("")
        given = self.given
        if self.suite and isinstance(given, Target):
            # Where a suite runs, the project's databases may not be there to connect to.
            given = replace(given, checkpointer=None, store=None)
        if fault:
            self.loaded = Loaded(error=GraphLoadError(fault))
        elif given is None:
            self.loaded = Loaded()
        else:
            self.loaded = background.at_home(functools.partial(loading.load, given, arguments, self._stores))
        self.loaded.resources.push(previous.resources)

    def _reload(self) -> None:
        self._fault = self.target_fault()
        if not self._fault:
            self.given = loading.located_again(self.given)
        modules.unset(self.loaded.variables)
        self._load(self._fault)

    def target_fault(self) -> str:
        """Why the graph can no longer be found, as when its `langgraph.json` is broken."""
        try:
            if self.given is not None:
                loading.located_again(self.given)
        except ForkpointError as error:
            return str(error)
        return ""

    def has_stale_code(self) -> bool:
        return self._fault != self.target_fault() if self._fault else self.loaded.is_stale()

    def is_stale(self) -> bool:
        """Whether a new process would open anything else than this one did."""
        is_export_new = self.export and modules.stamp(self.export) not in (None, self.export_stamp)
        return bool(is_export_new) or self.has_stale_code()

    def _named(self) -> tuple[str, str]:
        if isinstance(self.given, Target):
            module, variable = self.given.graph.module, self.given.graph.variable
            place = opening.relative(module, self.folder) if isinstance(module, Path) else module
            return self.given.name, f"graph:{place}:{variable or self._variable_in(place)}"
        name = str(self.loaded.program.graph.name) if self.loaded.program else ""
        # LangGraph's default name, so that the threads are the same once the factory has its values.
        name = "LangGraph" if self.loaded.lacks_arguments else name
        return name, f"graph:{name}"

    def _variable_in(self, module: str) -> str:
        """That of the module's only graph. While the import is broken, the one that it last had."""
        self._variable_key = f"variable of {module}"
        if self.loaded.error:
            return self.database.preference(self._variable_key) or "graph"
        return self.loaded.recipe.variable if self.loaded.recipe else "graph"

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
        file = self.export or self.suite
        given = None if file else saver if db is None else db
        if given is None and self.loaded.error and not file and self.source is None:
            self._open_last_source()
        if given is not None:
            restore = functools.partial(self._from_server, codec)
            previous, self.source = (
                self.source,
                opening.open_source(
                    given, self.folder, self.graph_identity, codec, restore, headers=self._connections.headers
                ),
            )
            if previous and not self.is_running:
                previous.close()
        identity = self.source.identity if self.source else self.graph_identity
        identity = f"export:{opening.relative(file, self.folder)}" if file else identity
        if program and db is None:
            self._last_source.remember(identity, saver)
        recipe = self.loaded.recipe
        if self._variable_key and recipe and self.database.preference(self._variable_key) != recipe.variable:
            self.database.set_preference(self._variable_key, recipe.variable)
        if isinstance(given, InMemorySaver):
            identity = histories.for_this_process(self.database, identity)
        if self.source:
            merge_sources(self.database, identity, self.source.former_identities)
        self.workspace = Workspace(self.database, identity, self.name, codec)

    @property
    def _last_source(self) -> LastSource:
        return LastSource(self.database, self.folder, self.graph_identity)

    def _open_last_source(self) -> None:
        """The graph names its own saver, and cannot be asked."""
        self.source_fault = ""
        try:
            self.source = self._last_source.open(self._handed_password)
        except ForkpointError as fault:
            self.source_fault = f"Its last known source did not open, so pass --db. {fault}"

    def source_password(self) -> str:
        """For the next process, which may find the import broken and the password only in that code."""
        return self._handed_password or password_of(self.workspace.source, self.loaded.saver)

    def take_source_password(self, password: str) -> None:
        if password and self.loaded.error and self._connections.db is None:
            self._handed_password = password
            if self.source is None:
                self._connect()

    @abstractmethod
    def _from_server(self, codec: Codec, told: server.History) -> list[Stored]:
        """An Agent Server's thread as checkpoints."""

    @property
    def breakpoints(self) -> KeptBreakpoints:
        return KeptBreakpoints(self.database, self.graph_identity, self.workspace.codec)

    def allowed_tools(self) -> frozenset[str]:
        return frozenset(self.database.preference(f"tools allowed in {self.graph_identity}") or ())

    def set_allowed_tools(self, names: frozenset[str]) -> None:
        self.database.set_preference(f"tools allowed in {self.graph_identity}", sorted(names))

    def begin(self, thread: str, execution: executing.Execution) -> executing.Execution:
        self.runs[execution] = thread
        execution.on_done = lambda: self.runs.pop(execution, None)
        return execution.start()

    @property
    def is_running(self) -> bool:
        return bool(self.runs or self.checks)

    def threads_in_use(self) -> set[str]:
        return {*self.runs.copy().values()}.union(*(check.threads_in_use for check in self.checks.copy()))

    def close(self) -> None:
        for check in self.checks.copy():
            check.close()
        for execution in [*self.runs]:
            execution.stop()
            execution.done.wait(5)
        with contextlib.ExitStack() as closing:
            closing.push(self._resources)
            closing.push(self.loaded.resources)
            for part in (self.source, self._database):
                if part:
                    closing.callback(part.close)
