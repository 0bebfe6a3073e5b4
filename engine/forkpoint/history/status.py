"""How things stand at a snapshot: what runs next, what failed, and why nothing is running."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from forkpoint.graphs.program import qualified
from forkpoint.history import questions
from forkpoint.history.plans import record_of
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, inner_heads, is_open, runs_in, tasks_of
from forkpoint.pregel import layout
from forkpoint.sources.rows import RunRecord, RunStatus
from forkpoint.values.codec import one_of_many
from forkpoint.values.plain import text_of
from forkpoint.values.secrets import scrub, secrets_in

StatusName = RunStatus | Literal["ready", "unfinished", "past"]


@dataclass(frozen=True)
class Status:
    name: StatusName
    detail: str = ""


@dataclass(frozen=True)
class TaskReport:
    id: str
    node: str
    input: Any
    """A `Send`'s argument. None for a node that reads the state."""
    output: dict[str, Any] | None
    """What it wrote to the state, before reducers. None if it has not finished."""
    error: str | None


def held(point: Point) -> tuple[set[str], list[str]]:
    """After acting as one of several tasks: their paths, and the nodes that wait for the step's end."""
    record = record_of(point.ledger, point.entry)
    return {*record.held}, record.plan.after_held if record.plan else []


def next_nodes(point: Point) -> tuple[str, ...]:
    done, later = held(point)
    due = [task.node for task in tasks_of(point) if task.path not in done]
    return (*due, *(node for node in later if node not in due))


def due_nodes(point: Point) -> tuple[str, ...]:
    """`next_nodes` without the tasks that finished before the step failed or paused, which a run keeps."""
    tasks = tasks_of(point)
    if not is_open(point) or all(task.finished for task in tasks):
        return next_nodes(point)
    done, later = held(point)
    due = [task.node for task in tasks if not task.finished and task.path not in done]
    return (*due, *(node for node in later if node not in due))


def waiting(point: Point) -> list[str]:
    """The full names of the nodes that a continued run would start with."""
    found: list[str] = []
    for task in tasks_of(point):
        if not task.finished:
            heads = inner_heads(point, task) if len(point.ledger.namespaces()) > 1 else []
            found += [node for head in heads for node in waiting(head)] or [qualified(point.path, task.node)]
    return [*dict.fromkeys(found)]


def kept(point: Point) -> list[str]:
    """The full names of the finished tasks that a run from here does not repeat, unless told to."""
    return [*dict.fromkeys(qualified(its.path, task.node) for its, task in kept_tasks(point))]


def kept_tasks(point: Point) -> Iterator[tuple[Point, Task]]:
    """Each with the snapshot that it ran from."""
    for outer, inner in itertools.pairwise(point.nesting):
        yield from _finished(outer, [task for task in tasks_of(outer) if not runs_in(task, inner.entry.ns)])
    if is_open(point):
        yield from _finished(point, tasks_of(point))


def _finished(point: Point, tasks: Sequence[Task]) -> Iterator[tuple[Point, Task]]:
    acted = held(point)[0]
    for task in tasks:
        if not task.finished:
            yield from _finished(point, task.calls)
            for head in inner_heads(point, task):
                yield from _finished(head, tasks_of(head))
        elif task.path not in acted:
            yield point, task


def _was_left(point: Point) -> bool:
    """Whether the task that ran this subgraph has ended without it, as after `Command(graph=PARENT)`."""
    return any(
        not is_open(outer) or any(task.finished and runs_in(task, inner.entry.ns) for task in tasks_of(outer))
        for outer, inner in itertools.pairwise(point.nesting)
    )


def missing_nodes(point: Point) -> list[str]:
    """Pending nodes that today's graph does not have."""
    graph = point.graph
    return [*dict.fromkeys(task.node for task in tasks_of(point) if graph and task.node not in graph.nodes)]


def last_run(point: Point) -> RunRecord | None:
    return next((run for run in reversed(point.ledger.runs()) if run.stop_id == point.entry.id), None)


def error_of(point: Point, task: Task) -> str | None:
    write = None if task.finished else task.control(layout.ERROR)
    return shown_error(point.codec.fresh(write.blob), point.ledger.metadata(point.entry)) if write else None


def shown_error(stored: object, metadata: Mapping[str, Any]) -> str | None:
    """Without the secrets that the metadata of its checkpoint holds."""
    text = scrub(text_of(stored), secrets_in(metadata))
    # A sibling's failure cancels a task, which is no failure of its own.
    return None if text.startswith("CancelledError") else text


def error(point: Point) -> str | None:
    if any(write.channel == layout.ERROR for write in point.writes):
        for task in tasks_of(point):
            if text := error_of(point, task):
                return text
    run = last_run(point)
    return run.reason if run and run.status == "failed" else None


def traceback(point: Point) -> str | None:
    run = last_run(point.nesting[0]) if error(point) else None
    return run.traceback if run and run.traceback else None


def report(point: Point, task: Task) -> TaskReport:
    codec = point.codec
    output: dict[str, Any] = {}
    for write in task.output:
        if layout.is_state(write.channel):
            key, value = (
                layout.state_key(write.channel),
                codec.masked(one_of_many(codec.fresh, write.blob), write.channel),
            )
            both_lists = isinstance(output.get(key), list) and isinstance(value, list)
            output[key] = output[key] + value if both_lists else value
    given = codec.copy(codec.masked(task.send.arg)) if task.send else None
    return TaskReport(task.id, task.node, given, output if task.finished else None, error_of(point, task))


def status(point: Point) -> Status:
    ledger, entry = point.ledger, point.entry
    root = point.nesting[0].entry
    is_tip = not ledger.children(entry)
    running = {run.start_id for run in ledger.runs() if run.status == "running"}
    is_taken_up = root.id in running or not last_run(point.nesting[0])
    may_run = is_tip and running and not ledger.children(root) and is_taken_up
    # A new thread's run began before there was any checkpoint.
    if may_run and any(start in running for start in ("", *(each.id for each in ledger.ancestry(root)))):
        return Status("running", ", ".join(waiting(point)))
    if failure := error(point):
        return Status("failed", failure)
    if asked := [a.question for a in questions.askings(point) if a.question.pending]:
        return Status("paused", f"{', '.join(dict.fromkeys(q.node for q in asked))} asks")
    if not tasks_of(point):
        return Status("done")
    if not is_tip or _was_left(point):
        return Status("past")
    run, nodes = last_run(point.nesting[0]), ", ".join(waiting(point))
    if run and run.status in ("paused", "stopped", "limit"):
        return Status(run.status, run.reason or f"before {nodes}")
    if entry.ours:
        return Status("ready" if entry.is_fork else "stopped", f"before {nodes}")
    return Status("unfinished", f"before {nodes}")
