"""The graph as a picture, and a snapshot's place in it.

A key names a node with the subgraphs and subagents around it. Only the engine takes one apart.
"""

from forkpoint.service.records import Record, Request
from forkpoint.service.requests.overview import TakenEdge


class Shape(Record):
    """What the diagram draws for a key. A folded node shares the element of its node, or its closed box."""

    key: str
    element: str
    """The id of the SVG element."""
    node: str
    """Its name for a breakpoint. Empty for a subagent, which is no node."""
    title: str
    """With the boxes around it, as in `researcher › model`."""
    is_folded: bool = False
    box: str = ""
    """`open` or `closed`, if there is a graph inside."""


class DiagramDrawing(Record):
    dot: str
    shapes: tuple[Shape, ...]
    edges: tuple[tuple[str, str, str], ...]
    """The element ids of each edge's start and end, and its own."""
    taken: tuple[tuple[str, int, str], ...] = ()
    """An edge's element id, how often it was taken, and the search that lists the threads that took it."""


class DrawDiagram(Request[DiagramDrawing]):
    """The graph, with the edges and subagents that a thread took. With no graph, only what its steps show."""

    thread: str | None = None
    boxes: tuple[tuple[str, bool], ...] = ()
    """Those that the user has opened or closed."""
    traffic: tuple[TakenEdge, ...] = ()
    """In place of a thread: the edges of an overview."""
    search: str = ""
    """That overview's."""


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
