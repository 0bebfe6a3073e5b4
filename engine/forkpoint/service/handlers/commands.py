"""Whole reports on threads and snapshots, as the terminal commands print them."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from forkpoint.api.thread import Thread
from forkpoint.history import branches, lanes, state, status, timeline
from forkpoint.history.timeline import Step
from forkpoint.messages import chat
from forkpoint.opening.listing import has_seen_other_graphs
from forkpoint.service.requests.commands import (
    CheckNodes,
    LogReport,
    LogRow,
    ReportChanges,
    ReportedChange,
    ReportedInterrupt,
    ReportedMessage,
    ReportedStep,
    ReportedThread,
    ReportedValue,
    ReportedVerdict,
    ReportLog,
    ReportSnapshot,
    ReportThreads,
    SnapshotReport,
    ThreadsReport,
)
from forkpoint.service.service import Service, handles
from forkpoint.values.diff import Change
from forkpoint.values.plain import brief, plain


def _step(step: Step) -> ReportedStep:
    return ReportedStep(
        id=step.id,
        parent_id=step.parent_id,
        kind=step.kind,
        nodes=step.nodes,
        summary=step.summary,
        mark=step.mark,
        time=step.time,
        agents=step.agents,
    )


def _value(value: Any, width: int) -> ReportedValue:
    return ReportedValue(json.dumps(plain(value)), brief(value, width))


def _changes(changes: Iterable[Change]) -> list[ReportedChange]:
    return [ReportedChange(c.path, c.kind, _value(c.before, 2000), _value(c.after, 2000)) for c in changes]


def _chat(value: Any) -> tuple[ReportedMessage, ...]:
    """Empty unless the value is a list of nothing but messages."""
    found = []
    for item in value if isinstance(value, list) else ():
        if not (message := chat.read(item)):
            return ()
        calls = [(call.name, json.dumps(plain(call.args), ensure_ascii=False)) for call in message.calls]
        found.append(ReportedMessage(message.role, message.text, tuple(calls)))
    return tuple(found)


@handles
def report_threads(service: Service, request: ReportThreads) -> ThreadsReport:
    found = service.debugger.threads(
        request.search, offset=request.offset, limit=request.limit, others=request.others
    )
    rows = []
    for thread in found:
        overview, other = thread.overview(), thread.other_graph if request.others else None
        rows.append(
            ReportedThread(
                id=thread.id,
                status=overview.status,
                updated=thread.updated,
                title=overview.title,
                local=overview.local,
                graph=other.name if other else None,
            )
        )
        service.progress(len(rows), len(found))
    return ThreadsReport(tuple(rows), has_seen_other_graphs(service.opened))


def _filtered(thread: Thread, request: ReportLog) -> Iterator[list[Step]]:
    """The steps that pass each filter, oldest first."""
    if request.search:
        yield [hit.step for hit in thread.search(request.search)]
    if request.where:
        yield thread.find(request.where)
    if request.blame:
        revisions = thread.snapshot().revisions(request.blame)
        yield [revision.step._replace(nodes=revision.nodes) for revision in reversed(revisions)]


@handles
def report_log(service: Service, request: ReportLog) -> LogReport:
    thread = service.debugger.thread(request.thread)
    if filtered := [*_filtered(thread, request)]:
        shared = set.intersection(*({step.id for step in each} for each in filtered))
        steps = [step for step in filtered[-1] if step.id in shared]
        placed = [(step, 0) for step in steps]
    else:
        steps = thread.timeline()
        placed = [(row.step, row.lane) for row in lanes.rows(steps)]
    names = branches.names(service.opened.history(thread.id))
    notes = service.opened.workspace.notes(thread.id, "note")
    rows = [LogRow(_step(s), lane, names.get(s.id, ""), notes.get(s.id, "")) for s, lane in placed]
    return LogReport(tuple(rows), tuple(step.id for step in steps))


@handles
def report_snapshot(service: Service, request: ReportSnapshot) -> SnapshotReport:
    thread = service.debugger.thread(request.thread)
    snapshot = thread.snapshot(request.snapshot)
    point, whole = snapshot._point, snapshot.values
    stored = plain(state.keyed(point), point.codec.thaw)
    has_keys = isinstance(whole, dict) and whole.keys() == stored.keys()
    values = stored if has_keys else next(iter(stored.values()), None)
    keyed = values if isinstance(values, dict) else stored
    return SnapshotReport(
        step=_step(timeline.step_of(point)),
        status=snapshot.status.name,
        next=status.due_nodes(point),
        error=snapshot.error,
        interrupts=tuple(ReportedInterrupt(item.id, _value(item.value, 300)) for item in snapshot.interrupts),
        inexact=tuple(state.inexact(point)),
        note=service.opened.workspace.notes(thread.id, "note").get(snapshot.id, ""),
        other_graph=str(thread.other_graph or ""),
        lacking=str(snapshot.lacking()),
        values=json.dumps(values),
        sole_key="" if keyed is values else next(iter(stored), ""),
        chats=tuple((key, messages) for key, value in keyed.items() if (messages := _chat(value))),
        metadata=json.dumps(plain(snapshot.metadata)),
    )


@handles
def report_changes(service: Service, request: ReportChanges) -> list[ReportedChange]:
    return _changes(service.debugger.thread(request.thread).snapshot(request.snapshot).diff(request.other))


@handles
def check_nodes(service: Service, request: CheckNodes) -> list[ReportedVerdict]:
    verdicts = []
    for verdict in service.debugger.check(request.nodes, request.threads, allow=request.allow):
        fields: dict[str, Any] = vars(verdict) | {"changes": tuple(_changes(verdict.changes))}
        verdicts.append(ReportedVerdict(**fields))
        service.progress(len(verdicts), 0)
    return verdicts
