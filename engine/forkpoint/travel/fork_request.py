"""What an action asks of a fork."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from forkpoint.history.plans import Requested
from forkpoint.history.questions import Asking
from forkpoint.sources.rows import Action
from forkpoint.travel.draft import Draft


@dataclass(frozen=True)
class Redo:
    """One task runs again from its beginning, and the others of its step keep their results."""

    task_id: str
    answers: int
    """How many of its questions keep their answers."""
    summary: str


@dataclass(frozen=True)
class Request:
    action: Action
    change: Callable[[Draft], tuple[Requested, str]] | None = None
    """Changes the snapshot's own child. Gives what it did, and a summary unless the diff is to be one."""
    answers: Sequence[tuple[Asking, Any]] = ()
    carries: bool = True
    """Whether an unfinished step's results so far are handed on."""
    replays_all: bool = False
    """Finished tasks run again. Unlike without `carries`, what the user changed in a subgraph stays."""
    hidden: bool = False
    redo: Redo | None = None
