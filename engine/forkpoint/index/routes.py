"""Which nodes a step led on to."""

from collections.abc import Iterator, Sequence

from forkpoint.history import status
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import Task, tasks_of
from forkpoint.history.timeline import Step
from forkpoint.pregel import layout


def _targets(history: History, task: Task) -> Iterator[str | None]:
    for write in task.output:
        if write.channel == layout.TASKS:
            yield getattr(history.codec.packed(write.blob), "node", None)
        else:
            yield layout.target(write.channel)


def _may_go_on(point: Point, step: Step) -> bool:
    """The writes of most last steps show that nothing follows, which saves reading the checkpoint."""
    writes = point.parent.writes if point.parent and not step.mark else []
    return not writes or any(each.channel == layout.TASKS or layout.target(each.channel) for each in writes)


def follows_a_gap(history: History, step: Step) -> bool:
    """The steps before it were pruned, or never stored, as with `durability="exit"`."""
    ledger, entry = history.ledger, history.entry(step.id, step.ns)
    parent = ledger.parent(entry)
    return step.kind == "loop" and (parent is None or ledger.step(entry) > ledger.step(parent) + 1)


def edges_from(history: History, step: Step, children: Sequence[Step]) -> set[tuple[str, str]]:
    """`history` need have no state. An edge to a node that then failed or waits was taken too."""
    point = history.at(history.entry(step.id, step.ns))
    if len(step.nodes) > 1:
        parent = None if follows_a_gap(history, step) else point.parent
        # Of nodes that ran side by side, only their writes tell which led where.
        return {
            (task.node, end)
            for task in (tasks_of(parent) if parent else ())
            if task.finished
            for end in [*filter(None, _targets(history, task))] or [layout.END]
        }
    ends = [node for child in children if not follows_a_gap(history, child) for node in child.nodes]
    if not ends and (follows_a_gap(history, step) or _may_go_on(point, step)):
        ends = [*status.next_nodes(point)]
    return {(start, end) for start in step.nodes for end in ends or [layout.END]}
