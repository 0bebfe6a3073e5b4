"""`forkpoint edit`."""

import dataclasses
import re
from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from forkpoint.service.requests.unattended import Assignment, EditReport, MakeEdit
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.reports.snapshots import edit_lines
from forkpoint_ui.reports.values import change_data

_ASSIGNMENT = re.compile(r'(?P<path>(?:"(?:[^"\\]|\\.)*"|[^="])+?)(?P<json>:?)=(?P<text>.*)', re.DOTALL)


def _assignment(text: str) -> Assignment:
    if not (found := _ASSIGNMENT.fullmatch(text)):
        raise ArgumentTypeError("write PATH=VALUE, such as order.total=12")
    return Assignment(found["path"].strip(), found["text"], is_json=bool(found["json"]))


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("snapshot", nargs="?")
    text = "text where text is stored, and otherwise JSON; PATH:=VALUE is always JSON; may be repeated"
    parser.add_argument(
        "--set", action="append", type=_assignment, default=[], metavar="PATH=VALUE", help=text
    )
    text = "hand in the values as this node's output, through the reducers"
    parser.add_argument("--as-node", default="", metavar="NODE", help=text)
    parser.add_argument("--goto", default="", metavar="NODE", help="the node that is to run next")
    parser.add_argument("--preview", action="store_true", help="show the changes, and save nothing")


def _data(report: EditReport) -> dict[str, Any]:
    return dataclasses.asdict(report.situation) | {
        "snapshot": report.situation.snapshot if report.is_saved else None,
        "changes": change_data(report.changes),
        "calls": report.calls,
        "problems": report.problems,
    }


def run(call: Invocation) -> Output:
    given = call.arguments
    request = MakeEdit(
        given.thread, given.snapshot, tuple(given.set), given.as_node, given.goto, given.preview
    )
    report = call.engine.ask(request)
    return Output(lambda: _data(report), lambda: edit_lines(report))
