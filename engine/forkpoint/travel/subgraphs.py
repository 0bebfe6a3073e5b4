"""Which of the subgraphs that one task ran are still there after a fork in one of them."""

from collections.abc import Collection, Mapping, Sequence

from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, tasks_of
from forkpoint.history.tree import Entry
from forkpoint.pregel import layout

Enclosed = Mapping[str, Sequence[Entry]]


def in_call_order(task: Task, enclosed: Enclosed) -> list[str]:
    """A task may have been resumed on another machine, so time decides only where nothing else does."""
    numbers = {ns: layout.call_number(task.ns, ns) for ns in enclosed}
    if None not in numbers.values():
        return sorted(enclosed, key=lambda ns: numbers[ns] or 0)
    paths = {ns: call.path for ns in enclosed for call in task.calls if ns == call.ns}
    return sorted(enclosed, key=lambda ns: paths[ns] if len(paths) == len(enclosed) else enclosed[ns][0].id)


def surviving(
    point: Point, order: Sequence[str], enclosed: Enclosed, picked: Collection[str], *, went_on: bool
) -> list[str]:
    """Those that cannot depend on the `picked` ones. `went_on`: the task got past the fork's place."""
    if not picked:
        return [] if went_on else [*order]
    if not went_on and all(tasks_of(point.history.at(enclosed[ns][-1])) for ns in picked):
        # They have not returned yet, so all others came before or run beside them.
        return [*order]
    calls = {ns: point.ledger.metadata(enclosed[ns][0]).get(layout.TOOL_CALL_ID) for ns in order}
    last = max(map(order.index, picked))
    own = {calls[ns] for ns in picked}
    return [ns for position, ns in enumerate(order) if position <= last or calls[ns] not in own]
