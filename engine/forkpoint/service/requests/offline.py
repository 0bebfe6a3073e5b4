"""A whole thread at once, for a file that shows it with no engine to ask."""

from typing import Any

from forkpoint.service.records import Record, Request
from forkpoint.service.requests.diagram import DiagramDrawing
from forkpoint.service.requests.inspector import ChatEntry, StepCalls, StepChanges
from forkpoint.service.requests.standing import Standing
from forkpoint.service.requests.values import ValueRow

NO_LINK = -1
"""Stands for an empty sequence of pieces."""


class Piece(Record):
    """A turn of a chat or a row of a state. Snapshots that hold the same one share it."""

    entries: tuple[ChatEntry, ...] = ()
    row: ValueRow | None = None
    inside: int = NO_LINK
    """The last link of the rows inside `row`, where those are pieces too."""


class WholeSnapshot(Record):
    """What could not be read is left at its default, and `error` says why."""

    id: str
    standing: Standing | None = None
    changes: StepChanges | None = None
    calls: StepCalls | None = None
    chats: tuple[tuple[str, int], ...] = ()
    """Each chat's key, and its last link."""
    state: int = NO_LINK
    error: str = ""


class WholeThread(Record):
    stories: tuple[Any, ...]
    """Lists of `StoryRow` fields. The first has all folds closed, and each opens those of the one before."""
    open_folds: tuple[str, ...]
    """Those that start out open."""
    selected: str
    diagram: DiagramDrawing
    snapshots: tuple[WholeSnapshot, ...]
    pieces: tuple[Piece, ...]
    links: tuple[tuple[int, int], ...]
    """Sequences of pieces that share their starts: the link before, and a piece."""


class ReadWholeThread(Request[WholeThread]):
    """Secrets are masked as in an export."""

    thread: str
    encrypt: bool | None = None
    """As for an export, but it can only be False."""
