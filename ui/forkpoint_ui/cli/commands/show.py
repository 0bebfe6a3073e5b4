"""`forkpoint show`."""

import json
from argparse import ArgumentParser
from typing import Any

from forkpoint.service.requests.commands import ReportSnapshot, ReportValue, SnapshotReport
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.reports.snapshots import snapshot_lines
from forkpoint_ui.reports.values import whole_lines


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("snapshot", nargs="?")
    parser.add_argument("--path", help="only this value, such as messages[2].content")


def _data(report: SnapshotReport) -> dict[str, Any]:
    return vars(report.step) | {
        "status": report.situation.status,
        "next": report.situation.next,
        "error": report.error,
        "interrupts": [{"id": item.id, "value": json.loads(item.value.json)} for item in report.interrupts],
        "inexact": report.inexact,
        "note": report.note,
        "graph": f"This thread {report.other_graph}." if report.other_graph else None,
        "lacking": report.lacking or None,
        "values": json.loads(report.values),
        "metadata": json.loads(report.metadata),
    }


def run(call: Invocation) -> Output:
    arguments = call.arguments
    if arguments.path is not None:
        value = call.engine.ask(ReportValue(arguments.thread, arguments.snapshot, arguments.path))
        return Output(lambda: json.loads(value.json), lambda: whole_lines(value))
    report = call.engine.ask(ReportSnapshot(arguments.thread, arguments.snapshot))
    return Output(lambda: _data(report), lambda: snapshot_lines(report))
