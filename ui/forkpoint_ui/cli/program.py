"""The `forkpoint` command. Heavy imports wait until the arguments are known, so `--help` is instant."""

import argparse
import contextlib
import gc
import importlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NoReturn

from forkpoint.errors import ForkpointError
from forkpoint_ui.cli.commands import COMMANDS
from forkpoint_ui.cli.options import add_debug_port, add_source, project_of, whole_number
from forkpoint_ui.cli.terminal import Progress, inert

if TYPE_CHECKING:
    from forkpoint_ui.project import Project

_GRAPH = "agent.py:graph, package.module:graph, a project folder or its langgraph.json"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"forkpoint: {inert(message)}. See `{self.prog} --help`.\n")


def _page_parser() -> _Parser:
    listing = "\n".join(f"  {name:9}{text}" for name, (_, text) in COMMANDS.items())
    parser = _Parser(
        prog="forkpoint",
        description="A local time-travel debugger for LangGraph agents. By default it opens the demos.",
        epilog=f"in the terminal (see `forkpoint COMMAND --help`):\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("graph", nargs="?", help=_GRAPH)
    add_source(parser)
    parser.add_argument("--lesson", type=Path, metavar="FILE", help="open a lesson of your own")
    parser.add_argument("--port", type=whole_number, help="default: the first free one from 8501")
    parser.add_argument("--host", default="127.0.0.1", help="beyond loopback, traffic is not encrypted")
    parser.add_argument("--no-browser", action="store_true")
    add_debug_port(parser)
    return parser


def _module(command: str) -> ModuleType:
    return importlib.import_module(f"forkpoint_ui.cli.commands.{COMMANDS[command].module}")


def _command_parser(name: str) -> _Parser:
    summary = COMMANDS[name].summary
    parser = _Parser(prog=f"forkpoint {name}", description=f"{summary[0].upper()}{summary[1:]}.")
    _module(name).declare(parser)
    parser.add_argument("--graph", help=f"{_GRAPH}; may also come first, without this flag")
    add_source(parser)
    parser.add_argument("--json", action="store_true")
    return parser


def _takes_operands(parser: _Parser) -> bool:
    return any(not action.option_strings for action in parser._actions)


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
    parser = _command_parser(name)
    if rest and not rest[0].startswith("-") and (not _takes_operands(parser) or _names_a_graph(rest[0])):
        rest = ["--graph", *rest]
    # The intermixed parser drops `--`, and would take a thread named `-x` for an option.
    parse = parser.parse_args if "--" in rest else parser.parse_intermixed_args
    return parse(rest, argparse.Namespace(command=name, lesson=None))


def project_from(words: Sequence[str]) -> "Project":
    return project_of(_page_parser().parse_args(words, argparse.Namespace(command=None)))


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
    from forkpoint_ui.cli.invocation import Invocation, Output

    with (
        Progress("Loading the graph and the source") as progress,
        contextlib.closing(Invocation(arguments, progress)) as call,
    ):
        output: Output = _module(arguments.command).run(call)
    if arguments.json:
        text = json.dumps(output.data(), indent=2, default=datetime.isoformat)
    else:
        text = "\n".join(map(inert, output.lines()))
    encoding = sys.stdout.encoding or "utf-8"
    if text:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    return output.code


def _serve(arguments: argparse.Namespace) -> None:
    from forkpoint.service.requests.opening import Ready

    with _loading("Loading the graph and the source"):
        project = project_of(arguments)
        engine = project.engine(project.first)
        # The engine's process loads meanwhile.
        from forkpoint_ui.server import serving

        if arguments.db and "://" not in arguments.db and not os.path.exists(arguments.db):
            # Most likely a typing error, for which no browser should open.
            engine.ask(Ready())
    with contextlib.closing(project):
        host, browser = arguments.host.strip(), not arguments.no_browser
        serving.serve(project, host, arguments.port, browser=browser, report=_report)


def _report(error: ForkpointError) -> int:
    print(f"forkpoint: {inert(' '.join(str(error).split()))}", file=sys.stderr)
    return 2


def main(words: Sequence[str] | None = None) -> int:
    arguments = _parse([*(sys.argv[1:] if words is None else words)])
    try:
        if arguments.command:
            return _run_command(arguments)
        _serve(arguments)
    except ForkpointError as error:
        return _report(error)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
