"""The graphs that one server offers, each with its debugger. Every browser tab shares them."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from forkpoint import Debugger, ForkpointError, demo_targets, seed_demo, targets
from forkpoint.service.records import Engine
from forkpoint.service.service import LocalEngine
from forkpoint_ui.lessons.files import Lesson, bundled, read_lesson


@dataclass
class Project:
    graphs: dict[str, Any]
    """What to open, by name. None stands for no graph."""
    db: Any
    workspace: str
    settings: dict[str, Any]
    are_demos: bool = False
    first: str = ""
    lessons: dict[str, Lesson] = field(default_factory=dict)
    first_lesson: str = ""
    services: dict[str, Any] = field(
        default_factory=lambda: {"offline": False, "openai_api_key": None, "tavily_api_key": None}
    )
    """Keys and the model typed into the page, for the demos. Only ever held here."""
    _debuggers: dict[str, Debugger] = field(default_factory=dict)
    _engines: dict[str, Engine] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def of(cls, graph: Any, db: Any, workspace: str, name: str | None = None, **settings: Any) -> "Project":
        are_demos = graph is None and db is None
        if are_demos or isinstance(graph, str | Path):
            graphs = {target.name: target for target in (demo_targets() if are_demos else targets(graph))}
        else:
            graphs = {"no graph" if graph is None else getattr(graph, "name", "graph"): graph}
        project = cls(graphs, db, workspace, settings, are_demos, lessons=bundled() if are_demos else {})
        project.first = project.named(name) if name else next(iter(graphs))
        return project

    def named(self, name: str) -> str:
        close = [each for each in self.graphs if each.casefold() == name.strip().casefold()]
        if name not in self.graphs and len(close) != 1:
            raise ForkpointError(f"There is no graph `{name}`. These are open: {', '.join(self.graphs)}.")
        return name if name in self.graphs else close[0]

    def add_lesson(self, path: Path) -> None:
        lesson = read_lesson(path)
        try:
            self.first = self.graph_of(lesson)
        except ForkpointError as error:
            raise ForkpointError(f"{path}, `graph`: {error}") from None
        debugger = self.debugger(self.first)
        if debugger.has_graph:
            lesson.check_nodes(debugger.nodes)
        self.lessons[lesson.id], self.first_lesson = lesson, lesson.id

    def graph_of(self, lesson: Lesson) -> str:
        """A lesson picks among the graphs that the user opened. It can never have one imported."""
        return self.named(lesson.graph) if lesson.graph else self.first

    def debugger(self, name: str) -> Debugger:
        with self._lock:
            if name not in self._debuggers:
                debugger = Debugger(
                    self.graphs[name], self.db, self.workspace, **{"tolerant": True, **self.settings}
                )
                if self.are_demos:
                    seed_demo(debugger)
                    self._configure(debugger)
                self._debuggers[name] = debugger
            return self._debuggers[name]

    def engine(self, name: str) -> Engine:
        debugger = self.debugger(name)
        with self._lock:
            return self._engines.setdefault(name, LocalEngine(debugger))

    def use_services(self, chosen: dict[str, Any]) -> None:
        self.services |= chosen
        for debugger in [*self._debuggers.values()]:
            self._configure(debugger)

    def _configure(self, demo: Debugger) -> None:
        demo.configure(configurable=self.services | (self.settings.get("configurable") or {}))

    def close(self) -> None:
        for debugger in self._debuggers.values():
            debugger.close()
