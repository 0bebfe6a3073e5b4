"""`forkpoint diff`."""

import json
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from typing import Any

from forkpoint.service.requests.commands import (
    ReportChanges,
    ReportedChange,
)
from forkpoint_ui.cli.invocation import Invocation, Output


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("snapshot", nargs="?")
    parser.add_argument("other", nargs="?")


def change_data(changes: Sequence[ReportedChange]) -> list[dict[str, Any]]:
    return [
        vars(c) | {"before": json.loads(c.before.json), "after": json.loads(c.after.json)} for c in changes
    ]


def change_lines(changes: Sequence[ReportedChange]) -> Iterable[str]:
    for change in changes:
        yield f"{change.path} ({change.kind})"
        if change.kind != "added":
            yield f"  - {change.before.brief}"
        if change.kind != "removed":
            yield f"  + {change.after.brief}"


def run(call: Invocation) -> Output:
    arguments = call.arguments
    changes = call.engine.ask(ReportChanges(arguments.thread, arguments.snapshot, arguments.other))
    return Output(lambda: change_data(changes), lambda: [*change_lines(changes)] or ["No changes."])
