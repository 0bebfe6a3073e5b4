"""Lets a node answer from what it did on another branch, so that its side effects are not repeated."""

import json
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from forkpoint.errors import DamagedError
from forkpoint.graphs.program import qualified
from forkpoint.history import chat, state
from forkpoint.history.diff import same
from forkpoint.history.plain import essence, plain
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import Task, by_task, inner_heads, tasks_of
from forkpoint.history.timeline import step_of, steps
from forkpoint.stores import layout
from forkpoint.stores.records import Event, Write
from forkpoint.stores.tree import Entry
from forkpoint.travel import routing
from forkpoint.travel.draft import Draft
from forkpoint.travel.settings import Settings

_RESULT_WORDS = (b"tool_call_id", b"FunctionMessage")


@dataclass(frozen=True)
class Upcoming:
    """A tool call that has no result yet."""

    call: chat.ToolCall
    key: str
    """The state key of its messages."""
    already_ran: bool
    """The same tool ran with the same arguments somewhere in this thread."""


def _signature(call: chat.ToolCall) -> str:
    return json.dumps([call.name, plain(call.args)], sort_keys=True)


def open_calls(point: Point) -> list[tuple[str, chat.ToolCall]]:
    """The calls of the last message that is no result, which no result follows."""
    found = []
    for key, value in state.keyed(point).items():
        answered = []
        for item in reversed(value) if type(value) is list else ():
            message = chat.read(point.codec.thaw(item))
            if message is None or message.role != "tool":
                found += [
                    (key, call) for call in (message.calls if message else ()) if call.id not in answered
                ]
                break
            answered.append(message.call_id)
    return found


def _results_in(history: History, writes: Sequence[Write]) -> Iterator[tuple[chat.Message, Any]]:
    for write in (
        write for task in by_task(writes).values() for write in task if layout.is_state(write.channel)
    ):
        if any(word in write.blob[1] for word in _RESULT_WORDS) or "+" in write.blob[0]:
            value = history.codec.shared(write.blob)
            for item in value if isinstance(value, list) else [value]:
                if (message := chat.read(item)) and message.role == "tool" and not message.failed:
                    yield message, item


def _calls_at(
    history: History, entry: Entry, writes: Mapping[str, list[Write]], results: list[tuple[chat.Message, Any]]
) -> dict[str | None, chat.ToolCall]:
    """The calls that these results answer. An edit changes a call and keeps its id, so the place matters."""
    parent, calls = history.ledger.parent(entry), dict[str | None, chat.ToolCall]()
    if parent and not entry.is_fork and len(history.ledger.children(parent)) == 1:
        for write in writes.get(parent.id, ()):
            value = history.codec.shared(write.blob) if layout.is_state(write.channel) else None
            message = chat.read(value[-1] if type(value) is list and value else value)
            calls |= {call.id: call for call in (message.calls if message else ())}
    if all(result.call_id in calls for result, _ in results):
        return calls
    return {call.id: call for _, call in open_calls(Point(history, entry))}


def _results(history: History) -> dict[str, Any]:
    """The latest result of each tool call that really ran in the thread, by tool and arguments."""
    return history.derived("results", lambda: _read_results(history))


def _read_results(history: History) -> dict[str, Any]:
    ledger, found = history.ledger, dict[str, Any]()
    for ns in ledger.namespaces():
        every = ledger.all_writes(ns)
        for key, writes in sorted(every.items()):
            fact = f"results {key} {len(writes)}"
            if fact not in history.facts:
                try:
                    results = [*_results_in(history, writes)]
                    calls = _calls_at(history, ledger.entries(ns)[key], every, results) if results else {}
                except DamagedError:
                    continue
                history.facts[fact] = {
                    _signature(calls[m.call_id]): item for m, item in results if m.call_id in calls
                }
            found |= history.facts[fact]
    return found


def calls_are_due(point: Point) -> bool:
    """Whether open calls are still to run. Not once an action leads back to the model that made them."""
    due, parent = {task.node for task in tasks_of(point)}, point.parent
    if parent and point.entry.origin and point.entry.origin.action == "act_as":
        makers = {*step_of(parent).nodes}
        return not due <= makers or (not makers.isdisjoint(point.entry.origin.nodes) and bool(due))
    return bool(due)


