"""`forkpoint log`."""

from argparse import ArgumentParser

from forkpoint.service.requests.reported_steps import ReportLog, ReportSteps, StepChoice
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.reports.steps import log_lines


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("--all", action="store_true", help="also middleware, loops' later rounds and repeats")
    parser.add_argument("--search", default="", metavar="TEXT", help="only steps that bring in this text")
    parser.add_argument("--where", default="", metavar="CONDITION", help="only steps where this holds")
    text = "only steps of the newest branch that changed this"
    parser.add_argument("--blame", default="", metavar="PATH", help=text)


def run(call: Invocation) -> Output:
    arguments = call.arguments
    choice = StepChoice(arguments.thread, arguments.search, arguments.where, arguments.blame)
    if arguments.json:
        steps = call.engine.ask(ReportSteps(choice))
        return Output(lambda: [*map(vars, steps)], list)
    rows = call.engine.ask(ReportLog(choice, arguments.all))
    hint = ["To see the folded steps, pass --all."] if any(row.is_folded for row in rows) else []
    return Output(list, lambda: [*(log_lines(rows) or ["No step matches."]), *hint])
