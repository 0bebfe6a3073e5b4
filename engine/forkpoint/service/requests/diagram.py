"""The graph as a picture."""

from forkpoint.service.records import Record, Request


class DiagramDrawing(Record):
    dot: str
    ids: dict[str, str]
    """The SVG element id of each node, by its full name."""
    edges: tuple[tuple[str, str, str], ...]
    """Each edge's start, end and element id."""


class DrawDiagram(Request[DiagramDrawing]):
    """The graph, with the edges that a thread took. With no graph, only what its steps show."""

    thread: str | None = None


class Trail(Record):
    """A snapshot's place in the diagram, by key."""

    ran: tuple[str, ...] = ()
    due: tuple[str, ...] = ()
    around: tuple[str, ...] = ()
    """The boxes that it lies in, and the nodes that called them."""
    failed: tuple[str, ...] = ()
    asking: tuple[str, ...] = ()
    fails_later: tuple[str, ...] = ()
    """Where its branch ends in a failure."""
    visits: tuple[tuple[str, int], ...] = ()
