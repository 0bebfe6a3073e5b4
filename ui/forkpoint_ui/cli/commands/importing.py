"""`forkpoint import`."""

from argparse import ArgumentParser
from pathlib import Path

from forkpoint.service.requests.keeping import ImportThread
from forkpoint_ui.cli.invocation import Invocation, Output


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("file")


def run(call: Invocation) -> Output:
    arguments = call.arguments
    file = Path(arguments.file).expanduser().absolute()
    outcome = call.engine.ask(ImportThread(str(file)), call.progress.now("Importing"))
    facts = {"thread": outcome.thread, "new": outcome.is_new, "added": outcome.added}
    return Output(lambda: facts, lambda: [outcome.text])
