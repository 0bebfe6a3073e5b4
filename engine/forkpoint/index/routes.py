"""Which nodes a step led on to."""

from collections.abc import Iterator, Sequence

from forkpoint.history import status
from forkpoint.history.point import History
from forkpoint.history.tasks import Task, tasks_of
from forkpoint.history.timeline import Step
from forkpoint.pregel import layout


def _targets(history: History, task: Task) -> Iterator[str | None]:
    for write in task.output:
        if write.channel == layout.TASKS:
            yield getattr(history.codec.packed(write.blob), "node", None)
        else:
            yield layout.target(write.channel)


def edges_from(history: History, step: Step, children: Sequence[Step]) -> set[tuple[str, str]]:
    """`history` need have no state. An edge to a node that then failed or waits was taken too."""
    point = history.at(history.entry(step.id, step.ns))
    if len(step.nodes) > 1 and (parent := point.parent):
        # Of nodes that ran side by side, only their writes tell which led where.
        return {
            (task.node, end)
            for task in tasks_of(parent)
            if task.finished
            for end in [*filter(None, _targets(history, task))] or [layout.END]
        }
    ends = [node for child in children for node in child.nodes] or status.next_nodes(point)
    return {(start, end) for start in step.nodes for end in ends or [layout.END]}
