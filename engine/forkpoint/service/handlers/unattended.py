"""Edits and runs for a front that shows no "About to run", so that only allowed tools act."""

import contextlib
import itertools
import json
from collections.abc import Iterator
from typing import Any

from forkpoint.api.thread import Snapshot
from forkpoint.errors import ForkpointError, GoneError
from forkpoint.graphs.schema import NOTHING
from forkpoint.graphs.tracebacks import raised_at
from forkpoint.history import groups, lines, questions, timeline
from forkpoint.history.lines import Line
from forkpoint.history.questions import Asking, Question
from forkpoint.running import router_tools
from forkpoint.running.permission import covers
from forkpoint.running.upcoming import upcoming
from forkpoint.service import boxes
from forkpoint.service.alterations import value_at
from forkpoint.service.handlers.commands import reported_changes, situation_of
from forkpoint.service.handlers.focus import focused
from forkpoint.service.handlers.reported_steps import log_row
from forkpoint.service.handlers.runs import options_of, state_of
from forkpoint.service.requests.boxes import Typed
from forkpoint.service.requests.runs import RunSetup, RunState
from forkpoint.service.requests.unattended import (
    AnswerUnattended,
    Assignment,
    EditReport,
    LaunchUnattended,
    MakeEdit,
    ReportRun,
    RunReport,
)
from forkpoint.service.service import Service, handles
from forkpoint.travel import answers
from forkpoint.values import paths
from forkpoint.values.plain import brief_call


def _json(name: str, text: str) -> Any:
    return boxes.read_required(Typed(name, "json", text), None)


def _assigned(given: Assignment, base: Snapshot) -> Any:
    if given.is_json:
        return _json(given.path, given.text)
    stored = value_at(base._point, paths.parse(given.path))
    if isinstance(stored, str):
        return given.text
    if (stored is None or stored is NOTHING) and not given.text.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError):
            return json.loads(given.text)
        return given.text
    return _json(given.path, given.text)


def _previewed(base: Snapshot, request: MakeEdit) -> Snapshot:
    values = {each.path: _assigned(each, base) for each in request.values}
    if request.as_node:
        goto = [request.goto] if request.goto else None
        return base.act_as(request.as_node, values or None, goto=goto, preview=True)
    if not (values or request.goto):
        raise ForkpointError("Give a value to set, a node to act as, or a node to go to.")
    made = base.edit(base.changed_at(values), preview=True) if values else base
    return made.goto(request.goto, preview=True) if request.goto else made


def _due_calls(service: Service, snapshot: Snapshot) -> Iterator[str]:
    allowed = service.opened.allowed_tools()
    for each in upcoming(snapshot._point, snapshot.thread._history, replays=True):
        if each.recorded:
            fate = "answers from the recording"
        else:
            fate = "is new, and allowed" if covers(allowed, each.call.name) else "is new"
        yield f"{brief_call(each.call, 120)} {fate}"


@handles
def make_edit(service: Service, request: MakeEdit) -> EditReport:
    base = service.debugger.thread(request.thread).snapshot(request.snapshot)
    with router_tools.only(service.opened.allowed_tools()):
        made = _previewed(base, request)
    if not request.preview:
        made = made.save()
    return EditReport(
        situation=situation_of(made),
        is_saved=not request.preview,
        changes=tuple(reported_changes(made.diff(base))),
        calls=tuple(_due_calls(service, made)),
        problems=tuple(problem.text for problem in made.problems()),
    )


def _launched(
    service: Service,
    start: Snapshot,
    setup: RunSetup,
    input: Any = None,
    answers: dict[str | None, Any] | None = None,
) -> RunState:
    run = start.launch(input, options_of(setup), answers=answers, _is_unattended=True, _enters_any=False)
    return state_of(service, run)


@handles
def launch_unattended(service: Service, request: LaunchUnattended) -> RunState:
    start = service.debugger.thread(request.thread).snapshot(request.snapshot)
    input = _json("input", request.input) if request.input else None
    if input is None and not (start.next or start.enclosing):
        raise ForkpointError(
            f"Nothing runs from snapshot {start.id[-12:]}. Name an earlier one, or give an input."
        )
    if input is None and request.snapshot is None:
        start = focused(start)
    return _launched(service, start, request.setup, input)


def _meant(snapshot: Snapshot, question_id: str) -> Asking:
    asked = [*questions.askings(snapshot._point)]
    if not asked:
        raise ForkpointError(f"Snapshot {snapshot.id[-12:]} asks nothing. Name one that is marked `asks`.")
    wanted = question_id.strip().lower()
    if wanted:
        meant = [each for each in asked if each.question.id.lower() == wanted]
    else:
        meant = [each for each in asked if each.question.pending] or asked
    if len(meant) != 1:
        listed = ", ".join(f"{each.question.id} of {each.question.asker}" for each in meant or asked)
        cause = f"There is no question `{question_id}` here" if wanted else "Several questions are asked here"
        raise ForkpointError(f"{cause}. Name one of these: {listed}.")
    return meant[0]


def _in_its_format(answer: Any, question: Question) -> Any:
    reviews = answers.reviews(question)
    if not (reviews and isinstance(answer, str)):
        return answer
    word, _, message = answer.partition(":")
    decision = answers.Decision(word.strip().lower(), message=message.strip())
    reason = " or `reject: REASON`" if reviews[0].takes_reason else ""
    forms = {"approve": "`approve`", "reject": f"`reject`{reason}", "respond": "`respond: TEXT`"}
    if decision.choice not in forms:
        allowed = [form for choice, form in forms.items() if all(choice in each.choices for each in reviews)]
        raise ForkpointError(f"This question takes {' or '.join([*allowed, 'its own format as JSON'])}.")
    return answers.answer_for(question, [decision] * len(reviews))


@handles
def answer_unattended(service: Service, request: AnswerUnattended) -> RunState:
    thread = service.debugger.thread(request.thread)
    asking = _meant(thread.snapshot(request.snapshot), request.question)
    answer = _in_its_format(_json("answer", request.answer), asking.question)
    # Only a run from inside a subagent enters the call that encloses it.
    start = thread.snapshot(asking.point.entry.id)
    return _launched(service, start, request.setup, answers={asking.question.id: answer})


def _made_since(end: Snapshot, start_id: str) -> Iterator[Line]:
    history = end.thread._history
    entries = [
        *itertools.takewhile(lambda each: each.id != start_id, history.ledger.ancestry(end._point.entry))
    ]
    for step in timeline.steps(history, entries[::-1]):
        yield from (lines.of_group(history, group) for group in groups.leading_to(history, step))
        if step.kind != "input" and not lines.is_quiet(history, step):
            yield lines.of_step(history, step, ())
    yield from (lines.of_group(history, group) for group in groups.left_at(history, end.step))


@handles
def report_run(service: Service, request: ReportRun) -> RunReport:
    thread = service.thread(request.thread)
    history = thread._history
    history.refresh()
    run = next((each for each in history.ledger.runs() if each.id == request.number), None)
    if run is None:
        raise GoneError(f"Thread `{thread.id}` no longer has that run.")
    end = thread.snapshot(run.stop_id or run.start_id)
    traceback = end.traceback or ""
    return RunReport(
        rows=tuple(log_row(line, 0, {}) for line in _made_since(end, run.start_id)),
        situation=situation_of(end),
        is_held=run.status == "paused" and run.reason.startswith("needs "),
        traceback=traceback,
        raised_at=raised_at(traceback),
    )
