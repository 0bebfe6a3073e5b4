"""The terminal commands. Each gives the same facts twice: as data for `--json`, and as lines to read."""

import contextlib
import json
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from forkpoint import Change, Debugger, ForkpointError, Step, brief, plain, read_message
from forkpoint_ui.cli.terminal import Progress, inert, table
from forkpoint_ui.project import Project


@dataclass(frozen=True)
class Output:
    data: Callable[[], Any]
    lines: Callable[[], Iterable[str]]
    code: int = 0


def _when(moment: datetime | None) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M:%S") if moment else ""


def _threads(debugger: Debugger, arguments: Namespace, progress: Progress) -> Output:
    progress.now("Reading threads")
    found = debugger.threads(
        arguments.search, offset=arguments.offset, limit=arguments.limit or None, others=arguments.others
    )
    rows: list[dict[str, Any]] = []
    for thread in found:
        overview = thread.overview()
        row = {"id": thread.id, "status": overview.status, "updated": thread.updated, "title": overview.title}
        other = thread.other_graph if arguments.others else None
        rows.append(row | {"local": overview.local or None} | ({"graph": other.name} if other else {}))
        progress(len(rows), len(found))

    def lines() -> Iterable[str]:
        yield from table([_thread_cells(row) for row in rows]) or ["No threads."]
        if 0 < arguments.limit == len(found):
            yield f"For more, pass --offset {arguments.offset + len(found)}."
        if debugger.has_seen_other_graphs and not arguments.others:
            yield "The store also has threads of other graphs. List them with --others."

    return Output(lambda: rows, lines)


def _thread_cells(row: dict[str, Any]) -> list[str]:
    status = f"{row['status']} (here: {row['local']})" if row["local"] else row["status"]
    graph = [row["graph"] or "unknown graph"] if "graph" in row else []
    return [row["id"], *graph, status, _when(row["updated"]), row["title"]]


def _step(step: Step) -> dict[str, Any]:
    return {
        name: getattr(step, name) for name in ("id", "parent_id", "kind", "nodes", "summary", "mark", "time")
    }


def _log(debugger: Debugger, arguments: Namespace, progress: Progress) -> Output:
    thread = debugger.thread(arguments.thread)
    steps = thread.timeline()
    if arguments.search:
        steps = [hit.step for hit in thread.search(arguments.search)]
    if arguments.where:
        holds = {step.id for step in thread.find(arguments.where)}
        steps = [step for step in steps if step.id in holds]
    if arguments.blame:
        changed = {revision.step.id for revision in thread.snapshot().revisions(arguments.blame)}
        steps = [step for step in steps if step.id in changed]

    def lines() -> list[str]:
        is_tree = not (arguments.search or arguments.where or arguments.blame)
        placed = (
            [(row.step, "| " * row.lane) for row in thread.rows()] if is_tree else [(s, "") for s in steps]
        )
        names, notes = thread.names(), {key: f"note: {note}" for key, note in thread.notes().items()}
        return table(
            [
                [
                    f"{lanes[-38:]}{'o' if step.kind in ('loop', 'input') else '*'}",
                    step.id[-12:],
                    _when(step.time),
                    "+".join(step.nodes) if step.kind == "loop" else step.kind.replace("_", " "),
                    step.summary
                    + "".join(f" [{x}]" for x in (step.mark, names.get(step.id), notes.get(step.id)) if x),
                ]
                for step, lanes in placed
            ]
        )

    return Output(lambda: [*map(_step, steps)], lines)


def _value_lines(key: str, value: Any) -> Iterable[str]:
    messages = [read_message(item) for item in value] if isinstance(value, list) and value else [None]
    if not all(messages):
        yield from f"{inert(key)}: {json.dumps(plain(value), indent=2, ensure_ascii=False)}".split("\n")
        return
    yield f"{key}:"
    for message in filter(None, messages):
        calls = [
            f"-> {call.name}({json.dumps(plain(call.args), ensure_ascii=False)})" for call in message.calls
        ]
        for number, line in enumerate([*message.text.splitlines(), *calls] or [""]):
            yield f"  {'' if number else message.role:7}| {line}"


