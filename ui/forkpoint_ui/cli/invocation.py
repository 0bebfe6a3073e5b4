"""What a command is given, and what it gives back."""

import functools
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from forkpoint.service.records import Engine
from forkpoint.service.requests.status import GetStatus
from forkpoint_ui.cli.options import project_of
from forkpoint_ui.cli.terminal import Progress, inert
from forkpoint_ui.project import Project


def _say(text: str) -> None:
    print(f"forkpoint: {inert(text)}", file=sys.stderr)


@dataclass(frozen=True)
class Output:
    """The same facts twice: as data for `--json`, and as lines to read."""

    data: Callable[[], Any]
    lines: Callable[[], Iterable[str]]
    code: int = 0


@dataclass
class Invocation:
    """Nothing is opened until the command asks for it, so it may first adjust `arguments`."""

    arguments: Namespace
    progress: Progress

    @functools.cached_property
    def project(self) -> Project:
        return project_of(self.arguments)

    @functools.cached_property
    def engine(self) -> Engine:
        first = self.project.first
        others = ", ".join(name for name in self.project.graphs if name != first)
        if self.project.given and others and not self.arguments.name:
            _say(f"Using the graph `{first}`. For another, pass --name: {others}.")
        engine = self.project.engine(first)
        status = engine.ask(GetStatus())
        if self.project.given and status.read_only and not status.has_graph:
            _say(f"{status.read_only} Going on without the graph.")
        self.progress.now("Reading")
        return engine

    def close(self) -> None:
        if "project" in vars(self):
            self.project.close()
