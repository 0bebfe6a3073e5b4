"""The graph as a picture, and a snapshot's place in it."""

from forkpoint.graphs.diagram import Diagram, title_of
from forkpoint.graphs.middleware import hook_of
from forkpoint.graphs.topology import Succession, Topology, key_of, name_of, parts_of, topology
from forkpoint.history import status, timeline, visits
from forkpoint.history.point import History, Point
from forkpoint.pregel.layout import END
from forkpoint.service.requests.diagram import DiagramDrawing, DrawDiagram, Shape, Trail
from forkpoint.service.requests.overview import TakenEdge
from forkpoint.service.service import Service, handles
from forkpoint.survey.narrowing import narrowed


def _travelled(history: History) -> tuple[Topology, set[str]]:
    seen = visits.successions(history)
    return topology(history.program, seen), {*seen}


def topology_for(service: Service, thread: str | None) -> tuple[Topology, set[str] | None]:
    """The graph as far as the code and the thread show it, and the boxes that the thread entered."""
    if thread is None:
        return topology(service.opened.loaded.program, {}), None
    history = service.opened.history(thread, is_urgent=True)
    return history.derived("topology", lambda: _travelled(history))


def _topology_of_traffic(service: Service, request: DrawDiagram) -> tuple[Topology, set[str]]:
    seen: dict[str, set[Succession]] = {}
    for edge in request.traffic:
        box, node, _ = parts_of(edge.start)
        seen.setdefault(box, set()).add(((node,), (parts_of(edge.end)[1],)))
    return topology(service.opened.loaded.program, seen), {*seen}


def _taken(drawn: Diagram, request: DrawDiagram) -> tuple[tuple[str, int, str], ...]:
    """Where middleware is folded, one line stands for several edges."""
    lines: dict[str, list[TakenEdge]] = {}
    for edge in request.traffic:
        for line in drawn.drawn_for(edge.start, edge.end):
            lines.setdefault(line, []).append(edge)
    return tuple(
        (
            line,
            sum(each.times for each in edges),
            narrowed(request.search, "edge", *(each.name for each in edges)),
        )
        for line, edges in lines.items()
    )


def full_title(key: str) -> str:
    box = parts_of(key)[0]
    return f"{full_title(box)} › {title_of(key)}" if box else title_of(key)


def _folded_title(key: str) -> str:
    """The picture only counts middleware, so its caption says where that ran."""
    box, node, agent = parts_of(key)
    if agent or not (hook := hook_of(node)):
        return full_title(key)
    title = f"middleware {hook.moment.replace('_', ' ')}"
    return f"{full_title(box)} › {title}" if box else title


@handles
def draw_diagram(service: Service, request: DrawDiagram) -> DiagramDrawing:
    shown = (
        _topology_of_traffic(service, request) if request.traffic else topology_for(service, request.thread)
    )
    drawn = Diagram(*shown, dict(request.boxes), is_roomy=bool(request.traffic))
    boxes = dict.fromkeys(drawn.boxes, "closed") | dict.fromkeys(drawn.open, "open")
    shapes = (
        Shape(
            key,
            element,
            node="" if parts_of(key)[2] else name_of(key),
            title=full_title(key) if drawn.shown[key] == key else _folded_title(key),
            is_folded=drawn.shown[key] != key,
            box=boxes.get(key, ""),
        )
        for key, element in drawn.ids.items()
    )
    edges = tuple((start, end, element) for (start, end), element in drawn.edge_ids.items())
    return DiagramDrawing(drawn.dot, tuple(shapes), edges, _taken(drawn, request))


def trail(point: Point) -> Trail:
    """A preview gets only its place, since the rest would read the thread anew at each change of the form."""
    is_saved = len(point.ledger.layers) == 1
    boxes = [visits.box_of(point.history, each.entry) for each in point.nesting]
    return Trail(
        ran=tuple(key_of(boxes[-1], node) for node in timeline.step_of(point).nodes),
        due=tuple(key_of(boxes[-1], node) for node in dict.fromkeys(status.due_nodes(point) or [END])),
        around=tuple({key: None for box in boxes if box for key in (key_of(*parts_of(box)[:2]), box)}),
        failed=tuple(dict.fromkeys(visits.failed(point))),
        asking=tuple(dict.fromkeys(visits.asking(point))),
        fails_later=tuple(visits.fails_later(point)) if is_saved else (),
        visits=tuple(visits.visits(point).items()) if is_saved else (),
    )