def _show(debugger: Debugger, arguments: Namespace, progress: Progress) -> Output:
    snapshot = debugger.thread(arguments.thread).snapshot(arguments.snapshot)
    status, stored, whole = snapshot.status, plain(snapshot.peek(), snapshot.unpack), snapshot.values
    has_keys = isinstance(whole, dict) and whole.keys() == stored.keys()
    values = stored if has_keys else next(iter(stored.values()), None)
    facts: dict[str, Any] = _step(snapshot.step) | {
        "status": status.name,
        "next": snapshot.next,
        "error": snapshot.error,
        "interrupts": [{"id": item.id, "value": item.value} for item in snapshot.interrupts],
        "inexact": snapshot.inexact,
        "note": snapshot.note,
        "graph": f"This thread {other}." if (other := snapshot.thread.other_graph) else None,
        "lacking": str(snapshot.lacking()) or None,
    }
    keyed = values if isinstance(values, dict) else stored

    def lines() -> list[str]:
        listed = {name: ", ".join(facts[name]) for name in ("nodes", "next", "inexact")}
        asked = {"interrupts": "; ".join(brief(item.value, 300) for item in snapshot.interrupts)}
        shown = facts | listed | asked | {"time": _when(snapshot.time)}
        head = table([[name, str(value)] for name, value in shown.items() if value])
        return [*head, "", *(line for key, value in keyed.items() for line in _value_lines(key, value))]

    return Output(lambda: facts | {"values": values, "metadata": snapshot.metadata}, lines)


def _changes(changes: Sequence[Change]) -> list[dict[str, Any]]:
    return [{"path": c.path, "kind": c.kind, "before": c.before, "after": c.after} for c in changes]


def _change_lines(changes: Sequence[Change]) -> Iterable[str]:
    for change in changes:
        yield f"{change.path} ({change.kind})"
        for sign, value, absent in (("-", change.before, "added"), ("+", change.after, "removed")):
            yield from [f"  {sign} {brief(value, 2000)}"] * (change.kind != absent)


def _diff(debugger: Debugger, arguments: Namespace, progress: Progress) -> Output:
    changes = debugger.thread(arguments.thread).snapshot(arguments.snapshot).diff(arguments.other)
    return Output(lambda: _changes(changes), lambda: [*_change_lines(changes)] or ["No changes."])


def _export(debugger: Debugger, arguments: Namespace, progress: Progress) -> Output:
    thread = debugger.thread(arguments.thread)
    name = arguments.file or re.sub(r"[^\w-]+", "_", thread.id)[:100] + ".forkpoint"
    file = thread.export(name, progress.now("Exporting"), encrypt=arguments.encrypt)
    size = file.stat().st_size
    return Output(lambda: {"file": str(file), "bytes": size}, lambda: [f"Wrote {file} ({size:,} bytes)."])


def _import(debugger: Debugger, arguments: Namespace, progress: Progress) -> Output:
    imported = debugger.import_file(arguments.file, progress.now("Importing"))
    facts = {"thread": imported.thread_id, "new": imported.is_new, "added": imported.added}
    return Output(lambda: facts, lambda: [str(imported)])


def _check(debugger: Debugger, arguments: Namespace, progress: Progress) -> Output:
    progress.now("Checking steps")
    verdicts = []
    for verdict in debugger.check(arguments.node, arguments.thread, allow=arguments.allow):
        verdicts.append(verdict)
        progress(len(verdicts))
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
    # What the user's code prints must not end up in the JSON.
    with contextlib.redirect_stdout(sys.stderr), contextlib.closing(open_project()) as project:
        debugger = project.debugger(project.first)
        output = _COMMANDS[arguments.command](debugger, arguments, progress.now("Reading"))
        text = (
            json.dumps(plain(output.data()), indent=2)
            if arguments.json
            else "\n".join(map(inert, output.lines()))
        )
    return text, output.code
