"""What a snapshot holds, and what its step did."""

from collections.abc import Collection
from typing import Any

from forkpoint.api.thread import Snapshot
from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.history import prices, remarks, state, status, timeline, totals, usage
from forkpoint.history.point import Point
from forkpoint.history.printed import printed_at
from forkpoint.history.tasks import tasks_of
from forkpoint.messages import chat, flaws
from forkpoint.pregel import checkpoints
from forkpoint.service.handlers.cards import marks_of, message_card
from forkpoint.service.handlers.focus import changes_start
from forkpoint.service.handlers.listings import excerpt
from forkpoint.service.handlers.timeline import step_record
from forkpoint.service.handlers.values import change_list, value_tree
from forkpoint.service.handlers.views import Spot, Viewer
from forkpoint.service.records import Folds
from forkpoint.service.requests.inspector import (
    ChatEntry,
    ChatWindow,
    LocateArgument,
    MadeCall,
    NodeOutput,
    ReadAsPython,
    ReadCalls,
    ReadChanges,
    ReadChats,
    ReadRaw,
    ReadState,
    ReadStore,
    ReadTasks,
    StateChannel,
    StateContents,
    StepCalls,
    StepChanges,
    StepTasks,
    StoreContents,
    StoreEntry,
    TaskFacts,
    TaskList,
)
from forkpoint.service.requests.values import MessageCard, ValueTree
from forkpoint.service.service import Service, handles
from forkpoint.travel import explain
from forkpoint.values import paths
from forkpoint.values.codec import one_of_many
from forkpoint.values.plain import Thaw, brief
from forkpoint.values.secrets import MASK, without_secrets

_MESSAGES = 12
_PRINTED = 20
_TASKS = 20
_CALLS = 8
_STORED = 50


@handles
def read_changes(service: Service, request: ReadChanges) -> StepChanges:
    snapshot = service.snapshot(request.place)
    return changes_at(
        snapshot, request.folds, snapshot.thread.snapshot(request.base) if request.base else None
    )


def changes_at(snapshot: Snapshot, folds: Folds, base: Snapshot | None = None) -> StepChanges:
    point = snapshot._point
    has_input = base is None and timeline.step_of(point).kind == "input"
    printed = printed_at(point)
    shown = printed[: folds.window("printed", _PRINTED)]
    since, start = (None, base) if base else changes_start(snapshot)
    return StepChanges(
        change_list(folds, snapshot.diff(start)),
        since=step_record(since) if since else None,
        base=step_record(base.step) if base else None,
        explanation=tuple(explain.explain(point)),
        input=value_tree(folds, "input", snapshot.input, open_to=1) if has_input else None,
        printed=tuple(
            NodeOutput(each.node, each.stream, excerpt(folds, f"printed {n}", each.text))
            for n, each in enumerate(shown)
        ),
        marks=marks_of(remarks.unanswered_at(point)),
        printed_hidden=len(printed) - len(shown),
    )


def _turn_start(stored: list[Any], start: int, thaw: Thaw) -> int:
    """Where a window must begin for its first results to stand under their calls, if that is near."""
    for position in range(start, max(start - _MESSAGES, -1), -1):
        message = chat.read(thaw(stored[position]))
        if message is None or message.role != "tool":
            return position
    return start


def _chat(folds: Folds, point: Point, key: str, new: Collection[tuple[Any, ...]]) -> ChatWindow:
    stored, part = state.keyed(point)[key], f"chat {key}"
    start = max(len(stored) - folds.window(part, _MESSAGES), 0)
    start = _turn_start(stored, start, point.codec.thaw)
    items = {n: point.codec.thaw(stored[n]) for n in range(start, len(stored))}
    entries = chat_entries(folds, key, items, new, ended=not point.path and not tasks_of(point))
    return ChatWindow(key, part, entries, earlier=start)


def chat_entries(
    folds: Folds, key: str, items: dict[int, Any], new: Collection[tuple[Any, ...]], *, ended: bool
) -> tuple[ChatEntry, ...]:
    """`items` are neighbouring messages by position. With `ended`, no more results will come."""
    start, found = min(items, default=0), flaws.of_chat([*items.values()], ended=ended)
    read = {n: chat.read(item) for n, item in items.items()}
    placed: set[int] = set()

    def result_of(call: chat.ToolCall, position: int) -> ChatEntry | None:
        # Models use an id again, so a call's result is the first after it that no other call has.
        for n in range(position + 1, start + len(items)) if call.id else ():
            if n not in placed and (message := read[n]) and message.call_id == call.id:
                placed.add(n)
                return entry(n)
        return None

    def entry(position: int) -> ChatEntry:
        path, message = paths.write((key, position)), read[position]
        card = message_card(folds, path, items[position], (key, position), found.get(position - start, ()))
        calls = message.calls[: len(card.calls)] if message and isinstance(card, MessageCard) else ()
        return ChatEntry(
            path, card, (key, position) in new, tuple(result_of(call, position) for call in calls)
        )

    return tuple(entry(n) for n in items if n not in placed)


def new_items(snapshot: Snapshot) -> set[tuple[Any, ...]]:
    """The key and position of each message that its step added or changed."""
    changes = snapshot.diff() if snapshot.parent_id else []
    return {change.segments[:2] for change in changes if change.kind != "removed"}


@handles
def read_chats(service: Service, request: ReadChats) -> list[ChatWindow]:
    snapshot = service.snapshot(request.place)
    point = snapshot._point
    keys = [key for key, value in state.keyed(point).items() if chat.is_chat(value, point.codec.thaw)]
    new = new_items(snapshot) if keys else set()
    return [_chat(request.folds, point, key, new) for key in keys]


