"""The tasks whose model calls a snapshot shows, and what the thread holds of those calls."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage

from forkpoint.graphs.program import qualified
from forkpoint.history import state
from forkpoint.history.plans import record_of
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, inner_entries, runs_in, tasks_of
from forkpoint.history.usage import Call
from forkpoint.messages import calls
from forkpoint.pregel import checkpoints, layout
from forkpoint.prompts.prompt import ModelCall, Prompt
from forkpoint.prompts.providers import kept_replies
from forkpoint.prompts.providers.wire import without
from forkpoint.prompts.storing import prompt_of
from forkpoint.running.given_replies import ANSWERED, QUESTION

Lane = tuple[int, ...]
"""The `@task` of a node, by its position among its caller's calls at each depth. Empty for the node."""


class Ran(NamedTuple):
    """A task, and the snapshot that it ran from."""

    start: Point
    task: Task

    @property
    def node(self) -> str:
        return qualified(self.start.path, self.task.node)

    def call(self, order: int, prompt: Prompt, **more: Any) -> ModelCall:
        entry = self.start.entry
        return ModelCall(self.task.id, order, self.node, prompt, start=(entry.ns, entry.id), **more)


def tasks_shown(point: Point) -> Iterator[Ran]:
    """Those that made the snapshot and those that failed there, each followed by its subgraphs' tasks."""
    made = point.parent if point.ledger.kind(point.entry) == "loop" else None
    own = [Ran(made, task) for task in tasks_of(made) if _has_run(made, task)] if made else []
    own += [Ran(point, task) for task in tasks_of(point) if task.control(layout.ERROR) and not task.finished]
    seen = set()
    for each in own:
        for ran in map(_where_it_ran, (each, *tasks_inside(each))):
            if ran.task.node != layout.START and ran.task.id not in seen:
                seen.add(ran.task.id)
                yield ran


def task_of(point: Point, call: ModelCall) -> Ran:
    ns, checkpoint_id = call.start
    start = point.history.at(point.history.entry(checkpoint_id, ns))
    return Ran(start, next(task for task in tasks_of(start) if task.id == call.task_id))


def _has_run(start: Point, task: Task) -> bool:
    """Of a completed step. A task that was acted as has not."""
    return task.path not in record_of(start.ledger, start.entry).held


def tasks_inside(outer: Ran) -> Iterator[Ran]:
    """The tasks that ran in its subgraphs, at any depth."""
    start, ledger = outer.start, outer.start.ledger
    if len(ledger.namespaces()) == 1:
        return
    heads = [each for inside in ledger.enclosed(start.entry, outer.task.ns).values() for each in inside]
    own = {head.id for head in heads} | {each.id for head in heads[:1] for each in ledger.ancestry(head)}
    for entry in inner_entries(start, outer.task.node):
        if entry.id in own or runs_in(outer.task, entry.ns):
            point = start.history.at(entry)
            for task in tasks_of(point):
                if task.writes and _has_run(point, task):
                    yield Ran(point, task)
                    yield from tasks_inside(Ran(point, task))


def _where_it_ran(ran: Ran) -> Ran:
    """A fork takes over the results of finished tasks."""
    start, task = ran
    origin, parent = start.entry.origin, start.parent
    if not (parent and origin and start.entry.is_fork and origin.carried):
        return ran
    old = next((each for each in tasks_of(parent) if each.path == task.path and each.finished), None)
    root = start.nesting[0]
    redone = record_of(root.ledger, root.entry).request.get("redone", ())
    return _where_it_ran(Ran(parent, old)) if old and old.id not in redone else ran


def recorded_calls(ran: Ran) -> list[ModelCall] | None:
    """None if the task did not run here."""
    ledger, codec = ran.start.ledger, ran.start.codec
    events = ledger.layers[0].events(ledger.thread, ["model", ANSWERED], ran.start.nesting[0].entry.id)
    own = [
        Call(**without(codec.fresh(event.blob), QUESTION)) for event in events if event.task_id == ran.task.id
    ]
    if not own and not ran.start.entry.ours:
        return None
    found: list[ModelCall] = []
    for call in sorted(own, key=lambda call: call.order or 0):
        if prompt := prompt_of(call):
            reply = _as_reply(call.output)
            found.append(ran.call(len(found), prompt, reply=reply, error=call.error, base_url=call.base_url))
    return found


def _as_reply(output: Any) -> AIMessage | None:
    return AIMessage(output) if isinstance(output, str) else output if isinstance(output, AIMessage) else None


def stored_replies(ran: Ran) -> list[tuple[Lane, AIMessage]]:
    """The new messages in the task's output that came from a model, as opposed to the node's own code."""
    start, codec = ran.start, ran.start.codec
    written = [(lane, m) for lane, task in _lanes(ran.task, ()) for m in _replies_in(start, task)]
    if not written:
        return []
    given = [ran.task.send.arg] if ran.task.send else []
    given += [*state.keyed(start).values(), checkpoints.values(start.checkpoint).get(layout.START)]
    seen = {message.id for message in _replies_among(codec.copy(given))}
    seen |= {message.id for inner in tasks_inside(ran) for message in _replies_in(*inner)}
    found = []
    for lane, message in written:
        if message.id is None or message.id not in seen:
            seen.add(message.id)
            found.append((lane, message))
    return found


def _lanes(task: Task, lane: Lane) -> Iterator[tuple[Lane, Task]]:
    """Innermost first, since a caller passes on what its calls returned."""
    for call in sorted(task.calls, key=lambda call: position(call.path)):
        yield from _lanes(call, (*lane, position(call.path)))
    yield lane, task


def position(call_path: str) -> int:
    return (layout.call_of(call_path) or ("", 0))[1]


def _replies_in(point: Point, task: Task) -> Iterator[AIMessage]:
    results = [write for write in task.writes if write in task.output or write.channel == layout.RETURN]
    return _replies_among(point.codec.fresh(write.blob) for write in results)


def _replies_among(values: Iterable[Any]) -> Iterator[AIMessage]:
    for value in values:
        yield from (m for _, m in calls.messages_in([value]) if isinstance(m, AIMessage) and _is_a_models(m))
        yield from kept_replies.replies_in(value)


def _is_a_models(message: AIMessage) -> bool:
    about = [key for key in message.response_metadata if not key.startswith("__")]
    return bool(message.usage_metadata or about or (message.id or "").startswith(("lc_run-", "run-")))
