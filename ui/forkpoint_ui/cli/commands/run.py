"""`forkpoint run`."""

from argparse import ArgumentParser

from forkpoint.service.requests.unattended import LaunchUnattended
from forkpoint_ui.cli import running
from forkpoint_ui.cli.invocation import Invocation, Output


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("snapshot", nargs="?", help="by default where the newest branch halted")
    parser.add_argument("--input", default="", metavar="JSON", help="a new input for the graph")
    running.declare_setup(parser)


def run(call: Invocation) -> Output:
    given = call.arguments
    request = LaunchUnattended(given.thread, given.snapshot, running.setup_of(given), given.input)
    return running.followed(call, call.engine.ask(request))
