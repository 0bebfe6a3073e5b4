"""Whole reports on threads and snapshots, as the terminal commands print them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from forkpoint.api.thread import Snapshot, Thread
from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import state, status, timeline
from forkpoint.history.failures import failures
from forkpoint.history.lines import counted
from forkpoint.history.questions import Question
from forkpoint.history.timeline import Step
from forkpoint.index import selection
from forkpoint.messages import chat
from forkpoint.opening.listing import has_seen_other_graphs
from forkpoint.service.handlers.focus import focused
from forkpoint.service.requests.commands import (
    ReportChanges,
    ReportedChange,
    ReportedInterrupt,
    ReportedMessage,
    ReportedQuestion,
    ReportedStep,
    ReportedThread,
    ReportedValue,
    ReportSnapshot,
    ReportThreads,
    ReportValue,
    Situation,
    SnapshotReport,
    ThreadsReport,
)
from forkpoint.service.service import Service, handles
from forkpoint.travel import answers
from forkpoint.values import paths
from forkpoint.values.diff import Change
from forkpoint.values.plain import Thaw, brief, brief_call, parts_of, plain, shorten, text_of, untouched


def reported_step(step: Step) -> ReportedStep:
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


def reported_value(value: Any, width: int) -> ReportedValue:
    return ReportedValue(json.dumps(plain(value)), brief(value, width))


def reported_changes(changes: Iterable[Change]) -> list[ReportedChange]:
    return [
        ReportedChange(c.path, c.kind, reported_value(c.before, 2000), reported_value(c.after, 2000))
        for c in changes
    ]


def reported_chat(value: Any) -> tuple[ReportedMessage, ...]:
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
    limit = None if request.limit is None else request.limit + 1
    opened, caveats = service.opened, list[str]()
    listed = selection.find(
        opened,
        request.search,
        offset=request.offset,
        limit=limit,
        others=request.others,
        progress=service.progress,
        warn=caveats.append,
    )
    found = [Thread(opened, *head) for head in listed[: request.limit]]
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
    return ThreadsReport(
        tuple(rows), len(listed) > len(found), has_seen_other_graphs(opened), " ".join(caveats)
    )


def _question(question: Question) -> ReportedQuestion:
    reviews = answers.reviews(question)
    calls = ", ".join(brief_call(chat.ToolCall(each.name, each.args), 200) for each in reviews)
    text = f"approve {calls}?" if answers.can_approve(reviews) else calls or brief(question.value, 300)
    choices = dict.fromkeys(choice for review in reviews for choice in review.choices)
    return ReportedQuestion(question.id, question.asker, text, tuple(choices))


def situation_of(snapshot: Snapshot) -> Situation:
    point, now = snapshot._point, snapshot.status
    inside = snapshot if now.name in ("done", "past") else focused(snapshot)
    return Situation(
        thread=snapshot.thread.id,
        snapshot=snapshot.id,
        status=now.name,
        detail=now.detail,
        next=status.due_nodes(point),
        failed=tuple(" › ".join(failure.names) for failure in failures(point)),
        questions=tuple(_question(each) for each in snapshot.questions if each.pending),
        inside="" if inside == snapshot else inside.id,
    )


def part_at(whole: Any, path: str, thaw: Thaw = untouched) -> ReportedValue:
    """Where the path leads nowhere, the refusal says what there is at the last place that it reaches."""
    value, segments = whole, paths.parse(path)
    for depth, segment in enumerate(segments):
        parts, value = parts_of(thaw(value)), paths.child(value, segment, thaw)
        if value is NOTHING:
            if isinstance(parts, Mapping):
                held = f"the keys {shorten(', '.join(map(text_of, parts)), 400)}" if parts else "no keys"
            else:
                held = "no parts" if parts is None else counted(len(parts), "item")
            place = f"`{paths.write(segments[:depth])}`" if depth else "The top level"
            raise ForkpointError(f"There is no `{paths.write(segments[: depth + 1])}`. {place} has {held}.")
    return reported_value(plain(value, thaw), 200)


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
        step=reported_step(timeline.step_of(point)),
        situation=situation_of(snapshot),
        error=snapshot.error,
        interrupts=tuple(
            ReportedInterrupt(item.id, reported_value(item.value, 300)) for item in snapshot.interrupts
        ),
        inexact=tuple(state.inexact(point)),
        note=service.opened.workspace.notes(thread.id, "note").get(snapshot.id, ""),
        other_graph=str(thread.other_graph or ""),
        lacking=str(snapshot.lacking()),
        values=json.dumps(values),
        sole_key="" if keyed is values else next(iter(stored), ""),
        chats=tuple((key, messages) for key, value in keyed.items() if (messages := reported_chat(value))),
        metadata=json.dumps(plain(snapshot.metadata)),
    )


@handles
def report_value(service: Service, request: ReportValue) -> ReportedValue:
    point = service.debugger.thread(request.thread).snapshot(request.snapshot)._point
    return part_at(state.keyed(point), request.path, point.codec.thaw)


@handles
def report_changes(service: Service, request: ReportChanges) -> list[ReportedChange]:
    return reported_changes(
        service.debugger.thread(request.thread).snapshot(request.snapshot).diff(request.other)
    )
