"""The options that the page and every command share, and the project that they name."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from forkpoint_ui.project import Project

_LARGEST = 10**18
"""A limit and an offset together must fit in 64 bits."""


def whole_number(text: str) -> int:
    if not text.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number")
    if int(text) > _LARGEST:
        raise argparse.ArgumentTypeError(f"{text.strip()} is too large")
    return int(text)


def file_path(text: str) -> Path:
    try:
        return Path(text.strip()).expanduser()
    except RuntimeError:
        raise argparse.ArgumentTypeError(f"`{text}` begins with a home folder that is not known") from None


def _port(text: str) -> int:
    if not 0 < whole_number(text) < 2**16:
        raise argparse.ArgumentTypeError(f"{text.strip()} is not a port from 1 to 65535")
    return int(text)


def _values(text: str) -> dict[str, Any]:
    """A JSON object, `@file` for one in a file, or NAME=VALUE. No error repeats the text: it may be a key."""
    text = text.strip().removeprefix("\ufeff")
    name, equals, value = text.partition("=")
    if equals and not text.startswith(("{", "@")) and name.strip():
        return {name.strip(): value.strip()}
    try:
        found = json.loads(file_path(text[1:]).read_bytes() if text.startswith("@") else text)
    except OSError as error:
        raise argparse.ArgumentTypeError(f"{error.filename} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"it is neither NAME=VALUE nor JSON ({error})") from None
    if not isinstance(found, dict):
        raise argparse.ArgumentTypeError('the JSON must be an object, such as {"user_id": "42"}')
    return found


def _merged(given: list[dict[str, Any]] | None) -> dict[str, Any] | None:
    return None if given is None else {name: value for each in given for name, value in each.items()}


def add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--db", help="a SQLite file, postgresql://..., an Agent Server's URL, or an export")
    parser.add_argument(
        "--header", action="append", metavar="'NAME: VALUE'", help="for an Agent Server; may be repeated"
    )
    parser.add_argument("--store", help="the app's long-term store: a SQLite file, a URL, or `empty`")
    for flag, what in (("--context", "the graph's context"), ("--configurable", "`configurable` values")):
        text = f"{what}, for runs: NAME=VALUE, a JSON object or @FILE; may be repeated"
        parser.add_argument(flag, action="append", type=_values, metavar="VALUES", help=text)
    text = "the agent's interpreter; by default the active environment's, .venv's or Forkpoint's own"
    parser.add_argument("--python", metavar="PATH", help=text)
    parser.add_argument("--name", help="which graph of a project, or which demo")
    parser.add_argument("--workspace", default=".forkpoint", metavar="DIR", help="default: .forkpoint")
    parser.add_argument("--trace", action="store_true", help="let runs send LangSmith traces")


def add_debug_port(parser: argparse.ArgumentParser) -> None:
    text = "let an editor attach with debugpy, on 127.0.0.1 only, and stop at its breakpoints in runs"
    parser.add_argument("--debug-port", type=_port, metavar="N", help=text)


def project_of(arguments: argparse.Namespace) -> "Project":
    from forkpoint_ui.project import Project

    settings = {
        "context": _merged(arguments.context),
        "configurable": _merged(arguments.configurable),
        "store": arguments.store,
        "headers": arguments.header,
        "trace": arguments.trace,
        "python": arguments.python,
        "tolerant": arguments.command in (None, "mcp"),
    }
    project = Project.of(arguments.graph, arguments.db, arguments.workspace, arguments.name, **settings)
    if port := getattr(arguments, "debug_port", None):
        project.listen_for_editor(port)
    if arguments.lesson:
        project.add_lesson(arguments.lesson)
    return project
