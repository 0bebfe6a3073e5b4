"""A thread's steps."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from forkpoint.service.records import Place, Record, Request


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


class GraphDrawing(Record):
    dot: str
    ids: dict[str, str]
    """The SVG element id of each node, by its full name."""
    edges: tuple[tuple[str, str, str], ...]
    """Each edge's start, end and element id."""


class DrawGraph(Request[GraphDrawing]):
    """The graph, with the edges that a thread took. With no graph, only what its steps show."""

    thread: str | None = None


class TreeRow(NamedTuple):
    """A step in its place in the branch tree. It crosses as a plain list, since there may be 10,000."""

    id: str
    parent_id: str | None
    lane: int
    passing: int
    """How many lanes pass by on the way to later steps."""
    opens: int
    """1 for the first step of a side branch."""
    is_first: int
    is_tip: int
    is_inner: int
    nested: int
    kind: str
    nodes: Sequence[str]
    summary: str
    mark: str
    second: int | None
    """When it was made, as Unix time."""


class BranchTree(Record):
    rows: list[Any]
    """Each has the fields of a `TreeRow`."""
    names: dict[str, str]
    """The names given to branches, each by its branch's last step."""
    noted: list[str]
    """The steps that have a note."""


class ReadBranchTree(Request[BranchTree]):
    thread: str
    expanded: tuple[str, ...] = ()
    """The steps whose subgraph steps follow them."""


class StepsAround(Request[list[str]]):
    """The steps to expand so that a snapshot inside a subgraph has a row. It prefers those that are."""

    place: Place
    expanded: tuple[str, ...] = ()


class WatchSteps(Request[dict[str, tuple[str, float | None]]]):
    """An expression's value at each step, by step id: as text, and as a number if it is one."""

    thread: str
    expression: str


class FirstMention(Request[str | None]):
    """The first step that brings a text into the state."""

    thread: str
    text: str


class WhereBecameTrue(Request[str | None]):
    """Where on a snapshot's branch, up to it, a condition last turned true."""

    place: Place
    expression: str


class ParseCondition(Request[str]):
    """Refuses what is no condition, and gives the text as the engine keeps it."""

    expression: str
