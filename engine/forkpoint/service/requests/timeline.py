"""A thread's steps."""

from datetime import datetime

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


class GraphDrawing(Record):
    dot: str
    ids: dict[str, str]
    """The SVG element id of each node, by its full name."""
    edges: tuple[tuple[str, str, str], ...]
    """Each edge's start, end and element id."""


class DrawGraph(Request[GraphDrawing]):
    """The graph, with the edges that a thread took. With no graph, only what its steps show."""

    thread: str | None = None
