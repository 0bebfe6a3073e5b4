"""A thread's steps."""

from collections.abc import Sequence
from dataclasses import field
from datetime import datetime
from typing import Any, NamedTuple

from forkpoint.service.records import Record, Request


class TimelineStep(Record):
    """The fields of `Step`, and its time."""

    id: str
    parent_id: str | None = None
    nodes: tuple[str, ...] = ()
    summary: str = ""
    kind: str = "loop"
    mark: str = ""
    ours: bool = False
    nested: bool = False
    ns: str = ""
    time: datetime | None = None
    agents: tuple[str, ...] = ()


class StoryRow(NamedTuple):
    """A line of the story in its place. It crosses as a plain list, since there may be 10,000."""

    id: str
    """The snapshot that it selects. An open fold's heading has none."""
    parent_id: str | None
    lane: int
    opens: int
    """1 where it leaves the lane to its left."""
    look: str
    title: str
    """Empty for a step that goes by its `kind` and `nodes`."""
    kind: str
    """Empty unless the row is one step's own."""
    nodes: Sequence[str]
    summary: str
    detail: str
    badges: Sequence[Sequence[str]]
    """Each one's kind, text and hint."""
    seconds: float | None
    """How long it took."""
    second: int | None
    """When it was made, as Unix time."""
    fold: str
    is_open: int
    within: str
    """The innermost open fold around it."""


class ReadStory(Request[list[Any]]):
    """Each item has the fields of a `StoryRow`."""

    thread: str
    folds: dict[str, bool] = field(default_factory=dict)
    """Whether each fold is open, where that is not left to the default."""
    shows_all: bool = False
    window: int = 0
    """If set, at least so many of the newest steps get rows, and the earlier ones fold in such lots."""


class FoldsAround(Request[list[str]]):
    """The folds to open so that each of some snapshots has a row of its own."""

    story: ReadStory
    wanted: tuple[str, ...]
