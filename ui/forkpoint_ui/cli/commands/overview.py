"""`forkpoint overview`."""

from argparse import ArgumentParser
from dataclasses import asdict

from forkpoint.service.requests.overview import ReadOverview
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.options import whole_number
from forkpoint_ui.reports.overview import overview_lines


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("--search", default="", metavar="TEXT", help="text and filters, as in status:failed")
    parser.add_argument("--limit", type=whole_number, default=8, help="rows of a list. Default: 8; 0 for all")


def run(call: Invocation) -> Output:
    request = ReadOverview(call.arguments.search, rows=call.arguments.limit or None, patience=None)
    overview = call.engine.ask(request, call.progress.now("Indexing threads"))
    return Output(lambda: asdict(overview), lambda: overview_lines(overview))
