"""The tasks that run from a snapshot, what each wrote, and the subgraph steps inside it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langgraph.types import Interrupt, Send

from forkpoint.graphs.program import Graph
from forkpoint.history.point import Point
from forkpoint.history.tree import Entry
from forkpoint.pregel import checkpoints, layout
from forkpoint.sources.rows import PLAIN_FORKS, Write

_UNFINISHED_CALLS = 200


@dataclass(frozen=True)
class Task:
    id: str
    node: str
    ns: str
    """The namespace of what it runs; its interrupts' ids come from this."""
    path: str
    send: Send | None = None
    writes: tuple[Write, ...] = ()
    calls: tuple["Task", ...] = ()
    """The `@task` functions it called that have written anything or run a subgraph."""
    unnamed_calls: int = 0
    """How many more have finished, whose functions' names the code does not reveal."""

    @property
    def output(self) -> list[Write]:
        return [write for write in self.writes if write.channel not in layout.CONTROL]

    @property
    def finished(self) -> bool:
        return bool(self.output)

    def control(self, channel: str) -> Write | None:
        return next((write for write in self.writes if write.channel == channel), None)


def pending(checkpoint: Mapping[str, Any], graph: Graph | None, ns: str, step: int) -> list[Task]:
    """The tasks that a checkpoint makes due, including those of nodes that the graph no longer has."""
    triggers: dict[str, Any] = {name: node.triggers for name, node in graph.nodes.items()} if graph else {}
    known = layout.known_triggers(checkpoint)
    if graph:
        known.pop(layout.START, None)
    triggers |= {node: channels for node, channels in known.items() if node not in triggers}
    found = []
    for index, send in enumerate(layout.sends(checkpoint)):
        task_id = layout.send_id(checkpoint, ns, step, send.node, index)
        found.append(
            Task(task_id, send.node, layout.task_ns(ns, send.node, task_id), layout.send_path(index), send)
        )
    for node in layout.pulls(checkpoint, triggers):
        task_id = layout.pull_id(checkpoint, ns, step, node, triggers[node])
        found.append(Task(task_id, node, layout.task_ns(ns, node, task_id), layout.pull_path(node)))
    return found


def by_task(writes: Sequence[Write]) -> dict[str, list[Write]]:
    found: dict[str, list[Write]] = {}
    for write in writes:
        if write.task_id != layout.NULL_TASK and not layout.is_update_path(write.task_path):
            found.setdefault(write.task_id, []).append(write)
    return found


def tasks_of(point: Point) -> list[Task]:
    if "tasks" not in point.cache:
        point.cache["tasks"] = _with_writes(point)
    found: list[Task] = point.cache["tasks"]
    return found


def with_calls(tasks: Sequence[Task]) -> Iterator[Task]:
    """Each task, followed by its `@task` calls."""
    for task in tasks:
        yield task
        yield from with_calls(task.calls)


def _with_writes(point: Point) -> list[Task]:
    ns, written = point.entry.ns, by_task(point.writes)
    due = pending(point.checkpoint, point.graph, ns, point.step)
    if checkpoints.format_of(point.checkpoint) < 3 and not point.graph:
        # Old triggers are named after the node they come from, so only the next step tells where to.
        due += [Task("", node, "", "") for node in _ran_next(point) if node not in {t.node for t in due}]
    # A task's id depends on its node's edges, which may have changed or be unknown. Its path does not.
    ids = {writes[0].task_path: task_id for task_id, writes in written.items() if writes[0].task_path}
    if len(due) == len(written) == 1 and not ids and checkpoints.format_of(point.checkpoint) < 4:
        ids = {due[0].path: next(iter(written))}
    found = []
    for task in due:
        task_id = task.id if task.id in written else ids.get(task.path, task.id)
        own = tuple(written.pop(task_id, ()))
        found.append(replace(task, id=task_id, ns=layout.task_ns(ns, task.node, task_id), writes=own))
    has_calls = written or any("|" in inner for t in found for inner in point.ledger.namespaces_in(t.ns))
    return [_find_calls(point, task, task.node, written) for task in found] if has_calls else found


def _ran_next(point: Point) -> list[str]:
    child = next((c for c in point.ledger.children(point.entry) if point.ledger.kind(c) == "loop"), None)
    return layout.ran_between(point.checkpoint, point.history.at(child).checkpoint) if child else []


