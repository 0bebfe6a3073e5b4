"""`forkpoint show`."""

import json
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from typing import Any

from forkpoint.service.requests.commands import (
    ReportedMessage,
    ReportSnapshot,
)
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.terminal import inert, table, when


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("snapshot", nargs="?")


def _value_lines(key: str, value: Any, messages: Sequence[ReportedMessage]) -> Iterable[str]:
    if not messages:
        yield from f"{inert(key)}: {json.dumps(value, indent=2, ensure_ascii=False)}".split("\n")
        return
    yield f"{key}:"
    for message in messages:
        calls = [f"-> {name}({arguments})" for name, arguments in message.calls]
        for number, line in enumerate([*message.text.splitlines(), *calls] or [""]):
            yield f"  {'' if number else message.role:7}| {line}"


def run(call: Invocation) -> Output:
    arguments = call.arguments
    report = call.engine.ask(ReportSnapshot(arguments.thread, arguments.snapshot))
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
        shown = facts | listed | asked | {"time": when(report.step.time)}
        yield from table([[name, str(value)] for name, value in shown.items() if value])
        yield ""
        keyed, chats = {report.sole_key: values} if report.sole_key else values or {}, dict(report.chats)
        for key, value in keyed.items():
            yield from _value_lines(key, value, chats.get(key, ()))

    return Output(lambda: facts | {"values": values, "metadata": json.loads(report.metadata)}, lines)
