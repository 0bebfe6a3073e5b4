"""A thread's steps."""

from collections.abc import Iterator

from forkpoint.graphs import diagram, topology
from forkpoint.history import branches, lanes, search, timeline
from forkpoint.history.conditions import Condition
from forkpoint.history.point import History
from forkpoint.history.timeline import Step
from forkpoint.service.requests.timeline import (
    BranchTree,
    DrawGraph,
    FirstMention,
    GraphDrawing,
    ParseCondition,
    ReadBranchTree,
    StepsAround,
    TimelineStep,
    TreeRow,
    WatchSteps,
    WhereBecameTrue,
)
from forkpoint.service.service import Service, handles


def step_record(step: Step) -> TimelineStep:
    return TimelineStep(**step._asdict(), time=step.time)


def _travelled(history: History) -> topology.Topology:
    """The graph with the edges that this thread took. With no graph, only what its steps show."""
    steps = {step.id: step for step in timeline.timeline(history)}
    pairs = {
        (steps[step.parent_id].nodes, step.nodes)
        for step in steps.values()
        if step.kind == "loop" and step.parent_id in steps and steps[step.parent_id].kind == "loop"
    }
    return topology.topology(history.program, pairs)


@handles
def draw_graph(service: Service, request: DrawGraph) -> GraphDrawing:
    if request.thread is None:
        drawn = diagram.draw(topology.topology(service.opened.loaded.program, ()))
    else:
        history = service.opened.history(request.thread, is_urgent=True)
        drawn = history.derived("diagram", lambda: diagram.draw(_travelled(history)))
    edges = tuple((start, end, element) for (start, end), element in drawn.edge_ids.items())
    return GraphDrawing(drawn.dot, dict(drawn.ids), edges)


def _rows_inside(history: History, step_id: str) -> list[lanes.Row]:
    return lanes.rows(timeline.steps_inside(history.at(history.entry(step_id))))


@handles
def read_branch_tree(service: Service, request: ReadBranchTree) -> BranchTree:
    history, expanded = service.opened.history(request.thread, is_urgent=True), {*request.expanded}

    def placed(rows: list[lanes.Row], outer: int, passing: int) -> Iterator[TreeRow]:
        """`outer` is the lane that these rows start in, and `passing` how many lanes run beside them."""
        ids = {row.step.id for row in rows}
        for step, lane, opens, is_tip in rows:
            beside, time = outer + lane if lane or not outer else passing, step.time
            yield TreeRow(
                id=step.id,
                parent_id=step.parent_id,
                lane=outer + lane,
                passing=beside,
                opens=int(opens),
                is_first=int(step.parent_id not in ids),
                is_tip=int(is_tip),
                is_inner=int(outer > 0),
                nested=int(step.nested),
                kind=step.kind,
                nodes=step.nodes,
                summary=step.summary,
                mark=step.mark,
                second=int(time.timestamp()) if time else None,
            )
            if step.nested and step.id in expanded:
                inner = outer + lane + 1
                yield from placed(_rows_inside(history, step.id), inner, beside if is_tip else inner)

    rows = [*placed(lanes.rows(timeline.timeline(history)), 0, 0)]
    return BranchTree(
        rows, branches.names(history), [*service.opened.workspace.notes(request.thread, "note")]
    )


@handles
def steps_around(service: Service, request: StepsAround) -> list[str]:
    point = service.point(request.place)
    history, inside = point.history, {each.entry.id for each in point.nesting}
    steps, found = timeline.timeline(history), []
    for outer in point.nesting[:-1]:
        outer_id, parent = outer.entry.id, history.shown_parent(outer.entry)
        # A hidden step has no row of its own, so its parent's stands in.
        places = {step.id: n for n, step in enumerate(steps)}
        start = places.get(outer_id, places.get(parent.id if parent else "", 0))
        near = [step for step in steps[start:] if step.nested]
        near.sort(
            key=lambda step: (step.id not in request.expanded, outer_id not in (step.id, step.parent_id))
        )
        for step in near:
            steps = [row.step for row in _rows_inside(history, step.id)]
            if any(each.id in inside for each in steps):
                found.append(step.id)
                break
    return found


@handles
def watch_steps(service: Service, request: WatchSteps) -> dict[str, tuple[str, float | None]]:
    watched = service.thread(request.thread).watch(request.expression)
    return {step: (value.text, value.number) for step, value in watched.items()}


@handles
def first_mention(service: Service, request: FirstMention) -> str | None:
    history = service.opened.history(request.thread, is_urgent=True)
    return next((hit.step.id for hit in search.search(history, request.text)), None)


@handles
def where_became_true(service: Service, request: WhereBecameTrue) -> str | None:
    step = search.became_true(service.point(request.place), request.expression)
    return step.id if step else None


@handles
def parse_condition(service: Service, request: ParseCondition) -> str:
    return Condition(request.expression).text
