"""`forkpoint import`."""

from argparse import ArgumentParser

from forkpoint.service.requests.keeping import ImportThread
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.options import file_path


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=file_path)


def run(call: Invocation) -> Output:
    file = call.arguments.file.absolute()
    outcome = call.engine.ask(ImportThread(str(file)), call.progress.now("Importing"))
    facts = {"thread": outcome.thread, "new": outcome.is_new, "added": outcome.added}
    return Output(lambda: facts, lambda: [outcome.text])
