"""Runs recorded tasks again with today's code, and says how their output differs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.graphs.program import qualified
from forkpoint.graphs.schema import untracked_keys
from forkpoint.history import status
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import Task, tasks_of
from forkpoint.history.timeline import Step, steps
from forkpoint.messages import calls
from forkpoint.messages.chat import ToolCall
from forkpoint.pregel import layout
from forkpoint.running.alone import run_alone
from forkpoint.running.permission import covers
from forkpoint.running.step_budget import managed_keys
from forkpoint.travel import server_gaps
from forkpoint.travel.settings import Settings
from forkpoint.values import diff
from forkpoint.values.plain import essence


@dataclass(frozen=True)
class Verdict:
    thread_id: str
    step_id: str
    node: str
    outcome: str
    """`same`, `different`, `failed`, or `skipped` if it asked, or came to a tool that is not allowed."""
    changes: Sequence[diff.Change] = ()
    """From the recorded output to today's. Message ids, call ids and usage do not count."""
    detail: str = ""


def outcome_of(point: Point, task: Task) -> dict[str, Any]:
    """A finished task's update and its successors, without what differs between any two runs."""
    found: dict[str, Any] = essence(status.report(point, task).output)
    sends = [point.codec.shared(write.blob) for write in task.output if write.channel == layout.TASKS]
    onward = sorted({target for write in task.output if (target := layout.target(write.channel))})
    unstored = {*managed_keys(point.graph), *untracked_keys(point.graph)} if point.graph else set()
    return found | {"(next)": [*onward, *_without(essence(sends), unstored)]}


def _without(value: Any, keys: set[str]) -> Any:
    """A `Send` may pass on `remaining_steps` or an untracked value, which no checkpoint holds."""
    if isinstance(value, dict):
        return {key: _without(item, keys) for key, item in value.items() if key not in keys}
    return [_without(item, keys) for item in value] if isinstance(value, list) else value


def recorded_tasks(history: History, nodes: Collection[str]) -> Iterator[tuple[Step, Point, Task]]:
    """The tasks of these nodes that really ran, each with the step it made and the snapshot it ran from."""
    history.refresh()
    ledger = history.ledger
    replayed = {event.task_id for event in ledger.layers[0].events(ledger.thread, ["recorded"])}
    for ns in ledger.namespaces():
        path, seen = layout.node_path(ns), set()
        for step in steps(history, [entry for _, entry in sorted(ledger.entries(ns).items())]):
            start = ledger.parent(ledger.entries(ns)[step.id])
            if (
                start
                and start.id not in seen
                and step.kind == "loop"
                and any(qualified(path, n) in nodes for n in step.nodes)
            ):
                seen.add(start.id)
                try:
                    point = history.at(start)
                    ran = [t for t in tasks_of(point) if t.finished and t.path not in status.held(point)[0]]
                except DamagedError:
                    continue
                yield from (
                    (step, point, t) for t in ran if qualified(path, t.node) in nodes and t.id not in replayed
                )


def _answered_by_hand(point: Point, task: Task) -> list[ToolCall]:
    """The calls for which a node that may be a review gave a result. A run would not hold them."""
    program, graph = point.history.program, point.graph
    if not (program and graph and calls.answers_by_hand(program, graph, task.node)):
        return []
    if calls.runs_functions(program, graph, task.node):
        return []
    written = calls.messages_in(point.codec.shared(write.blob) for write in task.output)
    answered = {message.call_id for message, _ in written}
    return [call for call in calls.due_to(point, task) if call.id in answered]


def check_task(step: Step, point: Point, task: Task, settings: Settings, allowed: frozenset[str]) -> Verdict:
    verdict = Verdict(point.ledger.thread, step.id, qualified(point.path, task.node), "same")
    if point.graph is None:
        return replace(verdict, outcome="skipped", detail=point.author.doubt)
    if reason := server_gaps.cannot_rerun(point, task):
        return replace(verdict, outcome="skipped", detail=reason)
    if needed := [call for call in _answered_by_hand(point, task) if not covers(allowed, call.name)]:
        return replace(verdict, outcome="skipped", detail=settings.scrub(", ".join(map(calls.needs, needed))))
    try:
        again, redone, holds = run_alone(point, task, settings, allowed)
    except ForkpointError as error:
        return replace(verdict, outcome="failed", detail=str(error))
    if not redone.finished:
        error_text = status.error(again)
        return replace(
            verdict,
            outcome="failed" if error_text else "skipped",
            detail=error_text or ", ".join(holds) or "it paused",
        )
    changes = [*diff.changes(outcome_of(point, task), outcome_of(again, redone), point.codec)]
    if changes and (reason := server_gaps.cannot_compare(point, task)):
        return replace(verdict, outcome="skipped", detail=reason)
    return replace(verdict, outcome="different" if changes else "same", changes=changes)
