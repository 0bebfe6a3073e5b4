"""`forkpoint diff`."""

from argparse import ArgumentParser

from forkpoint.service.requests.commands import ReportChanges
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.reports.values import change_data, change_lines


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("snapshot", nargs="?")
    parser.add_argument("other", nargs="?")


def run(call: Invocation) -> Output:
    arguments = call.arguments
    changes = call.engine.ask(ReportChanges(arguments.thread, arguments.snapshot, arguments.other))
    return Output(lambda: change_data(changes), lambda: [*change_lines(changes)] or ["No changes."])
