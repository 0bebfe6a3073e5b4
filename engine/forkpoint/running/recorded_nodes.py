"""Lets a whole node answer from what it did on another branch, so that none of its code runs."""

import threading
from collections.abc import Iterator
from typing import Any

from langgraph.types import Command

from forkpoint.errors import DamagedError
from forkpoint.history import state
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import Task, tasks_of
from forkpoint.history.timeline import steps
from forkpoint.history.tree import Entry
from forkpoint.messages import calls, chat
from forkpoint.pregel import checkpoints, layout
from forkpoint.running.gate import Gate
from forkpoint.running.scope import Scope
from forkpoint.values.diff import same
from forkpoint.values.plain import essence


class RecordedNodes:
    def __init__(self, history: History, gate: Gate) -> None:
        """`history` is this object's own."""
        self._history, self._gate = history, gate
        self._lock = threading.Lock()

    def replay(self, scope: Scope) -> None:
        """Give the task its recorded output, or hold it."""
        with self._lock:
            if not (scope.is_stored and self._found(scope)):
                raise scope.hold(f"nothing recorded matches {scope.name}")
        self._gate.mark(scope)

    def _found(self, scope: Scope) -> bool:
        history, live = self._history, scope.task
        history.refresh()
        ns, checkpoint_id = live.checkpoint
        entry = history.ledger.entries(ns).get(checkpoint_id)
        point = entry and history.at(entry)
        task = point and next((each for each in tasks_of(point) if each.path == live.path), None)
        if not point or not task:
            return False
        if _runs_tools(point, task):
            if output := self._tool_output(scope, point, task):
                live.give_output(output)
            return bool(output)
        if writes := _recorded_writes(point, task):
            live.give_writes(writes)
        return bool(writes)

    def _tool_output(self, scope: Scope, point: Point, task: Task) -> list[Command[Any]]:
        """The calls are matched one by one, since the messages around them differ from run to run."""
        values = state.keyed(point, point.codec.fresh)
        keys = {each.call.id: each.key for each in calls.latest(values)}
        is_bare = bool(point.graph and layout.ROOT in point.graph.channels)
        output = []
        for ruling in self._gate.recorded(scope, calls.due_to(point, task)) or ():
            outcome, _ = self._gate.refit(ruling, lambda: values)
            key = keys.get(ruling.call.id, "messages")
            for part in outcome if isinstance(outcome, list) else [outcome]:
                if not isinstance(part, Command) and not chat.read(part):
                    return []
                update = [part] if is_bare else {key: [part]}
                output.append(part if isinstance(part, Command) else Command(update=update))
        return output


def _input_of(point: Point, task: Task) -> Any:
    if task.send or not point.graph:
        return task.send and task.send.arg
    reads = point.graph.nodes[task.node].channels
    names = [reads] if isinstance(reads, str) else reads
    values = state.keyed(point) | {layout.START: checkpoints.values(point.checkpoint).get(layout.START)}
    return {name: values.get(layout.state_key(name)) for name in names}


def _steps_made(history: History, path: tuple[str, ...], node: str) -> list[Entry]:
    ledger = history.ledger
    places = [ns for ns in ledger.namespaces() if layout.node_path(ns) == path]
    every = steps(history, [entry for ns in places for entry in ledger.entries(ns).values()])
    made = [ledger.entries(s.ns)[s.id] for s in every if s.kind == "loop" and node in s.nodes]
    ledger.read_metadata(made)
    return made


def _earlier_runs(point: Point, task: Task) -> Iterator[tuple[Point, Task]]:
    """The finished tasks of the same node: the nearest step's first, and there the one in the same place."""
    history, ledger, place = point.history, point.ledger, (point.path, task.node)
    made, next_step = history.derived(("made", place), lambda: _steps_made(history, *place)), point.step + 1
    for entry in sorted(made, key=lambda entry: (entry.ns, abs(ledger.step(entry) - next_step), entry.id)):
        try:
            if start := history.at(entry).parent:
                own = [other for other in tasks_of(start) if other.node == task.node]
                own.sort(key=lambda other: other.path != task.path)
                yield from ((start, other) for other in own if other.finished)
        except DamagedError:
            continue


def _recorded_writes(point: Point, task: Task) -> list[tuple[str, Any]] | None:
    mine, thaw = _input_of(point, task), point.codec.thaw

    def outline(value: Any) -> Any:
        return {k: len(v) for k, v in value.items() if type(v) is list} if isinstance(value, dict) else None

    for other, ran in _earlier_runs(point, task):
        theirs = _input_of(other, ran)
        if same(mine, theirs) or (
            outline(mine) == outline(theirs) and same(essence(mine, thaw), essence(theirs, thaw))
        ):
            return [(write.channel, point.codec.runnable(write.blob)) for write in ran.output]
    return None


def _runs_tools(point: Point, task: Task) -> bool:
    """A `ToolNode`, or a node of the user's own that has written tool results before."""
    if calls.is_tool_node(point, task.node):
        return True
    _, ran = next(_earlier_runs(point, task), (None, None))
    values = [point.codec.shared(w.blob) for w in (ran.output if ran else ()) if layout.is_state(w.channel)]
    read = [chat.read(item) for value in values for item in (value if isinstance(value, list) else [value])]
    return (
        bool(read)
        and all(message and message.role == "tool" for message in read)
        and bool(calls.due_to(point, task))
    )