def upcoming(point: Point, history: History) -> list[Upcoming]:
    """`history` is the saved thread, which a preview's own is not."""
    calls = open_calls(point)
    calls = calls if calls and calls_are_due(point) else []
    results = _results(history) if calls else {}
    return [Upcoming(call, key, _signature(call) in results) for key, call in calls]


def _tool_output(point: Point, task: Task) -> Any:
    calls = open_calls(point)
    sent = {call["id"] for call in layout.sent_calls(task.send.arg)} if task.send else set()
    calls = [(key, call) for key, call in calls if not sent or call.id in sent]
    results = _results(point.history) if calls else {}
    if not calls or any(_signature(call) not in results for _, call in calls):
        return None
    output: dict[str, Any] = {}
    for key, call in calls:
        result = point.codec.copy(results[_signature(call)], runnable=True)
        ids = {"tool_call_id": call.id} if call.id else {}
        fresh = (
            result | ids
            if isinstance(result, dict)
            else result.model_copy(update={"id": str(uuid.uuid4()), **ids})
        )
        output.setdefault(key, []).append(fresh)
    return output["messages"] if point.graph and layout.ROOT in point.graph.channels else output


def _input_of(point: Point, task: Task) -> Any:
    if task.send or not point.graph:
        return task.send and task.send.arg
    reads = point.graph.nodes[task.node].channels
    names = [reads] if isinstance(reads, str) else reads
    values = state.keyed(point) | {layout.START: point.checkpoint["channel_values"].get(layout.START)}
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
            return [(write.channel, point.codec.packed(write.blob)) for write in ran.output]
    return None


def _writes_for(point: Point, task: Task, settings: Settings) -> list[tuple[str, Any]] | None:
    if not _runs_tools(point, task):
        return _recorded_writes(point, task)
    if (output := _tool_output(point, task)) is None:
        return None
    writes = routing.static_writes(point.graph, task.node, output) if point.graph else []
    frozen: list[tuple[str, Any]] = point.codec.freeze(writes)
    if point.graph and not routing.routers_of(point.graph, task.node):
        return frozen
    draft = Draft(point)
    draft.write([write for write in writes if layout.is_state(write[0])])
    return [*frozen, *((work.channel, work.value) for work in routing.ask(draft, task.node, settings))]


def _runs_tools(point: Point, task: Task) -> bool:
    """A `ToolNode`, or a node of the user's own that has written tool results before."""
    if point.graph and hasattr(point.graph.nodes[task.node].bound, "tools_by_name"):
        return True
    _, ran = next(_earlier_runs(point, task), (None, None))
    values = [point.codec.shared(w.blob) for w in (ran.output if ran else ()) if layout.is_state(w.channel)]
    read = [chat.read(item) for value in values for item in (value if isinstance(value, list) else [value])]
    return (
        bool(read) and all(message and message.role == "tool" for message in read) and bool(open_calls(point))
    )


def fill(point: Point, nodes: Collection[str], settings: Settings) -> list[str]:
    """Finish the pending tasks of these nodes from the recording. Gives those for which it has nothing."""
    missing, ledger = [], point.ledger
    for task in tasks_of(point):
        name = qualified(point.path, task.node)
        if task.finished:
            continue
        if name not in nodes:
            missing += [node for head in inner_heads(point, task) for node in fill(head, nodes, settings)]
        elif (writes := _writes_for(point, task, settings)) is None:
            missing.append(name)
        else:
            place = point.entry.id, task.id, task.path
            rows = [
                Write(*place, n, channel, point.codec.dump(v, tuples=True))
                for n, (channel, v) in enumerate(writes)
            ]
            with ledger.workspace.changing(ledger.thread):
                ledger.workspace.put_writes(ledger.thread, point.entry.ns, rows)
                ledger.workspace.record(
                    ledger.thread, Event(point.entry.id, task.id, "recorded", point.codec.dump(name))
                )
    return missing
