"""The terminal commands. Each gives the same facts twice: as data for `--json`, and as lines to read."""

import contextlib
import json
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Engine
from forkpoint.service.requests.commands import (
    CheckNodes,
    LogRow,
    ReportChanges,
    ReportedChange,
    ReportedMessage,
    ReportedThread,
    ReportLog,
    ReportSnapshot,
    ReportThreads,
)
from forkpoint.service.requests.keeping import ExportThread, ImportThread
from forkpoint.service.requests.status import GetStatus
from forkpoint.service.requests.threads import FindThread
from forkpoint_ui.cli.terminal import Progress, inert, table
from forkpoint_ui.project import Project


@dataclass(frozen=True)
class Output:
    data: Callable[[], Any]
    lines: Callable[[], Iterable[str]]
    code: int = 0


def _when(moment: datetime | None) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M:%S") if moment else ""


def _thread_data(thread: ReportedThread, with_graph: bool) -> dict[str, Any]:
    data = vars(thread) | {"local": thread.local or None}
    if not with_graph:
        del data["graph"]
    return data


def _thread_cells(thread: ReportedThread, with_graph: bool) -> list[str]:
    status = f"{thread.status} (here: {thread.local})" if thread.local else thread.status
    graph = [thread.graph or "unknown graph"] if with_graph else []
    return [thread.id, *graph, status, _when(thread.updated), thread.title]


def _threads(engine: Engine, arguments: Namespace, progress: Progress) -> Output:
    limit, offset, others = arguments.limit or None, arguments.offset, arguments.others
    request = ReportThreads(arguments.search, offset=offset, limit=limit, others=others)
    report = engine.ask(request, progress.now("Reading threads"))

    def lines() -> Iterable[str]:
        yield from table([_thread_cells(thread, others) for thread in report.threads]) or ["No threads."]
        if limit == len(report.threads):
            yield f"For more, pass --offset {offset + limit}."
        if report.has_others and not others:
            yield "The store also has threads of other graphs. List them with --others."

    return Output(lambda: [_thread_data(thread, others) for thread in report.threads], lines)


def _log_cells(row: LogRow) -> list[str]:
    step, lanes = row.step, "| " * row.lane
    labels = (step.mark, row.branch_name, row.note and f"note: {row.note}")
    return [
        f"{lanes[-38:]}{'o' if step.kind in ('loop', 'input') else '*'}",
        step.id[-12:],
        _when(step.time),
        ":".join(
            (*step.agents, "+".join(step.nodes) if step.kind == "loop" else step.kind.replace("_", " "))
        ),
        step.summary + "".join(f" [{label}]" for label in labels if label),
    ]


def _log(engine: Engine, arguments: Namespace, progress: Progress) -> Output:
    report = engine.ask(
        ReportLog(arguments.thread, search=arguments.search, where=arguments.where, blame=arguments.blame)
    )
    steps = {row.step.id: vars(row.step) for row in report.rows}
    return Output(
        lambda: [steps[each] for each in report.oldest_first],
        lambda: table([_log_cells(row) for row in report.rows]),
    )


def _value_lines(key: str, value: Any, messages: Sequence[ReportedMessage]) -> Iterable[str]:
    if not messages:
        yield from f"{inert(key)}: {json.dumps(value, indent=2, ensure_ascii=False)}".split("\n")
        return
    yield f"{key}:"
    for message in messages:
        calls = [f"-> {name}({arguments})" for name, arguments in message.calls]
        for number, line in enumerate([*message.text.splitlines(), *calls] or [""]):
            yield f"  {'' if number else message.role:7}| {line}"


def _show(engine: Engine, arguments: Namespace, progress: Progress) -> Output:
    report = engine.ask(ReportSnapshot(arguments.thread, arguments.snapshot))
    values = json.loads(report.values)
    facts: dict[str, Any] = vars(report.step) | {
        "status": report.status,
        "next": report.next,
        "error": report.error,
        "interrupts": [{"id": item.id, "value": json.loads(item.value.json)} for item in report.interrupts],
        "inexact": report.inexact,
        "note": report.note,
        "graph": f"This thread {report.other_graph}." if report.other_graph else None,
        "lacking": report.lacking or None,
    }

    def lines() -> Iterable[str]:
        listed = {name: ", ".join(facts[name]) for name in ("nodes", "next", "inexact")}
        asked = {"interrupts": "; ".join(item.value.brief for item in report.interrupts)}
        shown = facts | listed | asked | {"time": _when(report.step.time)}
        yield from table([[name, str(value)] for name, value in shown.items() if value])
        yield ""
        keyed, chats = {report.sole_key: values} if report.sole_key else values or {}, dict(report.chats)
        for key, value in keyed.items():
            yield from _value_lines(key, value, chats.get(key, ()))

    return Output(lambda: facts | {"values": values, "metadata": json.loads(report.metadata)}, lines)


