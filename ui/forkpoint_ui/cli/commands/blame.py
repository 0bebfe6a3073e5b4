"""`forkpoint blame`."""

import json
from argparse import ArgumentParser
from typing import Any

from forkpoint.service.requests.reported_steps import ReportedRevision, ReportRevisions
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.options import whole_number
from forkpoint_ui.reports.steps import revision_lines


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("path", help="such as order.total or messages[2].content")
    parser.add_argument("snapshot", nargs="?", help="the branch's last; by default the newest")
    parser.add_argument("--limit", type=whole_number, default=20, help="default: 20; 0 for all")


def _data(revision: ReportedRevision) -> dict[str, Any]:
    return vars(revision.step) | {
        "value": json.loads(revision.value.json) if revision.value else None,
        "removed": revision.value is None,
        "inner": vars(revision.inner) if revision.inner else None,
    }


def run(call: Invocation) -> Output:
    arguments, limit = call.arguments, call.arguments.limit or None
    found = call.engine.ask(ReportRevisions(arguments.thread, arguments.path, arguments.snapshot, limit))
    hint = ["There may be older changes. For all, pass --limit 0."] if len(found) == limit else []
    return Output(lambda: [*map(_data, found)], lambda: [*revision_lines(found), *hint])
