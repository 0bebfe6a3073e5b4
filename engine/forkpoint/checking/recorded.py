"""The tasks that a thread has recorded, and how each is found again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.graphs.program import qualified
from forkpoint.history import status
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import Task, tasks_of
from forkpoint.history.timeline import Step, steps
from forkpoint.opening.opened import Opened
from forkpoint.pregel import layout


@dataclass(frozen=True)
class Planned:
    """One task, named so that it is the same in an export and in another process."""

    thread: str
    step: str
    """The snapshot that it made, or for a task that failed, the one that it ran from."""
    node: str
    task: str
    """Its path among that step's tasks. Empty where a whole thread or step cannot be checked."""
    expected: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)
    """An output that stands in for the recorded one."""
    is_failed: bool = field(default=False, repr=False)
    """Tells a task that failed at `step` from one of the same node that made it."""


class Recorded(NamedTuple):
    step: Step
    start: Point
    task: Task

    @property
    def planned(self) -> Planned:
        node, is_failed = qualified(self.start.path, self.task.node), not self.task.finished
        return Planned(self.start.ledger.thread, self.step.id, node, self.task.path, is_failed=is_failed)


class Damage(NamedTuple):
    step: Step
    cause: str


def read_ahead(history: History) -> History:
    """A check comes to most of a thread's metadata, which would otherwise take a query for each step."""
    ledger = history.ledger
    entries = (entry for ns in ledger.namespaces() for entry in ledger.entries(ns).values())
    history.derived("metadata is read", lambda: ledger.read_metadata(entries))
    return history


def recorded_tasks(
    history: History, is_wanted: Callable[[str], bool], *, with_failed: bool
) -> Iterator[Recorded | Damage]:
    """The tasks that really ran, of the nodes that are wanted: the root graph's first, each oldest first."""
    history.refresh(unless_recent=True)
    ledger = history.ledger
    replayed = {event.task_id for event in ledger.layers[0].events(ledger.thread, ["recorded"])}
    for ns in ledger.namespaces():
        path, entries, seen = layout.node_path(ns), ledger.entries(ns), set[str]()
        for step in steps(history, [entry for _, entry in sorted(entries.items())]):
            start, found = ledger.parent(entries[step.id]), list[Recorded]()
            is_made = step.kind == "loop" and any(is_wanted(qualified(path, node)) for node in step.nodes)
            try:
                if start and is_made and start.id not in seen:
                    seen.add(start.id)
                    found += _finished(step, history.at(start))
                if with_failed and step.mark == "error":
                    found += _failed(step, history.at(entries[step.id]))
            except DamagedError as error:
                yield Damage(step, str(error))
                continue
            if step.mark == "damaged":
                yield Damage(step, step.summary)
            yield from (
                each for each in found if is_wanted(each.planned.node) and each.task.id not in replayed
            )


def _finished(step: Step, start: Point) -> list[Recorded]:
    acted = status.held(start)[0]
    return [Recorded(step, start, t) for t in tasks_of(start) if t.finished and t.path not in acted]


def _failed(step: Step, start: Point) -> list[Recorded]:
    return [Recorded(step, start, task) for task in tasks_of(start) if status.error_of(start, task)]


def locate(opened: Opened, planned: Planned) -> tuple[Point, Task]:
    """The task, and the snapshot that it ran from."""
    history = read_ahead(opened.history(planned.thread))
    own = history.at(history.entry(planned.step))

    def at(start: Point | None) -> list[tuple[Point, Task]]:
        return [
            (start, task)
            for task in (tasks_of(start) if start else ())
            if start and (task.path, qualified(start.path, task.node)) == (planned.task, planned.node)
        ]

    made = [] if planned.is_failed else [each for each in at(own.parent) if each[1].finished]
    if found := made or at(own):
        return found[0]
    raise ForkpointError(f"With today's graph, this step has no task of `{planned.node}`.")
