"""What a new engine process is told first, and the envelopes in which all else passes."""

import os
from collections.abc import Iterable
from typing import Any

from forkpoint.service.records import Record, Request


class Opening(Record):
    """The arguments of its `Debugger`."""

    graph: str | None
    """As on the command line."""
    name: str
    """Which of that project's graphs, or with no `graph` which demo. Empty for none."""
    db: str | None
    workspace: str
    context: str = "null"
    """JSON, as is `configurable`."""
    configurable: str = "null"
    store: str | None = None
    headers: tuple[str, ...] = ()
    trace: bool = False
    tolerant: bool = False
    takes_editor: bool = False
    """It starts debugpy, whose port its status gives."""
    is_spare: bool = False
    """It imports the engine, and reads nothing of the user's until its first request."""


class Libraries(Record):
    """A spare process sends this before it imports any. It may be used only while they stand like this."""

    stamps: dict[str, int]
    """When a package last came or went, in each folder that holds them."""

    @classmethod
    def now_in(cls, folders: Iterable[str]) -> "Libraries":
        return cls(
            {folder: os.stat(folder).st_mtime_ns if os.path.isdir(folder) else 0 for folder in folders}
        )


class Loading(Record):
    """Sent now and then while the graph loads."""

    place: str
    """The line of the user's code that is running, as in `agent.py, line 3`. Empty if none is."""
    is_outdated: bool = False
    """A file whose code is running has been saved since it was read."""


class Ready(Request[None]):
    """Answered once the graph and the source are open, or else with the reason."""


class Asked(Record):
    number: int
    request: Any


class Answered(Record):
    number: int
    reply: Any


class Progressed(Record):
    number: int
    done: int
    total: int


class Refused(Record):
    number: int
    kind: str
    """The name of the error's class in `forkpoint.errors`."""
    text: str
    details: dict[str, str]
