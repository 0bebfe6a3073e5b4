"""Runs one recorded task again, in a workspace of its own and with its graph as the root."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

from forkpoint import background
from forkpoint.graphs.program import Graph, Program
from forkpoint.history import lineage
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import Task, answers_of, tasks_of
from forkpoint.pregel import layout
from forkpoint.running.execution import Execution
from forkpoint.running.options import RunOptions
from forkpoint.running.starting import Order
from forkpoint.sources.rows import Origin, Stored, Write
from forkpoint.travel.draft import Draft
from forkpoint.travel.settings import Settings
from forkpoint.workspace.database import Database
from forkpoint.workspace.workspace import Workspace


class Again(NamedTuple):
    point: Point
    task: Task
    holds: list[str]


def _memory(point: Point) -> list[Stored]:
    """What the `checkpointer=True` subgraphs inside this snapshot's graph remember."""
    prefix = f"{layout.without_task_ids(point.entry.ns)}|" if point.entry.ns else ""
    path, rows = [each.entry for each in reversed(point.nesting)], []
    for ns, checkpoint_id in lineage.memory(point.ledger, path, own_step=False).items():
        if ns.startswith(prefix):
            draft = Draft(point.history.at(point.history.entry(checkpoint_id, ns)), ns.removeprefix(prefix))
            metadata = {"source": "update", "step": draft.step, "parents": {"": "earlier"}}
            state = point.codec.dump(draft.checkpoint, tuples=True)
            rows.append(Stored(draft.ns, draft.checkpoint["id"], None, metadata, state, Origin("replay")))
    return rows


@functools.lru_cache(8)
def _as_root(graph: Graph, root: Graph) -> Program:
    """Kept, because a program looks through the code of all its nodes."""
    own = {"store": root.store, "context_schema": root.context_schema, "interrupt_before_nodes": ()}
    return Program(graph.copy(own))


def _copied(point: Point, task: Task) -> tuple[Point, Program, str]:
    """The snapshot in a workspace of its own with only this task due, its graph, and its path there."""
    draft, codec = Draft(point, ""), point.codec
    root = point.history.program.graph if point.history.program else draft.graph
    program, child = _as_root(draft.graph, root), draft.checkpoint["id"]
    history = History(Ledger(point.ledger.thread, None, Workspace(Database(None), "", "", codec)), program)
    if layout.sends(draft.checkpoint):
        # The other Sends go, or checking a wide fan-out would prepare all of them for each one.
        draft.put(layout.TASKS, [task.send] if task.send else [])
    path, tasks = layout.send_path(0) if task.send else task.path, draft.tasks()
    writes = [
        Write(child, t.id, t.path, 0, layout.NO_WRITES, codec.dump(None)) for t in tasks if t.path != path
    ]
    if answers := answers_of(point, task):
        own = next(t for t in tasks if t.path == path)
        writes.append(Write(child, own.id, own.path, -4, layout.RESUME, codec.dump(answers)))
    metadata, memory = {"source": "update", "step": draft.step, "parents": {}}, _memory(point)
    row = Stored(
        "",
        child,
        None,
        metadata,
        codec.dump(draft.checkpoint, tuples=True),
        Origin("replay", memory={each.ns: each.id for each in memory}),
        writes=tuple(writes),
    )
    history.ledger.workspace.put(history.ledger.thread, [*memory, row])
    history.refresh()
    return history.at(history.entry(child, "")), program, path


class Alone:
    """The task's run, which the caller starts."""

    def __init__(
        self, point: Point, task: Task, settings: Settings, allow: frozenset[str], **more: Any
    ) -> None:
        """The tools in `allow` run for real. `more` is added to the `Order`."""
        start, program, self._path = _copied(point, task)
        self._history, options = start.history, RunOptions(single_step=True, allow=allow)
        order = Order(
            self._history, program, start, None, options, settings, is_unattended=True, stands_for=point
        )
        self.execution = Execution(replace(order, **more))

    def again(self) -> Again:
        """Once the run has ended."""
        self._history.refresh()
        start = self._history.at(self._history.entry(self.execution.start_id, ""))
        return Again(start, next(t for t in tasks_of(start) if t.path == self._path), self.execution.holds)


def run_alone(point: Point, task: Task, settings: Settings, allow: frozenset[str], **more: Any) -> Again:
    with background.hosting():
        alone = Alone(point, task, settings, allow, **more)
        background.wait_for(alone.execution.start().done)
    return alone.again()
