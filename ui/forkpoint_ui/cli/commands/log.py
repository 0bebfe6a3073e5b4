"""`forkpoint log`."""

from argparse import ArgumentParser

from forkpoint.service.requests.commands import LogRow, ReportLog
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.terminal import table, when


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("--search", default="", metavar="TEXT", help="only steps that bring in this text")
    parser.add_argument("--where", default="", metavar="CONDITION", help="only steps where this holds")
    parser.add_argument(
        "--blame", default="", metavar="PATH", help="only steps of the newest branch that changed this"
    )


def _log_cells(row: LogRow) -> list[str]:
    step, lanes = row.step, "| " * row.lane
    labels = (step.mark, row.branch_name, row.note and f"note: {row.note}")
    return [
        f"{lanes[-38:]}{'o' if step.kind in ('loop', 'input') else '*'}",
        step.id[-12:],
        when(step.time),
        ":".join(
            (*step.agents, "+".join(step.nodes) if step.kind == "loop" else step.kind.replace("_", " "))
        ),
        step.summary + "".join(f" [{label}]" for label in labels if label),
    ]


def run(call: Invocation) -> Output:
    arguments = call.arguments
    report = call.engine.ask(
        ReportLog(arguments.thread, search=arguments.search, where=arguments.where, blame=arguments.blame)
    )
    steps = {row.step.id: vars(row.step) for row in report.rows}
    return Output(
        lambda: [steps[each] for each in report.oldest_first],
        lambda: table([_log_cells(row) for row in report.rows]),
    )
