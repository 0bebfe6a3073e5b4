"""How a snapshot or a preview stands: what runs next, and what the user should know first."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from forkpoint.api.thread import Snapshot
from forkpoint.graphs.program import qualified
from forkpoint.graphs.tracebacks import raised_at
from forkpoint.history import failures, focus, state, status, timeline
from forkpoint.history.point import Point
from forkpoint.history.questions import Question
from forkpoint.history.task_names import task_name
from forkpoint.history.tasks import is_open
from forkpoint.messages import calls
from forkpoint.running.upcoming import Upcoming
from forkpoint.service.handlers.diagram import trail
from forkpoint.service.handlers.questions import question_list
from forkpoint.service.handlers.threads import lack_record
from forkpoint.service.handlers.timeline import step_record
from forkpoint.service.handlers.values import (
    call_text,
    change_list,
)
from forkpoint.service.records import Folds
from forkpoint.service.requests.standing import (
    DueCall,
    DueCalls,
    FailedTask,
    Outlook,
    Position,
    ReadOutlook,
    ReadStanding,
    Standing,
)
from forkpoint.service.service import Service, handles
from forkpoint.travel import explain
from forkpoint.travel.answers import can_approve, reviews
from forkpoint.values.plain import brief_call

_RECORDED_CALLS = 6
_FAILURES = 6
_PROBLEMS = 10
_LONGEST_ERROR = 2000


def _position(point: Point) -> Position:
    return Position(step_record(timeline.step_of(point)), status.due_nodes(point), point.path, trail(point))


def _detail(found: status.Status, asked: Sequence[Question]) -> str:
    """An approval is named by its tools, not by the middleware that asks for it."""
    waiting = [reviews(question) for question in asked if question.pending]
    if found.name != "paused" or not waiting or not all(waiting):
        return found.detail
    names = ", ".join(dict.fromkeys(review.name for each in waiting for review in each))
    return f"for approval of {names}" if all(map(can_approve, waiting)) else f"for an answer to {names}"


def _failures(snapshot: Snapshot, folds: Folds) -> Iterator[FailedTask]:
    for each in itertools.islice(failures.failures(snapshot._point), folds.window("failures", _FAILURES)):
        error = (snapshot._scrubbed(each.error) or "")[: folds.window("error", _LONGEST_ERROR)]
        yield FailedTask(each.names, qualified(each.point.path, each.node), each.point.entry.id, error)


def _kept(point: Point) -> Iterator[str]:
    """A task that was sent a tool call is named by that call, and any other `Send` by what it was given."""
    for its, task in status.kept_tasks(point):
        sent = [brief_call(call) for call in calls.sent_to(its, task)]
        node, name = qualified(its.path, task.node), task_name(its, task)
        yield from sent or [f"{node} ({name})" if name else node]


def _due(folds: Folds, point: Point, upcoming: Sequence[Upcoming]) -> DueCalls:
    # A call that will act is never left out: starting the run is what permits it.
    harmless = [n for n, each in enumerate(upcoming) if each.recorded]
    left_out = {*harmless[folds.window("upcoming", _RECORDED_CALLS) :]}
    shown = (
        DueCall(
            call_text(folds, f"upcoming {n}", each.call),
            each.node,
            each.snapshot_id or point.entry.id,
            already_ran=each.already_ran,
            recorded=each.recorded,
            held=each.held,
        )
        for n, each in enumerate(upcoming)
        if n not in left_out
    )
    return DueCalls(tuple(shown), len(left_out))


def standing_of(service: Service, snapshot: Snapshot, folds: Folds) -> Standing:
    """Without what only matters to someone who can run from it."""
    point, found, error = snapshot._point, snapshot.status, snapshot.error
    asked, traceback = snapshot.questions, (error and status.traceback(point)) or ""
    return Standing(
        _position(point),
        found.name,
        _detail(found, asked),
        is_open=is_open(point),
        is_last_reply=found.name == "past" and not point.path and focus.end_of(point) is not point,
        failures=tuple(_failures(snapshot, folds)),
        error=(error or "")[: folds.window("error", _LONGEST_ERROR)],
        traceback=traceback,
        raised_at=raised_at(traceback),
        questions=question_list(folds, asked),
        awaits_answer=any(question.pending and not question.stale for question in asked),
        inexact=tuple(state.inexact(point)),
        note=snapshot.note,
    )


@handles
def read_standing(service: Service, request: ReadStanding) -> Standing:
    snapshot, opened, thread = service.snapshot(request.place), service.opened, request.place.thread
    point, has_graph = snapshot._point, opened.loaded.program is not None
    never_runs = opened.read_only or opened.other_graph(thread)
    return replace(
        standing_of(service, snapshot, request.folds),
        has_runs=thread in opened.runs.copy().values(),
        kept=tuple(dict.fromkeys(_kept(point))) if has_graph else (),
        due=_due(request.folds, point, snapshot.upcoming_calls()),
        lack=None if never_runs else lack_record(opened.settings(thread, point).lacking),
        missing_nodes=tuple(status.missing_nodes(point)),
        graph_doubt=point.author.doubt if point.path and has_graph else "",
    )


@handles
def read_outlook(service: Service, request: ReadOutlook) -> Outlook:
    preview = service.snapshot(request.place)
    point = preview._point
    return Outlook(
        _position(point),
        change_list(request.folds, preview.diff(service.snapshot(request.base))),
        explanation=tuple(explain.explain(point)),
        problems=tuple(problem.text for problem in explain.problems(point)[:_PROBLEMS]),
        due=_due(request.folds, point, preview.upcoming_calls()),
        code=preview.as_python() if request.with_code else "",
    )
