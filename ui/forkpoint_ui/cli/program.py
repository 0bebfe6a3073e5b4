"""The `forkpoint` command. Heavy imports wait until the arguments are known, so `--help` is instant."""

import argparse
import contextlib
import gc
import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from forkpoint.errors import ForkpointError
from forkpoint_ui.cli.terminal import Progress, inert

if TYPE_CHECKING:
    from forkpoint_ui.project import Project

COMMANDS = {
    "threads": ("", "list the threads, newest first"),
    "log": ("thread", "show a thread's steps as a branch tree"),
    "show": ("thread [snapshot]", "show a snapshot; by default the newest"),
    "diff": ("thread [snapshot] [other]", "show the changes from its parent, or from another snapshot"),
    "export": ("thread [file]", "write a thread, with branches and notes, as one file"),
    "import": ("file", "add an exported thread to the workspace"),
    "check": ("", "run recorded steps again with today's code; exit 1 if any differs"),
}
_GRAPH = "agent.py:graph, package.module:graph, a project folder or its langgraph.json"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"forkpoint: {inert(message)}. See `{self.prog} --help`.\n")


def _whole_number(text: str) -> int:
    if not text.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number")
    return int(text)


def _values(text: str) -> dict[str, Any]:
    """A JSON object, `@file` for one in a file, or NAME=VALUE. No error repeats the text: it may be a key."""
    text = text.strip().removeprefix("\ufeff")
    name, equals, value = text.partition("=")
    if equals and not text.startswith(("{", "@")) and name.strip():
        return {name.strip(): value.strip()}
    try:
        found = json.loads(Path(text[1:].strip()).expanduser().read_bytes() if text.startswith("@") else text)
    except OSError as error:
        raise argparse.ArgumentTypeError(f"{error.filename} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"it is neither NAME=VALUE nor JSON ({error})") from None
    if not isinstance(found, dict):
        raise argparse.ArgumentTypeError('the JSON must be an object, such as {"user_id": "42"}')
    return found


def _merged(given: list[dict[str, Any]] | None) -> dict[str, Any] | None:
    return None if given is None else {name: value for each in given for name, value in each.items()}


def _with_source(parser: _Parser) -> _Parser:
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
    return parser


def _page_parser() -> _Parser:
    listing = "\n".join(f"  {name:9}{text}" for name, (_, text) in COMMANDS.items())
    parser = _Parser(
        prog="forkpoint",
        description="A local time-travel debugger for LangGraph agents. By default it opens the demos.",
        epilog=f"in the terminal (see `forkpoint COMMAND --help`):\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("graph", nargs="?", help=_GRAPH)
    _with_source(parser)
    parser.add_argument("--lesson", type=Path, metavar="FILE", help="open a lesson of your own")
    parser.add_argument("--port", type=_whole_number, help="default: the first free one from 8501")
    parser.add_argument("--host", default="127.0.0.1", help="beyond loopback, traffic is not encrypted")
    parser.add_argument("--no-browser", action="store_true")
    return parser


def _command_parser(name: str) -> _Parser:
    operands, text = COMMANDS[name]
    parser = _Parser(prog=f"forkpoint {name}", description=text.capitalize() + ".")
    for operand in operands.split():
        parser.add_argument(operand.strip("[]"), nargs="?" if "[" in operand else None)
    parser.add_argument("--graph", help=f"{_GRAPH}; may also come first, without this flag")
    _with_source(parser).add_argument("--json", action="store_true")
    if name == "threads":
        parser.add_argument("--search", default="", metavar="TEXT", help="in ids and contents")
        parser.add_argument("--limit", type=_whole_number, default=50, help="default: 50; 0 for all")
        parser.add_argument("--offset", type=_whole_number, default=0)
        parser.add_argument("--others", action="store_true", help="those of other graphs in the same store")
    if name == "log":
        parser.add_argument("--search", default="", metavar="TEXT", help="only steps that bring in this text")
        parser.add_argument("--where", default="", metavar="CONDITION", help="only steps where this holds")
        parser.add_argument(
            "--blame", default="", metavar="PATH", help="only steps of the newest branch that changed this"
        )
    if name == "export":
        text = "for an encrypted thread: with the same key, or in the clear"
        parser.add_argument("--encrypt", action=argparse.BooleanOptionalAction, help=text)
    if name == "check":
        parser.add_argument("--node", action="append", required=True, help="may be repeated; * for all")
        parser.add_argument("--thread", action="append", help="may be repeated; default: all")
        text = "a tool that may run; may be repeated; * for all. A task that needs any other is skipped"
        parser.add_argument("--allow", action="append", default=[], metavar="TOOL", help=text)
    return parser


def _names_a_graph(word: str) -> bool:
    return (
        ".py:" in word
        or word.endswith((".py", ".json"))
        or os.path.isfile(os.path.join(word, "langgraph.json"))
    )


def _parse(words: list[str]) -> argparse.Namespace:
    if not words or words[0].lower() not in COMMANDS:
        return _page_parser().parse_args(words, argparse.Namespace(command=None))
    name, rest = words[0].lower(), words[1:]
    if rest and not rest[0].startswith("-") and (not COMMANDS[name][0] or _names_a_graph(rest[0])):
        rest = ["--graph", *rest]
    return _command_parser(name).parse_intermixed_args(rest, argparse.Namespace(command=name, lesson=None))


def _project(arguments: argparse.Namespace) -> "Project":
    from forkpoint_ui.project import Project

    settings = {
        "context": _merged(arguments.context),
        "configurable": _merged(arguments.configurable),
        "store": arguments.store,
        "headers": arguments.header,
        "trace": arguments.trace,
        "python": arguments.python,
        "tolerant": arguments.command is None,
    }
    project = Project.of(arguments.graph, arguments.db, arguments.workspace, arguments.name, **settings)
    if arguments.lesson:
        project.add_lesson(arguments.lesson)
    return project


def project_from(words: Sequence[str]) -> "Project":
    return _project(_page_parser().parse_args(words, argparse.Namespace(command=None)))


@contextlib.contextmanager
def _loading(doing: str) -> Iterator[None]:
    """What is imported lives as long as the process, so the garbage collector need never look through it."""
    gc.disable()
    try:
        with Progress(doing):
            yield
    finally:
        gc.freeze()
        gc.enable()


def _run_command(arguments: argparse.Namespace) -> int:
    from forkpoint_ui.cli import commands

    with Progress("Loading the graph and the source") as progress:
        text, code = commands.run(arguments, lambda: _project(arguments), progress)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    return code


def _serve(arguments: argparse.Namespace) -> None:
    from forkpoint.service.requests.opening import Ready

    with _loading("Loading the graph and the source"):
        project = _project(arguments)
        engine = project.engine(project.first)
        # The engine's process loads meanwhile.
        from forkpoint_ui.server import serving

        engine.ask(Ready())
    serving.serve(project, arguments.host.strip(), arguments.port, browser=not arguments.no_browser)


def main(words: Sequence[str] | None = None) -> int:
    arguments = _parse([*(sys.argv[1:] if words is None else words)])
    try:
        if arguments.command:
            return _run_command(arguments)
        _serve(arguments)
    except ForkpointError as error:
        print(f"forkpoint: {inert(' '.join(str(error).split()))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
