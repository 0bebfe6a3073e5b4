"""What the diagram marks. Changing its DOT instead would lay the graph out again at every step."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from markupsafe import Markup

from forkpoint.service.requests.diagram import DiagramDrawing, Trail
from forkpoint.service.requests.finding import Route, SideBySide
from forkpoint.service.requests.standing import Position
from forkpoint_ui.page.markup import tag
from forkpoint_ui.page.panes import diagram
from forkpoint_ui.page.session import Session
from forkpoint_ui.page.tab_state import Breakpoints

_NAMED = 3


@dataclass
class Marks:
    """By element id."""

    looks: dict[str, list[str]] = field(default_factory=dict)
    """The elements that get each class of `diagram.css`."""
    visits: dict[str, int] = field(default_factory=dict)
    follow: list[str] = field(default_factory=list)
    """What to keep in view, by falling importance."""
    caption: list[tuple[str, str]] = field(default_factory=list)
    """Each look with its words. They also name what is folded away."""


class _Finder:
    def __init__(self, drawing: DiagramDrawing) -> None:
        self.shapes, self._edges = {shape.key: shape for shape in drawing.shapes}, drawing.edges

    def elements(self, keys: Iterable[str]) -> list[str]:
        return [*dict.fromkeys(self.shapes[key].element for key in keys if key in self.shapes)]

    def edges(self, pairs: Iterable[tuple[str, str]]) -> list[str]:
        ends = {tuple(self.shapes[key].element for key in pair if key in self.shapes) for pair in pairs}
        return [edge for start, end, edge in self._edges if (start, end) in ends]

    def titles(self, keys: Iterable[str]) -> str:
        titles = [self.shapes[key].title for key in keys if key in self.shapes]
        return ", ".join(titles[:_NAMED]) + (f" and {len(titles) - _NAMED} more" if titles[_NAMED:] else "")


def _step(find: _Finder, trail: Trail) -> Marks:
    due = () if trail.failed or trail.asking else trail.due
    states = {"ran": trail.ran, "next": due, "asks": trail.asking, "failed": trail.failed}
    looks = {look: find.elements(keys) for look, keys in states.items()}
    looks["around"] = find.elements(trail.around)
    looks["fails"] = find.elements((*trail.failed, *trail.fails_later))
    looks["leads"] = find.edges((start, end) for start in trail.ran for end in trail.due)
    own = {key: shape.element for key, shape in find.shapes.items() if not shape.is_folded}
    return Marks(
        looks,
        visits={own[key]: count for key, count in trail.visits if key in own},
        follow=find.elements((*trail.failed, *trail.asking, *trail.ran, *due, *reversed(trail.around))),
        caption=[
            (look, f"{look}: {titles}")
            for look in ("failed", "asks", "ran", "next")
            if (titles := find.titles(states[look]))
        ],
    )


def _routes(find: _Finder, compared: SideBySide) -> Marks:
    def taken(route: Route) -> set[str]:
        return {*find.elements(route.nodes), *find.edges(route.edges)}

    left, right = taken(compared.left), taken(compared.right)
    nodes = {*find.elements(compared.left.nodes)} ^ {*find.elements(compared.right.nodes)}
    return Marks(
        {"both": sorted(left & right), "left": sorted(left - right), "right": sorted(right - left)},
        follow=sorted(nodes),
        caption=[("left", compared.left.name), ("right", compared.right.name), ("both", "both")],
    )


def marks(
    drawing: DiagramDrawing, points: Breakpoints, trail: Trail, compared: SideBySide | None = None
) -> Marks:
    find = _Finder(drawing)
    found = _routes(find, compared) if compared else _step(find, trail)
    for look, nodes in (("before", points.before), ("after", points.after), ("recorded", points.recorded)):
        found.looks[look] = find.elements(shape.key for shape in drawing.shapes if shape.node in nodes)
    return found


def style(session: Session, position: Position | None = None, compared: SideBySide | None = None) -> Markup:
    """An unseen element, which brings the marks along with whichever pane follows the selection."""
    found = marks(
        diagram.drawing(session), session.breakpoints, position.trail if position else Trail(), compared
    )
    return tag("span.unseen", data_marks=json.dumps(asdict(found)))
