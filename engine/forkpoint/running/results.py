"""What the tool calls of one step gave, read from what its tasks wrote and from what runs here noted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from langgraph.types import Command, Send

from forkpoint.graphs.program import qualified
from forkpoint.graphs.topology import edges_of
from forkpoint.history import state, status
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, answers_of, inner_heads, runs_in, tasks_of
from forkpoint.history.tree import Entry
from forkpoint.messages import calls, chat
from forkpoint.messages.chat import ToolCall
from forkpoint.pregel import checkpoints, layout
from forkpoint.pregel.live_task import first_step
from forkpoint.sources.rows import Event

EVENT = "result"
"""Noted by a run here for a call whose outcome its task's writes may not tell."""


class Caller(NamedTuple):
    """The node that makes a call, as part of one agent."""

    node: str
    agent: str | None
    body: int | None
    """The id of the node's runnable, which tells apart agents that have no names. None if it is unknown."""
    lane: tuple[str, ...]
    """The paths of the enclosing tasks and its own, which tell apart tasks that run side by side."""

    def is_same_agent(self, other: "Caller") -> bool:
        if self.node != other.node:
            return False
        if self.agent and other.agent and self.agent != other.agent:
            return False
        return ":" not in self.node or None in (self.body, other.body) or self.body == other.body


@dataclass(frozen=True, eq=False)
class Result:
    signature: str
    call_id: str | None
    caller: Caller
    entry: Entry
    """The checkpoint whose state the tool saw."""
    outcome: Any
    """What a `ToolNode` got from the call: a message, a `Command` or a list of them. Never to be changed."""
    message: Any = None
    """The result message, where it was read from writes and the tool's own return value is not known."""
    answers: Sequence[Any] = ()
    """What its task's questions were answered with."""
    together: frozenset[str] = field(default_factory=frozenset)
    """The calls of its task, if they changed the state and it is not known which of them did."""
    is_kept: bool = True
    """Its task finished. Otherwise a run from there makes the call again."""


def caller_of(point: Point, task: Task) -> Caller:
    node = point.graph.nodes.get(task.node) if point.graph else None
    body = id(first_step(node.node)) if node and calls.is_tool_node(point, task.node) else None
    lane = [
        next((each.path for each in tasks_of(outer) if runs_in(each, point.entry.ns)), "")
        for outer in point.nesting[:-1]
    ]
    agent = point.ledger.metadata(point.entry).get(layout.AGENT_NAME) if point.entry.ns else None
    return Caller(qualified(point.path, task.node), agent, body, (*lane, task.path, *numbers(point.entry.ns)))


def numbers(ns: str) -> list[str]:
    """What tells apart the subgraphs that one task runs."""
    return [part for part in ns.split("|") if part.isdigit()]


def results_at(point: Point, events: Sequence[Event]) -> list[Result]:
    """In the order of the step's tasks and of each task's calls. `events` are those of this checkpoint."""
    given_by_hand, found = status.held(point)[0], []
    for task in tasks_of(point):
        if task.path not in given_by_hand:
            noted = _noted(point, task, events)
            known = {result.call_id for result in noted}
            found += noted + [result for result in _written(point, task) if result.call_id not in known]
    return found


def _noted(point: Point, task: Task, events: Sequence[Event]) -> list[Result]:
    """A task that was continued made its earlier calls again, so the last note of each counts."""
    own = [point.codec.packed(event.blob) for event in events if event.task_id == task.id]
    notes = {(note["signature"], note["turn"]): note for note in own}
    return [
        Result(
            note["signature"],
            note["call_id"],
            caller_of(point, task),
            point.entry,
            note["outcome"],
            answers=note["answers"],
            is_kept=task.finished,
        )
        for note in notes.values()
    ]


def _values(point: Point, task: Task) -> list[tuple[str, Any]]:
    return [(write.channel, point.codec.shared(write.blob)) for write in task.output]


