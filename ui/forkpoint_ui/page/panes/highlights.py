"""Marks the diagram with CSS. Changing its DOT instead would lay the graph out again at every step."""

from collections.abc import Iterable, Iterator

from markupsafe import Markup

from forkpoint.service.requests.diagram import DiagramDrawing, DrawDiagram
from forkpoint.service.requests.finding import Route, SideBySide
from forkpoint.service.requests.standing import Position
from forkpoint_ui.page.markup import tag
from forkpoint_ui.page.session import Session
from forkpoint_ui.page.tab_state import Breakpoints

_RAN = "fill: var(--good-wash); stroke: var(--good); stroke-width: 1.6"
_NEXT = "fill: var(--wash); stroke: var(--accent); stroke-width: 2.4"
_LEADS_THERE = "stroke: var(--accent); stroke-width: 2"


def _rule(ids: Iterable[str | None], style: str, part: str = ":is(path, ellipse, polygon)") -> str:
    """Only the diagram's own synthetic ids get here, never a name."""
    found = sorted({f"#{each}" for each in ids if each})
    return f".st-key-diagram :is({', '.join(found)}) > {part} {{ {style} }}" if found else ""


def _step(drawing: DiagramDrawing, position: Position) -> Iterator[str]:
    path = position.path
    due = {":".join((*path, node)) for node in position.next or ["__end__"]}
    ran = {":".join((*path, node)) for node in position.step.nodes}
    around = [":".join(path[: depth + 1]) for depth in range(len(path))]
    yield _rule(map(drawing.ids.get, ran), _RAN)
    yield _rule(map(drawing.ids.get, due), _NEXT)
    yield _rule(map(drawing.ids.get, around), _LEADS_THERE)
    yield _rule((edge for start, end, edge in drawing.edges if start in ran and end in due), _LEADS_THERE)


def _taken(drawing: DiagramDrawing, route: Route) -> set[str | None]:
    edges = (edge for start, end, edge in drawing.edges if (start, end) in route.edges)
    return {*map(drawing.ids.get, route.nodes), *edges}


def _routes(drawing: DiagramDrawing, compared: SideBySide) -> Iterator[str]:
    left, right = _taken(drawing, compared.left), _taken(drawing, compared.right)
    for ids, colour in ((left & right, "ink"), (left - right, "accent"), (right - left, "other")):
        yield _rule(ids, f"stroke: var(--{colour}); stroke-width: {1.6 if colour == 'ink' else 3}")


def marks(
    drawing: DiagramDrawing,
    points: Breakpoints,
    position: Position | None,
    compared: SideBySide | None = None,
) -> Markup:
    rules = [*(_routes(drawing, compared) if compared else _step(drawing, position) if position else ())]
    stops = map(drawing.ids.get, points.before | points.after)
    rules.append(_rule(stops, "fill: var(--bad); font-weight: 700; text-decoration: underline", "text"))
    rules.append(_rule(map(drawing.ids.get, points.recorded), "stroke-dasharray: 4 3"))
    near = [":".join((*position.path, n)) for n in (*position.step.nodes, *position.next)] if position else []
    current = next(filter(None, map(drawing.ids.get, near)), None)
    return tag("style", Markup("".join(rules)), data_current=current)


def style(session: Session, position: Position | None = None, compared: SideBySide | None = None) -> Markup:
    return marks(session.recall(DrawDiagram(session.thread_id)), session.breakpoints, position, compared)
