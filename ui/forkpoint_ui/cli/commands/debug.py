"""`forkpoint debug`."""

import contextlib
import json
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.debugging import DueTask, ListDueTasks, PdbTurn, StartPdb, TypeInPdb
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.terminal import inert

_ENDINGS = {"finished": "finished", "failed": "failed", "paused": "paused", "quit": "was left unfinished"}


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("snapshot", nargs="?", help="the one that the node runs from; by default the newest")
    parser.add_argument("--node", help="where several tasks are next: a node's name, or a task's number")
    text = "a tool that runs for real, recorded or not, so that pdb can enter it; may be repeated; * for all"
    parser.add_argument("--allow", action="append", default=[], metavar="TOOL", help=text)


def _read(prompt: str, screen: TextIO) -> str | None:
    """None at the end of input. Piped commands are echoed, so that the output reads as a session."""
    if sys.stdin.isatty() and screen is sys.stdout:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  Importing it gives `input` editing and history.
        try:
            return input(prompt)
        except EOFError:
            print(file=screen)
            return None
    print(prompt, end="", file=screen, flush=True)
    line = sys.stdin.readline()
    typed = line.rstrip("\r\n").removeprefix("\ufeff")
    if not (line and sys.stdin.isatty()):
        print(inert(typed), file=screen, flush=True)
    return typed if line else None


def _label(task: DueTask) -> str:
    return f"{task.node} {task.about}".rstrip()


def _matching(tasks: Sequence[DueTask], wanted: str) -> list[int]:
    word = wanted.strip().casefold()
    names = [task.node.casefold() for task in tasks]
    exact = [n for n, name in enumerate(names) if word in (name, str(n + 1))]
    return exact or [n for n, name in enumerate(names) if name.endswith(f":{word}")]


def _chosen(tasks: Sequence[DueTask], wanted: str | None, screen: TextIO) -> DueTask:
    every = [*range(len(tasks))]
    found = [n for n in every if not tasks[n].is_outer] if wanted is None else _matching(tasks, wanted)
    while found[1:] and sys.stdin.isatty():
        print(*(inert(f"{n + 1:>3}  {_label(tasks[n])}") for n in found), sep="\n", file=screen)
        typed = _read("Which task? ", screen)
        if typed is None or typed.strip() == "q":
            break
        found = _matching(tasks, typed) or found
    if len(found) == 1:
        return tasks[found[0]]
    cause = "Several tasks are next" if found else f"`{wanted}` is not next here"
    listed = "; ".join(f"{n + 1} for {_label(tasks[n])}" for n in found or every)
    raise ForkpointError(f"{cause}. Give --node with a number: {listed}.")


def _show(text: str, screen: TextIO) -> str:
    """Gives the unfinished last line, which is the prompt."""
    *lines, prompt = (inert(line.expandtabs()) for line in text.split("\n"))
    for line in lines:
        print(line, file=screen, flush=True)
    return prompt


def _lines(node: str, end: PdbTurn) -> Iterator[str]:
    yield f"`{node}` {_ENDINGS[end.outcome]}. Nothing was saved."
    yield from end.remarks
    if end.outcome == "finished":
        yield from f"Output: {json.dumps(json.loads(end.output), indent=2, ensure_ascii=False)}".split("\n")
    if end.next:
        yield f"Next: {', '.join(end.next)}"


def _data(node: str, end: PdbTurn) -> dict[str, Any]:
    output = json.loads(end.output)
    return {"node": node, "outcome": end.outcome, "output": output, "next": end.next, "remarks": end.remarks}


def run(call: Invocation) -> Output:
    arguments = call.arguments
    screen = sys.stderr if arguments.json else sys.stdout
    due = call.engine.ask(ListDueTasks(arguments.thread, arguments.snapshot))
    call.progress.end()
    task = _chosen(due, arguments.node, screen)
    print(inert(f"Stepping into {_label(task)}"), file=screen, flush=True)
    turn = call.engine.ask(StartPdb(arguments.thread, task.snapshot, task.index, tuple(arguments.allow)))
    while not turn.outcome:
        turn = call.engine.ask(TypeInPdb(turn.handle, _read(_show(turn.text, screen), screen)))
    _show(turn.text, screen)
    return Output(
        lambda: _data(task.node, turn), lambda: _lines(task.node, turn), int(turn.outcome == "failed")
    )
