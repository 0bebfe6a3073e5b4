"""Marks the diagram with CSS. Changing its DOT instead would lay the graph out again at every step."""

import itertools
from collections.abc import Iterable, Iterator

from markupsafe import Markup

from forkpoint import Comparison, Diagram, Snapshot
from forkpoint_ui.page.markup import tag
from forkpoint_ui.page.session import Session

_RAN = "fill: var(--good-wash); stroke: var(--good); stroke-width: 1.6"
_NEXT = "fill: var(--wash); stroke: var(--accent); stroke-width: 2.4"


def _rule(ids: Iterable[str | None], style: str, part: str = ":is(path, ellipse, polygon)") -> str:
    """Only the diagram's own synthetic ids get here, never a name."""
    found = [f"#{each}" for each in ids if each]
    return f".st-key-diagram :is({', '.join(found)}) > {part} {{ {style} }}" if found else ""


def _step(diagram: Diagram, snapshot: Snapshot) -> Iterator[str]:
    path = snapshot.path
    due = [":".join((*path, node)) for node in snapshot.next or ["__end__"]]
    ran = [":".join((*path, node)) for node in snapshot.nodes]
    around = [":".join(path[: depth + 1]) for depth in range(len(path))]
    yield _rule(map(diagram.ids.get, ran), _RAN)
    yield _rule(map(diagram.ids.get, {*due}), _NEXT)
    yield _rule(map(diagram.ids.get, around), "stroke: var(--accent); stroke-width: 2")
    yield _rule(
        map(diagram.edge_ids.get, itertools.product(ran, {*due})), "stroke: var(--accent); stroke-width: 2"
    )


def _paths(diagram: Diagram, comparison: Comparison) -> Iterator[str]:
    taken: list[set[str | None]] = []
    for side in ("left", "right"):
        steps = [getattr(pair, side) for pair in comparison.pairs]
        nodes = [step.nodes for step in steps if step and step.kind in ("loop", "act_as")]
        edges = {
            edge for before, after in itertools.pairwise(nodes) for edge in itertools.product(before, after)
        }
        taken.append(
            {*map(diagram.edge_ids.get, edges), *(diagram.ids.get(n) for made in nodes for n in made)}
        )
    left, right = taken
    for ids, colour in ((left & right, "ink"), (left - right, "accent"), (right - left, "other")):
        yield _rule(ids, f"stroke: var(--{colour}); stroke-width: {1.6 if colour == 'ink' else 3}")


def style(session: Session, snapshot: Snapshot | None, comparison: Comparison | None = None) -> Markup:
    diagram, points = (session.thread or session.debugger).diagram(), session.breakpoints
    rules = [*(_paths(diagram, comparison) if comparison else _step(diagram, snapshot) if snapshot else ())]
    stops = map(diagram.ids.get, points.before | points.after)
    rules.append(_rule(stops, "fill: var(--bad); font-weight: 700; text-decoration: underline", "text"))
    rules.append(_rule(map(diagram.ids.get, points.recorded), "stroke-dasharray: 4 3"))
    near = (
        [":".join((*snapshot.path, node)) for node in (*snapshot.nodes, *snapshot.next)] if snapshot else []
    )
    current = next(filter(None, map(diagram.ids.get, near)), None)
    return tag("style", Markup("".join(rules)), data_current=current)
