"""Whole reports on a thread's steps."""

import heapq
from collections.abc import Iterator, Mapping

from forkpoint.api.thread import Thread
from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import branches, condition_search, lines, story, timeline
from forkpoint.history.lines import Badge, Line
from forkpoint.history.point import History
from forkpoint.history.timeline import Step
from forkpoint.pregel import layout
from forkpoint.service.handlers.commands import reported_step, reported_value
from forkpoint.service.requests.commands import ReportedStep
from forkpoint.service.requests.reported_steps import (
    HitsReport,
    LogRow,
    ReportedHit,
    ReportedRevision,
    ReportHits,
    ReportLog,
    ReportRevisions,
    ReportSteps,
    StepChoice,
)
from forkpoint.service.service import Service, handles


def _passing(thread: Thread, choice: StepChoice) -> Iterator[list[Step]]:
    """The steps that pass each filter, oldest first."""
    if choice.search:
        yield [hit.step for hit in thread.search(choice.search)]
    if choice.where:
        yield thread.find(choice.where)
    if choice.blame:
        revisions = thread.snapshot().revisions(choice.blame)
        yield [revision.step._replace(nodes=revision.nodes) for revision in reversed(revisions)]


def _filtered(thread: Thread, choice: StepChoice) -> list[Step] | None:
    """None if no filter is given."""
    passing = [*_passing(thread, choice)]
    if not passing:
        return None
    shared = set.intersection(*({step.id for step in each} for each in passing))
    return [step for step in passing[-1] if step.id in shared]


def _opened_story(history: History, *, shows_all: bool) -> list[story.Placed]:
    """With its branches and subagents open. Opening one may show further ones inside it."""
    folds: dict[str, bool] = {}
    while True:
        placed = story.story(history, folds, shows_all=shows_all)
        closed = [
            line.fold
            for line in (each.line for each in placed)
            if line.fold and line.fold not in folds and not line.is_open
            if shows_all or line.look in ("branch", "group")
        ]
        if not closed:
            return placed
        folds |= dict.fromkeys(closed, True)


def log_row(line: Line, lane: int, notes: Mapping[str, str]) -> LogRow:
    step, name = line.step, line.title
    if step:
        own = "+".join(step.nodes) if step.kind == "loop" else step.kind.replace("_", " ")
        name = ":".join((*step.agents, name or own))
    labels = [badge.text for badge in line.badges if badge.kind != "note-mark"]
    if line.id in notes:
        labels.append(f"note: {notes[line.id]}")
    return LogRow(
        id=line.id,
        look=line.look,
        name=name,
        summary=line.summary,
        time=layout.time_of(line.id) if line.id else None,
        lane=lane,
        labels=tuple(labels),
        detail=line.detail,
        is_folded=bool(line.fold) and not line.is_open and line.look != "input",
    )


@handles
def report_log(service: Service, request: ReportLog) -> list[LogRow]:
    thread = service.debugger.thread(request.steps.thread)
    history, notes = thread._history, service.opened.workspace.notes(thread.id, "note")
    steps = _filtered(thread, request.steps)
    if steps is None:
        placed = _opened_story(history, shows_all=request.shows_all)
        return [log_row(each.line, each.lane, notes) for each in placed]
    named = {tip: (Badge("name", name),) for tip, name in branches.names(history).items()}
    return [log_row(lines.of_step(history, step, named.get(step.id, ())), 0, notes) for step in steps]


@handles
def report_steps(service: Service, request: ReportSteps) -> list[ReportedStep]:
    thread = service.debugger.thread(request.steps.thread)
    history, steps = thread._history, _filtered(thread, request.steps)
    if steps is None:
        ledger = history.ledger
        inner = (timeline.steps(history, ledger.ordered(ns)) for ns in ledger.namespaces() if ns)
        steps = [*heapq.merge(thread.timeline(), *inner, key=lambda step: step.id)]
    return [*map(reported_step, steps)]


@handles
def report_hits(service: Service, request: ReportHits) -> HitsReport:
    thread, text, where = service.debugger.thread(request.thread), request.text, request.where.strip()
    if not (text.strip() or where):
        raise ForkpointError("Give a text to search for, or a condition such as `len(messages) > 10`.")
    hits = [ReportedHit(reported_step(hit.step), hit.key, hit.excerpt) for hit in thread.search(text)]
    if not where:
        return HitsReport(tuple(hits), ())
    found = condition_search.find(thread._history, where)
    if text.strip():
        holding = {step.id for step in found.steps}
        hits = [hit for hit in hits if hit.step.id in holding]
    else:
        hits = [ReportedHit(reported_step(step), "", "") for step in found.steps]
    return HitsReport(tuple(hits), tuple(found.doubts))


@handles
def report_revisions(service: Service, request: ReportRevisions) -> list[ReportedRevision]:
    snapshot = service.debugger.thread(request.thread).snapshot(request.snapshot)
    return [
        ReportedRevision(
            step=reported_step(each.step._replace(nodes=each.nodes)),
            value=None if each.value is NOTHING else reported_value(each.value, 160),
            inner=reported_step(each.inner) if each.inner else None,
        )
        for each in snapshot.revisions(request.path, request.limit)
    ]
