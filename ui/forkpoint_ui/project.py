"""The graphs that one front offers, each with its engine. Every browser tab shares them."""

import contextlib
import functools
import json
import os
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.project import Target, demo_targets, targets
from forkpoint.service.records import Engine
from forkpoint.service.requests.lessons import CheckLesson, Lesson
from forkpoint.service.requests.opening import Loading, Opening
from forkpoint.service.requests.settings import UseServices
from forkpoint_ui.engines import interpreter
from forkpoint_ui.engines.editor_port import EditorPort
from forkpoint_ui.engines.process import EngineProcess
from forkpoint_ui.engines.spare import Spare
from forkpoint_ui.engines.supervisor import Supervisor


@dataclass
class Project:
    graphs: dict[str, Any]
    """What to open, by name. None stands for no graph."""
    db: Any
    workspace: str
    settings: dict[str, Any]
    are_demos: bool = False
    first: str = ""
    given: str | None = None
    """The graph or project as on the command line."""
    python: str | None = None
    is_local: bool = False
    """Its engines run in this process, as they must for a graph that is an object."""
    first_lesson: str = ""
    debug_port: int | None = None
    debugged: str | None = None
    """The graph to whose process that port leads an editor."""
    services: dict[str, Any] = field(
        default_factory=lambda: {"offline": False, "openai_api_key": None, "tavily_api_key": None}
    )
    """Keys and the model typed into the page, for the demos. Only ever held here."""
    _engines: dict[str, Engine] = field(default_factory=dict)
    _spares: dict[str, Spare] = field(default_factory=dict)
    _editor_port: EditorPort | None = None
    _lock: threading.RLock = field(default_factory=threading.RLock)

    @classmethod
    def of(
        cls,
        graph: Any,
        db: Any,
        workspace: str,
        name: str | None = None,
        python: str | None = None,
        is_local: bool = False,
        **settings: Any,
    ) -> "Project":
        are_demos = graph is None and db is None
        given = os.fspath(graph) if isinstance(graph, str | Path) else None
        if are_demos or given:
            graphs = {target.name: target for target in (targets(given) if given else demo_targets())}
        else:
            graphs = {"no graph" if graph is None else getattr(graph, "name", "graph"): graph}
        project = cls(graphs, db, workspace, settings, are_demos, "", given, python, is_local)
        project.first = project.named(name) if name else next(iter(graphs))
        return project

    def named(self, name: str) -> str:
        close = [each for each in self.graphs if each.casefold() == name.strip().casefold()]
        if name not in self.graphs and len(close) != 1:
            raise ForkpointError(f"There is no graph `{name}`. These are open: {', '.join(self.graphs)}.")
        return name if name in self.graphs else close[0]

    def listen_for_editor(self, port: int) -> None:
        """For the first graph, whose engine must not have started."""
        self._editor_port = EditorPort(port)
        self.debug_port, self.debugged = port, self.first
        self._editor_port.lead_to(self.engine(self.first))

    @functools.cached_property
    def lessons(self) -> dict[str, Lesson]:
        if not self.are_demos:
            return {}
        # Reading one needs pydantic, which would delay the engine's start.
        from forkpoint_ui.lessons.files import bundled

        return bundled()

    def add_lesson(self, path: Path) -> None:
        from forkpoint_ui.lessons.files import read_lesson

        lesson = read_lesson(path)
        try:
            self.first = self.graph_of(lesson)
        except ForkpointError as error:
            raise ForkpointError(f"{path}, `graph`: {error}") from None
        self.engine(self.first).ask(CheckLesson(lesson))
        self.lessons[lesson.id], self.first_lesson = lesson, lesson.id

    def graph_of(self, lesson: Lesson) -> str:
        """A lesson picks among the graphs that the user opened. It can never have one imported."""
        return self.named(lesson.graph) if lesson.graph else self.first

    def engine(self, name: str) -> Engine:
        """It starts when it is first asked for, and opens its graph in the background."""
        with self._lock:
            if name not in self._engines:
                self._engines[name] = self._start(name)
            return self._engines[name]

    def _start(self, name: str) -> Engine:
        kept = [self._use_services] if self.are_demos else []
        if self.is_local:
            from forkpoint_ui.engines import in_process

            local = in_process.start(
                self.graphs[name], self.db, self.workspace, self.settings, is_demo=self.are_demos
            )
            for request in kept:
                local.ask(request)
            return local
        if self.given:
            opening = replace(self._opening(name), is_spare=True)
            self._spares[name] = Spare(lambda: EngineProcess(opening, self._interpreter))
        history_only = replace(self._opening(name), graph=None, name="", takes_editor=False)
        start_reader = functools.partial(EngineProcess, history_only) if self.db else None
        return Supervisor(functools.partial(self.process, name), start_reader, kept)

    def process(self, name: str) -> EngineProcess:
        spare = self._spares[name].take() if name in self._spares else None
        return spare or EngineProcess(self._opening(name), self._interpreter)

    def prepare_reload(self, name: str) -> None:
        """For a front that keeps polling for changes to the graph's code."""
        if name in self._spares:
            self._spares[name].prepare()

    def abandon_loading(self, name: str) -> None:
        if isinstance(engine := self.engine(name), Supervisor):
            engine.abandon_loading()

    def loading(self, name: str) -> Loading | None:
        engine = self.engine(name)
        return engine.loading if isinstance(engine, Supervisor) else None

    def _opening(self, name: str) -> Opening:
        settings = self.settings
        return Opening(
            self.given,
            name if self.graphs[name] else "",
            self.db,
            os.fspath(self.workspace),
            context=json.dumps(settings.get("context")),
            configurable=json.dumps(settings.get("configurable")),
            store=settings.get("store"),
            headers=tuple(settings.get("headers") or ()),
            trace=settings.get("trace", False),
            tolerant=settings.get("tolerant", True),
            takes_editor=name == self.debugged,
        )

    @functools.cached_property
    def _interpreter(self) -> Path:
        if self.are_demos and self.python is None:
            return interpreter.OWN
        return interpreter.chosen(self.python, _folders(self.graphs[self.first]))

    def refresh(self, name: str) -> None:
        """Take up the graphs that `langgraph.json` lists now."""
        if self.given:
            # While the file is broken or lacks a graph, its engine says so.
            with contextlib.suppress(ForkpointError):
                listed = {target.name: target for target in targets(self.given)}
                open_ones = {each: self.graphs[each] for each in (self.first, name, *self._engines)}
                self.graphs = listed | {each: t for each, t in open_ones.items() if each not in listed}

    def use_services(self, chosen: dict[str, Any]) -> None:
        self.services |= chosen
        for engine in [*self._engines.values()]:
            engine.ask(self._use_services)

    @property
    def _use_services(self) -> UseServices:
        return UseServices(self.services | (self.settings.get("configurable") or {}))

    def close(self) -> None:
        if self._editor_port:
            self._editor_port.close()
        for spare in self._spares.values():
            spare.close()
        for engine in self._engines.values():
            engine.close()


def _folders(target: Target | None) -> list[Path]:
    """Where the project's `.venv` may be, nearest first."""
    module = target.graph.module if target else None
    own = target.project if target and target.project else module if isinstance(module, Path) else None
    return [*(own.parents if own else ()), Path.cwd(), *Path.cwd().parents]
