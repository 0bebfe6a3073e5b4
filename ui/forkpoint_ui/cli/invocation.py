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
        engine = self.project.engine(self.project.first)
        status = engine.ask(GetStatus())
        if self.project.given and status.read_only and not status.has_graph:
            print(f"forkpoint: {inert(status.read_only)} Going on without the graph.", file=sys.stderr)
        self.progress.now("Reading")
        return engine

    def close(self) -> None:
        if "project" in vars(self):
            self.project.close()
