"""`forkpoint answer`."""

import json
from argparse import ArgumentParser

from forkpoint.service.requests.unattended import AnswerUnattended
from forkpoint_ui.cli import running
from forkpoint_ui.cli.invocation import Invocation, Output


def _as_json(text: str) -> str:
    """What begins as an object or a list is left for the engine to refuse, if it is malformed."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text if text.lstrip().startswith(("{", "[")) else json.dumps(text)
    return text


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    text = "JSON, or else text; for an approval also approve, reject or 'reject: REASON'"
    parser.add_argument("answer", type=_as_json, help=text)
    parser.add_argument("snapshot", nargs="?", help="by default the newest")
    parser.add_argument("--question", default="", metavar="ID", help="which one, if several are asked")
    running.declare_setup(parser)


def run(call: Invocation) -> Output:
    given = call.arguments
    setup = running.setup_of(given)
    request = AnswerUnattended(given.thread, given.snapshot, setup, given.answer, given.question)
    return running.followed(call, call.engine.ask(request))
