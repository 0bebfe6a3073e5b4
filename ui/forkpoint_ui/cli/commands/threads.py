"""`forkpoint threads`."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from typing import Any

from forkpoint.service.requests.commands import ReportedThread, ReportThreads
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.options import whole_number
from forkpoint_ui.reports.threads import thread_lines


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--search",
        default="",
        metavar="TEXT",
        help="text, and filters such as status:failed since:1d user_id:bob",
    )
    parser.add_argument("--limit", type=whole_number, default=50, help="default: 50; 0 for all")
    parser.add_argument("--offset", type=whole_number, default=0)
    parser.add_argument("--others", action="store_true", help="those of other graphs in the same store")


def _thread_data(thread: ReportedThread, with_graph: bool) -> dict[str, Any]:
    data = vars(thread) | {"local": thread.local or None}
    if not with_graph:
        del data["graph"]
    return data


def run(call: Invocation) -> Output:
    arguments = call.arguments
    limit, offset, others = arguments.limit or None, arguments.offset, arguments.others
    request = ReportThreads(arguments.search, offset=offset, limit=limit, others=others)
    report = call.engine.ask(request, call.progress.now("Reading threads"))
    if report.caveat and arguments.json:
        print(f"forkpoint: {report.caveat}", file=sys.stderr)

    def lines() -> Iterable[str]:
        yield from thread_lines(report, with_graph=others)
        if report.has_more:
            yield f"For more, pass --offset {offset + len(report.threads)}."
        if report.has_others and not others:
            yield "The store also has threads of other graphs. List them with --others."

    return Output(lambda: [_thread_data(thread, others) for thread in report.threads], lines)
