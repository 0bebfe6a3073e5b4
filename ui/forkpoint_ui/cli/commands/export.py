"""`forkpoint export`."""

import re
from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path

from forkpoint.errors import ForkpointError
from forkpoint.files import write_whole, writing
from forkpoint.service.requests.keeping import DescribeExport, ExportThread
from forkpoint.service.requests.offline import ReadWholeThread
from forkpoint.service.requests.threads import FindThread
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.options import file_path


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    text = "a name that ends in .html gives a page that any browser opens"
    parser.add_argument("file", nargs="?", type=file_path, help=text)
    text = "for an encrypted thread: with the same key, or in the clear"
    parser.add_argument("--encrypt", action=BooleanOptionalAction, help=text)


def _write_page(call: Invocation, thread: str, file: Path) -> None:
    # It imports Streamlit, which no other export has to wait for.
    from forkpoint_ui.page.offline import document

    with writing(file):
        if file.exists() and not document.is_export(file):
            raise ForkpointError(f"{file} exists and is no export, so it is left alone. Pick another name.")
    whole = call.engine.ask(ReadWholeThread(thread, call.arguments.encrypt), call.progress.now("Exporting"))
    write_whole(file, document.render(whole, thread), is_private=True)


def run(call: Invocation) -> Output:
    arguments = call.arguments
    thread = call.engine.ask(FindThread(arguments.thread))
    file = arguments.file or Path(re.sub(r"[^\w-]+", "_", thread)[:100] + ".forkpoint")
    if file.suffix.lower() in (".html", ".htm"):
        _write_page(call, thread, file)
    else:
        request = ExportThread(thread, str(file.absolute()), arguments.encrypt)
        call.engine.ask(request, call.progress.now("Exporting"))
    size, lack = file.stat().st_size, call.engine.ask(DescribeExport(thread)).lack
    facts = {"file": str(file), "bytes": size} | ({"lacks": lack} if lack else {})
    return Output(lambda: facts, lambda: [f"Wrote {file} ({size:,} bytes).", *filter(None, [lack])])
