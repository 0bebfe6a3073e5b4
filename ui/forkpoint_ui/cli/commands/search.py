"""`forkpoint search`."""

import sys
from argparse import ArgumentParser

from forkpoint.service.requests.reported_steps import ReportHits
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.terminal import inert
from forkpoint_ui.reports.steps import hit_lines


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("text", nargs="?", default="")
    parser.add_argument("--where", default="", metavar="CONDITION", help="such as 'order.total < 0'")


def run(call: Invocation) -> Output:
    arguments = call.arguments
    report = call.engine.ask(ReportHits(arguments.thread, arguments.text, arguments.where))
    for doubt in report.doubts if arguments.json else ():
        print(f"forkpoint: {inert(doubt)}", file=sys.stderr)
    return Output(
        lambda: [vars(hit.step) | {"key": hit.key, "excerpt": hit.excerpt} for hit in report.hits],
        lambda: hit_lines(report),
    )