def _changes(changes: Sequence[ReportedChange]) -> list[dict[str, Any]]:
    return [
        vars(c) | {"before": json.loads(c.before.json), "after": json.loads(c.after.json)} for c in changes
    ]


def _change_lines(changes: Sequence[ReportedChange]) -> Iterable[str]:
    for change in changes:
        yield f"{change.path} ({change.kind})"
        if change.kind != "added":
            yield f"  - {change.before.brief}"
        if change.kind != "removed":
            yield f"  + {change.after.brief}"


def _diff(engine: Engine, arguments: Namespace, progress: Progress) -> Output:
    changes = engine.ask(ReportChanges(arguments.thread, arguments.snapshot, arguments.other))
    return Output(lambda: _changes(changes), lambda: [*_change_lines(changes)] or ["No changes."])


def _export(engine: Engine, arguments: Namespace, progress: Progress) -> Output:
    thread = engine.ask(FindThread(arguments.thread))
    file = Path(arguments.file or re.sub(r"[^\w-]+", "_", thread)[:100] + ".forkpoint").expanduser()
    engine.ask(ExportThread(thread, str(file.absolute()), arguments.encrypt), progress.now("Exporting"))
    size = file.stat().st_size
    return Output(lambda: {"file": str(file), "bytes": size}, lambda: [f"Wrote {file} ({size:,} bytes)."])


def _import(engine: Engine, arguments: Namespace, progress: Progress) -> Output:
    file = Path(arguments.file).expanduser().absolute()
    outcome = engine.ask(ImportThread(str(file)), progress.now("Importing"))
    facts = {"thread": outcome.thread, "new": outcome.is_new, "added": outcome.added}
    return Output(lambda: facts, lambda: [outcome.text])


def _check(engine: Engine, arguments: Namespace, progress: Progress) -> Output:
    request = CheckNodes(tuple(arguments.node), arguments.thread, tuple(arguments.allow))
    verdicts = engine.ask(request, progress.now("Checking steps"))
    if all(verdict.outcome == "skipped" for verdict in verdicts):
        why = f" The first was skipped: {verdicts[0].detail}." if verdicts else ""
        remedy = " To let a tool act, add --allow TOOL." if ": needs " in why else ""
        nodes = ", ".join(arguments.node)
        raise ForkpointError(
            f"No recorded step of {nodes} could be run, so nothing was checked.{why}{remedy}"
        )

    def lines() -> Iterable[str]:
        for v in verdicts:
            if v.outcome != "same":
                place = f"{v.node} in thread {v.thread_id}, step {v.step_id[-12:]}"
                yield f"{v.outcome}: {place} {v.detail}".rstrip()
                yield from (f"  {line}" for line in _change_lines(v.changes))
        outcomes = [verdict.outcome for verdict in verdicts]
        yield ", ".join(f"{outcomes.count(name)} {name}" for name in dict.fromkeys(["same", *outcomes]))

    differs = any(verdict.outcome in ("different", "failed") for verdict in verdicts)
    return Output(lambda: [vars(v) | {"changes": _changes(v.changes)} for v in verdicts], lines, int(differs))


_COMMANDS = {f.__name__[1:]: f for f in (_threads, _log, _show, _diff, _export, _import, _check)}


def run(arguments: Namespace, open_project: Callable[[], Project], progress: Progress) -> tuple[str, int]:
    """What to print, and the exit code."""
    with contextlib.closing(open_project()) as project:
        engine = project.engine(project.first)
        status = engine.ask(GetStatus())
        if project.given and status.read_only and not status.has_graph:
            print(f"forkpoint: {inert(status.read_only)} Going on without the graph.", file=sys.stderr)
        output = _COMMANDS[arguments.command](engine, arguments, progress.now("Reading"))
    if arguments.json:
        return json.dumps(output.data(), indent=2, default=datetime.isoformat), output.code
    return "\n".join(map(inert, output.lines())), output.code
