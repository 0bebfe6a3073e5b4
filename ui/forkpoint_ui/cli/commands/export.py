"""`forkpoint export`."""

import re
from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path

from forkpoint.service.requests.keeping import ExportThread
from forkpoint.service.requests.threads import FindThread
from forkpoint_ui.cli.invocation import Invocation, Output


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("file", nargs="?")
    text = "for an encrypted thread: with the same key, or in the clear"
    parser.add_argument("--encrypt", action=BooleanOptionalAction, help=text)


def run(call: Invocation) -> Output:
    arguments = call.arguments
    thread = call.engine.ask(FindThread(arguments.thread))
    file = Path(arguments.file or re.sub(r"[^\w-]+", "_", thread)[:100] + ".forkpoint").expanduser()
    call.engine.ask(
        ExportThread(thread, str(file.absolute()), arguments.encrypt), call.progress.now("Exporting")
    )
    size = file.stat().st_size
    return Output(lambda: {"file": str(file), "bytes": size}, lambda: [f"Wrote {file} ({size:,} bytes)."])
