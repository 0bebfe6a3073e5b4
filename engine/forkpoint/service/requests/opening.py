"""What a new engine process is told first, and the envelopes in which all else passes."""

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