def _find_calls(point: Point, caller: Task, node: str, unclaimed: dict[str, list[Write]]) -> Task:
    """Find the caller's `@task` calls among the writes, by working out the ids they would have."""
    program, graph = point.history.program, point.graph
    if program is None:
        return caller
    paths = [writes[0].task_path for writes in unclaimed.values()]
    has_paths = all(paths)
    if not has_paths:
        paths = [layout.call_path(caller.path, index) for index in range(len(paths) + _UNFINISHED_CALLS)]
    paths = [path for path in paths if (layout.call_of(path) or "?")[0] == caller.path]
    names = [*program.task_names]
    if paths and graph and node in graph.nodes and (has_paths or _results(unclaimed)):
        names += program.names_in(graph, node)
    calls: list[Task] = []
    for path in paths:
        for name in (*(call.node for call in calls[-1:]), *names):
            task_id = layout.call_id(point.checkpoint, caller.ns, point.step, name, path)
            if task_id in unclaimed:
                ns = layout.task_ns(caller.ns, name, task_id)
                calls.append(Task(task_id, name, ns, path, writes=tuple(unclaimed.pop(task_id))))
                break
    calls += _under_way(point, caller, {call.id for call in calls})
    return replace(
        caller,
        unnamed_calls=sum(write.task_path in paths for write in _results(unclaimed)) if paths else 0,
        calls=tuple(_find_calls(point, call, node, unclaimed) for call in calls),
    )


def _under_way(point: Point, caller: Task, known: set[str]) -> Iterator[Task]:
    """The calls that have written nothing yet, and show only in their subgraphs' namespaces."""
    prefix = f"{caller.ns}|"
    inside = (ns.removeprefix(prefix) for ns in point.ledger.namespaces_in(caller.ns) if ns != caller.ns)
    for part in dict.fromkeys(rest.partition("|")[0] for rest in inside):
        name, _, task_id = part.rpartition(":")
        for index in range(len(known) + _UNFINISHED_CALLS) if name and task_id not in known else ():
            path = layout.call_path(caller.path, index)
            if layout.call_id(point.checkpoint, caller.ns, point.step, name, path) == task_id:
                yield Task(task_id, name, prefix + part, path)
                break


def _results(writes: Mapping[str, Sequence[Write]]) -> list[Write]:
    return [write for own in writes.values() for write in own if write.channel == layout.RETURN]


def asked_by(point: Point, task: Task) -> list[Interrupt]:
    write = task.control(layout.INTERRUPT)
    stored = point.codec.fresh(write.blob) if write else []
    return [
        item
        for item in (stored if isinstance(stored, list | tuple) else [stored])
        if isinstance(item, Interrupt)
    ]


def answers_of(point: Point, task: Task) -> list[Any]:
    write = task.control(layout.RESUME)
    stored = point.codec.fresh(write.blob) if write else []
    return stored if isinstance(stored, list) else [stored]


def question_ids(point: Point, task: Task) -> list[str]:
    """The id of each question that the task has an answer to, and of its next one."""
    has_ended = task.finished or task.control(layout.ERROR) is not None
    return layout.question_ids(task.ns, len(answers_of(point, task)), has_ended=has_ended)


def continuations(point: Point) -> Iterator[Point]:
    """The children that took over this snapshot's unfinished step as it was, oldest first."""
    for child in point.ledger.children(point.entry):
        if child.origin and child.origin.carried and child.origin.action in PLAIN_FORKS:
            yield point.history.at(child)


def is_open(point: Point) -> bool:
    """Whether the step from here was left unfinished, so that its results so far still count.

    It stays so when a branch completes it: this snapshot is still the one that failed or paused.
    """
    ledger = point.ledger
    return not any(ledger.kind(child) == "loop" for child in ledger.children(point.entry))


def still_waits(point: Point) -> bool:
    """Whether the step from here has been completed neither in place nor by a plain continuation."""
    outer = point.enclosing
    return (
        is_open(point) and all(map(still_waits, continuations(point))) and (not outer or still_waits(outer))
    )


def holds_handed_on(point: Point) -> bool:
    """Whether a change took over results or answers. A run in place would mix its own with them."""
    origin = point.entry.origin
    if not origin or not origin.carried or origin.action == "replay":
        return False
    return bool(point.writes or point.ledger.enclosed(point.entry))


def runs_in(task: Task, ns: str) -> bool:
    """Whether the namespace is that of a subgraph which the task, or one of its calls, runs."""
    own = layout.without_task_ids(task.ns) if layout.is_memory(ns) else task.ns
    return f"{ns}|".startswith(f"{own}|")


def inner_heads(point: Point, task: Task) -> list[Point]:
    """The newest snapshot of each subgraph that the task ran."""
    return [point.history.at(inside[-1]) for inside in point.ledger.enclosed(point.entry, task.ns).values()]


def inner_entries(point: Point, node: str | None = None, *, continued: bool = False) -> list[Entry]:
    """The subgraph checkpoints of this step, with those before a fork inside, oldest first."""
    ledger = point.ledger
    found: dict[str, Entry] = {}
    for task in tasks_of(point) if len(ledger.namespaces()) > 1 else ():
        for inside in ledger.enclosed(point.entry, task.ns).values() if node in (None, task.node) else ():
            earlier = []
            for entry in ledger.ancestry(inside[0]):
                earlier.append(entry)
                if ledger.kind(entry) == "input":
                    break
            found |= {entry.id: entry for entry in (*reversed(earlier), *inside)}
    if continued and is_open(point) and (child := next(continuations(point), None)):
        found |= {entry.id: entry for entry in inner_entries(child, node, continued=True)}
    return [entry for entry in found.values() if not point.history.is_hidden(entry)]
