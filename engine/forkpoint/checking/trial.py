"""Runs one recorded task again with today's code, and keeps what came of it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from forkpoint import background
from forkpoint.checking.comparing import Comparison
from forkpoint.checking.outputs import outcome_of
from forkpoint.checking.recorded import Planned, locate
from forkpoint.checking.verdict import Result, Verdict
from forkpoint.errors import ForkpointError
from forkpoint.history import status
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task
from forkpoint.messages import calls
from forkpoint.messages.chat import ToolCall
from forkpoint.opening.opened import Opened
from forkpoint.running.alone import Again, Alone
from forkpoint.running.execution import Execution
from forkpoint.running.model_calls import Script
from forkpoint.running.permission import covers
from forkpoint.running.store_reads import StoreReads
from forkpoint.travel import server_gaps
from forkpoint.travel.settings import Settings
from forkpoint.values import records
from forkpoint.workspace.redacting import redacted

_DEEPEST = 20
_WRONG_THREAD = ("only be used in that same thread", "only works in main thread")


def ready(opened: Opened, recorded: Point) -> tuple[Point, Settings]:
    """Refuses where a run would not get what the app had."""
    point, settings = opened.ready(recorded)
    if settings.lacking:
        raise settings.lacking.error(recorded.ledger.thread)
    return point, settings


def unallowed(point: Point, task: Task, allowed: frozenset[str]) -> list[ToolCall]:
    """Of the calls for which a node that may be a review gave a result. A run would not hold them."""
    return [call for call in calls.answered_by_hand(point, task) if not covers(allowed, call.name)]


def _copied(value: Any, depth: int = _DEEPEST) -> Any:
    """Copies plain dicts, lists and sets. Any other object, such as a client, stays shared."""
    if depth and type(value) is dict:
        return {key: _copied(item, depth - 1) for key, item in value.items()}
    if depth and type(value) is list:
        return [_copied(item, depth - 1) for item in value]
    return {*value} if depth and type(value) is set else value


def _own(context: Any) -> Any:
    """One task's copy of a context, since a node may change it in place while other tasks run."""
    is_plain = type(context) in (dict, list, set) or isinstance(context, tuple)
    if is_plain or not (fields := records.fields_of(context)):
        return _copied(context)
    context = copy.copy(context)
    for name, item in fields.items():
        if type(item) in (dict, list, set):
            object.__setattr__(context, name, _copied(item))
    return context


def _run(execution: Execution) -> None:
    try:
        background.wait_for(execution.start().done)
    except KeyboardInterrupt:
        execution.stop()
        raise


@dataclass(frozen=True)
class Trial:
    """What the tasks of one check have in common."""

    opened: Opened
    allowed: frozenset[str]
    store_reads: StoreReads | None = None
    script: Callable[[Settings], Script] | None = None
    """Makes what rules on one task's model calls."""
    run: Callable[[Execution], None] = _run
    """Starts a run, and waits for its end."""

    def result(self, planned: Planned) -> Result:
        """Raises if the task's thread cannot be run at all."""
        if gone := self._gone(planned):
            return Result(planned, "failed", gone)
        recorded, task = locate(self.opened, planned)
        point, settings = ready(self.opened, recorded)
        if point.graph is None:
            return Result(planned, "skipped", point.author.doubt)
        if reason := server_gaps.cannot_rerun(point, task):
            return Result(planned, "skipped", reason)
        if needed := unallowed(point, task, self.allowed):
            return Result(planned, "skipped", settings.scrub(", ".join(map(calls.needs, needed))))
        try:
            script = self.script(settings) if self.script else None
            own = replace(settings, context=_own(settings.context), configurable=_own(settings.configurable))
            alone = Alone(point, task, own, self.allowed, store_reads=self.store_reads, script=script)
            self.run(alone.execution)
            found = _ended(planned, point, task, alone.again(), settings)
        except ForkpointError as error:
            return Result(planned, "failed", settings.scrub(str(error)))
        if script and found.ending == "finished" and script.unmet:
            return Result(planned, "skipped", script.unmet)
        return found

    def _gone(self, planned: Planned) -> str:
        program = self.opened.program_of(planned.thread)
        if planned.node.partition(":")[0] in program.graph.nodes:
            return ""
        return f"Today's graph no longer has `{planned.node}`."


def _ended(planned: Planned, point: Point, task: Task, again: Again, settings: Settings) -> Result:
    error_then = "" if planned.expected is not None else status.error_of(point, task) or ""
    if not again.task.finished:
        if error := status.error(again.point):
            if any(sign in error for sign in _WRONG_THREAD):
                error += ". This node needs the main thread: run one task at a time."
            return Result(planned, "failed", settings.scrub(error), error_then=error_then)
        return Result(planned, "skipped", settings.scrub(", ".join(again.holds)) or "it paused")
    before: Any = planned.expected
    if before is None:
        before = outcome_of(point, task) if task.finished else {}
    # As in a suite, whose recording has no secrets, and which may store today's output.
    both = redacted(point.codec, [{**before}, outcome_of(again.point, again.task)], settings.secrets)
    before, after = point.codec.fresh(both)
    found = Result(planned, "finished", before=before, after=after, error_then=error_then)
    return replace(found, doubt=server_gaps.cannot_compare(point, task) or "") if before != after else found


def check_task(
    opened: Opened,
    planned: Planned,
    comparison: Comparison,
    allowed: frozenset[str],
    store_reads: StoreReads | None = None,
) -> Verdict:
    """One task, with its sync code on the caller's thread."""
    with background.hosting():
        return comparison.verdict(Trial(opened, allowed, store_reads).result(planned))