def _written(point: Point, task: Task) -> Iterator[Result]:
    writes = _values(point, task)
    heads = inner_heads(point, task) if writes and len(point.ledger.namespaces()) > 1 else []
    for head in heads:
        # A handoff leaves its graph before anything is stored there, and lands on the task around it.
        for inner in (each for each in tasks_of(head) if not each.finished):
            yield from _handed_off(head, inner, writes, _gotos(point, task, writes))
    returned = [point.codec.shared(w.blob) for each in _with_calls(task) for w in each.output]
    read = [*calls.messages_in(returned)]
    results = {message.call_id: item for message, item in read if message.role == "tool"}
    if not results:
        return
    caller, answers = caller_of(point, task), answers_of(point, task)
    # A result that came with the input was given by a person, and no tool has run.
    asked = [] if task.node == layout.START else calls.due_to(point, task)
    if due := [call for call in asked if call.id in results]:
        outcomes = _outcomes(due, writes, _gotos(point, task, writes))
        is_shared = len(due) > 1 and any(isinstance(each, list) for each in outcomes)
        together = frozenset(map(calls.signature, due)) if is_shared else frozenset()
        for call, outcome in zip(due, outcomes, strict=True):
            place = calls.signature(call), call.id, caller, point.entry
            yield Result(*place, outcome, results[call.id], answers, together)
    elif not heads and _wrote_only_messages(point, task, writes):
        # An entrypoint, or a graph without checkpoints: the messages are all that is known of its calls.
        earlier = {message.call_id for message, _ in calls.messages_in(_before(point))}
        made = {call.id: call for message, _ in read for call in message.calls if call.id not in earlier}
        for call in (call for call in made.values() if call.id in results):
            message = results[call.id]
            yield Result(calls.signature(call), call.id, caller, point.entry, message, message)


def _with_calls(task: Task) -> Iterator[Task]:
    for call in sorted(task.calls, key=lambda call: call.path):
        yield from _with_calls(call)
    yield task


def _before(point: Point) -> list[Any]:
    values = state.keyed(point, point.codec.shared)
    return [*values.values(), point.codec.copy(checkpoints.values(point.checkpoint).get(layout.START))]


def _wrote_only_messages(point: Point, task: Task, writes: Sequence[tuple[str, Any]]) -> bool:
    """Otherwise one of its tools may have changed the state, and a message would be half of its outcome."""
    if task.calls or not hasattr(point.graph, "builder"):
        return True
    return all(any(calls.messages_in([value])) for channel, value in writes if layout.is_state(channel))


def _update(channel: str, value: Any) -> Any:
    return value if channel == layout.ROOT else {channel: value}


def _outcomes(due: Sequence[ToolCall], writes: Sequence[tuple[str, Any]], gotos: list[Any]) -> list[Any]:
    """Each call's own message, or else `Command`s that make the task's writes in their order."""
    position, parts = {call.id: n for n, call in enumerate(due)}, [list[Any]() for _ in due]
    at = 0
    for channel, value in (write for write in writes if layout.is_state(write[0])):
        items = value if isinstance(value, list) else [value]
        owners = [
            position.get(m.call_id) if (m := chat.read(i)) and m.role == "tool" else None for i in items
        ]
        if items and None not in owners:
            for owner, item in zip(owners, items, strict=True):
                at = owner or 0
                parts[at].append(item)
        else:
            at = next((owner for owner in owners if owner is not None), at)
            parts[at].append(Command(update=_update(channel, value)))
    if gotos:
        parts[-1].append(Command(goto=gotos))
    return [own[0] if len(own) == 1 and not isinstance(own[0], Command) else own for own in parts]


def _gotos(point: Point, task: Task, writes: Sequence[tuple[str, Any]]) -> list[Any]:
    """Where the task went by a `Command`. LangGraph writes those first, then edges, then routers' choices."""
    targets: list[Any] = [
        value if channel == layout.TASKS else layout.target(channel)
        for channel, value in writes
        if channel == layout.TASKS or (layout.target(channel) and not layout.is_join(channel))
    ]
    if not targets or point.graph is None:
        return []
    edges = [edge for edge in edges_of(point.graph) if edge.start == task.node]
    for edge in edges:
        if edge.kind == "edge" and edge.end in targets:
            del targets[len(targets) - 1 - targets[::-1].index(edge.end)]
    routers = getattr(getattr(point.graph, "builder", None), "branches", {}).get(task.node, {}).values()
    if any(not router.ends for router in routers):
        return [target for target in targets[: -len(routers)] if not isinstance(target, Send)]
    routed = {edge.end for edge in edges if edge.kind == "router"}
    return [target for target in targets if getattr(target, "node", target) not in routed]


def _handed_off(
    head: Point, task: Task, writes: Sequence[tuple[str, Any]], gotos: list[Any]
) -> Iterator[Result]:
    updates = [(channel, value) for channel, value in writes if layout.is_state(channel)]
    update = updates[0][1] if updates and updates[0][0] == layout.ROOT else dict(updates)
    for call in calls.due_to(head, task):
        sends = [each for each in gotos if isinstance(each, Send) and _answers(call, each)]
        if message := _answers(call, update) or _answers(call, sends):
            own = Command(graph=Command.PARENT, goto=gotos, update=update)
            outcome = own if _answers(call, update) else replace(own, goto=sends, update=None)
            yield Result(calls.signature(call), call.id, caller_of(head, task), head.entry, outcome, message)


def _answers(call: ToolCall, value: Any) -> Any:
    found = (item for m, item in calls.messages_in([value]) if m.role == "tool" and m.call_id == call.id)
    return next(found, None)
