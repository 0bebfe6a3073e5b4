"""One snapshot: its state, its step's prompt, and how an edit or a run has left it."""

import json
from collections.abc import Iterator, Sequence

from forkpoint.service.requests.commands import Situation, SnapshotReport
from forkpoint.service.requests.reported_prompts import PromptReport
from forkpoint.service.requests.unattended import EditReport, RunReport
from forkpoint_ui.cli.terminal import table, when
from forkpoint_ui.reports import values
from forkpoint_ui.reports.steps import log_lines, short, step_name
from forkpoint_ui.reports.values import Room

_TRACEBACK_LINES = 12

Fact = tuple[str, str]


def _facts(facts: Sequence[Fact]) -> list[str]:
    return table([fact for fact in facts if fact[1]])


def _standing(now: Situation, room: Room | None = None) -> Iterator[Fact]:
    detail = now.detail
    if room and len(detail) > room.characters * 4:
        detail = f"{detail[: room.characters * 4]}…"
    yield "status", f"{now.status}: {detail}" if detail else now.status
    yield "next", ", ".join(now.next)
    yield from (("failed in", each) for each in now.failed)
    for question in now.questions:
        choices = f" ({', '.join(question.choices)})" if question.choices else ""
        yield "question", f"{question.id} of {question.asker}: {question.text}{choices}"
    yield "halted in", now.inside and f"snapshot {short(now.inside)}, from which a run goes on inside"


def snapshot_lines(report: SnapshotReport, room: Room | None = None) -> Iterator[str]:
    step = report.step
    asked = "" if report.situation.questions else "; ".join(item.value.brief for item in report.interrupts)
    yield from _facts(
        [
            ("id", step.id),
            ("parent", short(step.parent_id or "")),
            ("step", step_name(step)),
            ("summary", step.summary),
            ("mark", step.mark or ""),
            ("time", when(step.time)),
            *_standing(report.situation, room),
            ("interrupts", asked),
            ("inexact", ", ".join(report.inexact)),
            ("note", report.note),
            ("graph", report.other_graph and f"This thread {report.other_graph}."),
            ("lacking", report.lacking),
        ]
    )
    yield ""
    state, chats = json.loads(report.values), dict(report.chats)
    for key, value in ({report.sole_key: state} if report.sole_key else state or {}).items():
        yield from (
            values.chat_lines(key, chats[key], room) if key in chats else values.value_lines(key, value, room)
        )


def prompt_lines(report: PromptReport, room: Room | None = None) -> Iterator[str]:
    if report.part:
        yield from values.whole_lines(report.part)
        return
    rest = json.loads(report.rest)
    tools = rest.pop("tools")
    yield from _facts(
        [
            ("step", f"{short(report.step.id)} {step_name(report.step)}"),
            ("request", f"{report.number} of {report.count}, by {report.node}"),
            ("model", report.model),
            ("origin", "rebuilt with today's code" if report.rebuilt else "recorded when it was sent"),
            ("tools", ", ".join(f"[{position}] {tool['name']}" for position, tool in enumerate(tools))),
            *(("doubt", each) for each in report.doubts),
        ]
    )
    yield ""
    for key, value in rest.items():
        yield from values.value_lines(key, value, room) if value else ()
    yield from values.chat_lines("messages", report.messages, room)
    if report.reply:
        yield "reply:"
        yield from values.message_lines("", report.reply, "reply", room)
    else:
        yield f"The call failed: {report.error}" if report.error else "The thread does not hold the reply."


def edit_lines(report: EditReport, room: Room | None = None) -> Iterator[str]:
    now = report.situation
    yield f"Saved as snapshot {short(now.snapshot)}." if report.is_saved else "A preview. Nothing is saved."
    yield from _facts(
        [
            ("next", ", ".join(now.next) or "nothing"),
            *(("call", each) for each in report.calls),
            *(("problem", each) for each in report.problems),
        ]
    )
    yield from [*values.change_lines(report.changes, room)] or ["No value changes."]


def run_lines(report: RunReport, once_allowed: str, room: Room | None = None) -> Iterator[str]:
    now = report.situation
    ended = f"snapshot {short(now.snapshot)}"
    yield from _facts([("ended at", ended), *_standing(now, room), ("raised at", report.raised_at)])
    if report.is_held:
        remedy = f"To make it, run from snapshot {short(now.inside or now.snapshot)} {once_allowed}."
        yield f"That call is not allowed, and no recorded result fits, so it was not made. {remedy}"
    yield from report.traceback.splitlines()[-_TRACEBACK_LINES:]
    yield from ["", *log_lines(report.rows)] if report.rows else ()
