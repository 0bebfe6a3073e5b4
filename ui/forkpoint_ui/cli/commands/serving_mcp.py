"""`forkpoint mcp`."""

import importlib.metadata
from argparse import ArgumentParser

from forkpoint.errors import ForkpointError
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.options import project_of


def declare(parser: ArgumentParser) -> None:
    parser.epilog = "A coding agent starts this command, and talks to it over standard input and output."


def _require_sdk() -> None:
    try:
        version = importlib.metadata.version("mcp")
    except importlib.metadata.PackageNotFoundError:
        raise ForkpointError(
            "This needs the package `mcp`. Install Forkpoint with that extra, as `forkpoint[mcp]`."
        ) from None
    if version.startswith(("0.", "1.")):
        raise ForkpointError(
            f"This needs `mcp` 2 or later, and this environment has {version}. Run: pip install -U mcp. "
            "If your agent needs the older one, install Forkpoint apart from it and pass --python."
        )


def run(call: Invocation) -> Output:
    call.progress.end()
    _require_sdk()
    from forkpoint_ui.mcp.server import serve

    serve(lambda: project_of(call.arguments))
    return Output(list, list)