@handles
def locate_argument(service: Service, request: LocateArgument) -> str:
    point = service.point(request.place)
    for key, stored in state.keyed(point).items():
        for position in reversed(range(len(stored))) if chat.is_chat(stored, point.codec.thaw) else ():
            message = chat.read(point.codec.thaw(stored[position]))
            for number, call in enumerate(message.calls if message else ()):
                if call.id == request.call_id:
                    name = (request.name,) if isinstance(call.args, dict) else ()
                    return paths.write((key, position, "tool_calls", number, "args", *name))
    raise ForkpointError("No message in this state holds that call, so its arguments cannot be edited here.")


@handles
def read_state(service: Service, request: ReadState) -> StateContents:
    point = service.point(request.place)
    values = state.keyed(point)
    fields = schema.state_fields(point.graph) if point.graph else []
    return StateContents(
        value_tree(request.folds, "state", values, point.codec.thaw, open_to=1) if values else None,
        tuple(StateChannel(f.name, f.type_name, f.channel, f.reducer or "") for f in fields),
    )


def _tasks(service: Service, folds: Folds, part: str, point: Point | None) -> TaskList:
    if point is None:
        return TaskList(part)
    tasks, shown = tasks_of(point), []
    for number, task in enumerate(tasks[: folds.window(part, _TASKS)]):
        report = status.report(point, task)
        error = report.error and service.opened.settings(point.ledger.thread).scrub(report.error)
        facts = {"input": report.input, "output": report.output, "error": error}
        known = {name: value for name, value in facts.items() if value is not None}
        outcome = "failed" if error else "unfinished" if report.output is None else "done"
        tree = value_tree(folds, f"{part} {number}", known, open_to=1) if known else None
        shown.append(TaskFacts(report.node, outcome, tree))
    return TaskList(part, tuple(shown), len(tasks) - len(shown))


@handles
def read_tasks(service: Service, request: ReadTasks) -> StepTasks:
    point = service.point(request.place)
    parent = point.parent if timeline.step_of(point).kind == "loop" else None
    return StepTasks(
        _tasks(service, request.folds, "Made this snapshot", parent),
        _tasks(service, request.folds, "Run from here", point),
    )


def _call(folds: Folds, part: str, call: usage.Call) -> MadeCall:
    output = call.output if chat.read(call.output) else call.error or call.output
    has_arguments = call.kind == "tool" and call.input is not None
    return MadeCall(
        call.kind,
        call.name,
        call.node,
        message_card(folds, f"{part} output", output),
        failed=bool(call.error),
        arguments=value_tree(folds, f"{part} input", call.input) if has_arguments else None,
        input_tokens=call.input_tokens,
        output_tokens=call.output_tokens,
        cached_tokens=call.cached_tokens,
        reasoning_tokens=call.reasoning_tokens,
        cost=str(prices.cost_of([call.cost])) if call.kind == "model" else "",
        seconds=call.seconds,
    )


@handles
def read_calls(service: Service, request: ReadCalls) -> StepCalls:
    return calls_at(service.point(request.place), request.folds)


def calls_at(point: Point, folds: Folds) -> StepCalls:
    step = timeline.step_of(point)
    found = usage.calls_at(point, step)
    shown = [_call(folds, f"call {n}", call) for n, call in enumerate(found[: folds.window("calls", _CALLS)])]
    return StepCalls(
        tuple(shown),
        len(found) - len(shown),
        were_recorded=step.ours,
        was_answered=step.mark == "recorded",
        total=tuple(totals.sum_of(found).facts),
    )


@handles
def read_store(service: Service, request: ReadStore) -> StoreContents:
    size = request.folds.window("store", _STORED)
    items, entries = service.snapshot(request.place).store(size + 1), []
    for item in items[:size]:
        part = f"store {item.namespace} {item.key}"
        value = None if item.value is None else value_tree(request.folds, part, item.value)
        entries.append(StoreEntry("/".join((*item.namespace, item.key)), value, item.ours))
    return StoreContents(tuple(entries), has_more=len(items) > size)


@handles
def read_raw(service: Service, request: ReadRaw) -> ValueTree:
    snapshot = service.snapshot(request.place)
    facts = {
        "id": snapshot.id,
        "parent": snapshot.parent_id,
        "time": brief(snapshot.step.time),
        "next": [*snapshot.next],
    }
    viewer = Viewer(request.folds, snapshot._point.codec.thaw, only_trees=True)
    return viewer.tree(Spot("raw", opens=1), facts | as_stored(snapshot._point))


@handles
def read_as_python(service: Service, request: ReadAsPython) -> str:
    return service.snapshot(request.place).as_python()


def as_stored(point: Point) -> dict[str, Any]:
    """The checkpoint, metadata and writes, with secrets masked. Its parts are shared, and may be packed."""
    codec, checkpoint = point.codec, point.checkpoint
    writes = [
        {
            "task": write.task_id,
            "path": write.task_path,
            "channel": write.channel,
            "value": codec.masked(one_of_many(codec.packed, write.blob), write.channel),
        }
        for write in point.writes
    ]
    return {
        "checkpoint": checkpoints.with_values(checkpoint, codec.masked(checkpoints.values(checkpoint))),
        "metadata": without_secrets(point.ledger.metadata(point.entry), MASK),
        "writes": writes,
    }
