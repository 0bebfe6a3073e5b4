"""Runs one task under pdb, apart from its thread's history, as a conversation of turns."""

import queue
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from forkpoint.graphs.tracebacks import users_traceback
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task
from forkpoint.prompts.rebuilding import before_the_step
from forkpoint.running.alone import Again, run_alone
from forkpoint.running.model_calls import Script
from forkpoint.running.permission import EVERY_TOOL
from forkpoint.running.starting import is_apps
from forkpoint.stepping.console import Console, Terminal
from forkpoint.travel.settings import Settings


@dataclass(frozen=True)
class Turn:
    text: str
    """What pdb has written. Unless the session is over, it ends with a prompt."""
    is_over: bool = False


class _Failures(Script):
    last: BaseException | None = None

    def note_failure(self, error: BaseException) -> None:
        self.last = error


class PdbSession:
    """It traces the whole process and may leave its node hanging, so a process serves only one."""

    def __init__(self, point: Point, task: Task, package: Path | None) -> None:
        self.point, self.task = point, task
        self.result: Again | None = None
        """None until the task has ended."""
        self._lines, self._turns = queue.SimpleQueue[str](), queue.SimpleQueue[Turn | Exception]()
        self._terminal = Terminal(self._ask)
        self._console = Console(self._terminal, package, self._leave)

    @property
    def has_stopped(self) -> bool:
        return self._console.has_stopped

    def start(self, settings: Settings, allow: frozenset[str], allowed: frozenset[str]) -> Turn:
        """`allow` and `allowed` are as in a run: the first act always, and the second if not recorded."""
        point = self.point
        always = allow if is_apps(point) else frozenset({EVERY_TOOL})
        # A subagent runs as the root here, and must not be given the real root's results.
        more = {"allowed": allowed, "recording": None if point.entry.ns else before_the_step(point, settings)}
        threading.Thread(target=self._run, args=(settings, always, more), daemon=True).start()
        return self._next_turn()

    def type(self, line: str | None) -> Turn:
        """None is the end of input."""
        self._lines.put("" if line is None else f"{line}\n")
        return self._next_turn()

    def _run(self, settings: Settings, allow: frozenset[str], more: dict[str, Any]) -> None:
        try:
            failures = _Failures()
            self._console.watch()
            self.result = run_alone(self.point, self.task, settings, allow, script=failures, **more)
            if (error := failures.last) and not self.result.task.finished and not self.result.holds:
                self._terminal.write(settings.scrub(users_traceback(error)))
                self._terminal.write("Post-mortem: the node has failed, and `c` or `q` ends the session.\n")
                self._console.post_mortem(error.__traceback__)
            self._turns.put(Turn(self._terminal.take(), is_over=True))
        except Exception as fault:
            self._turns.put(fault)

    def _next_turn(self) -> Turn:
        turn = self._turns.get()
        if isinstance(turn, Exception):
            raise turn
        return turn

    def _ask(self, text: str) -> str:
        self._turns.put(Turn(text))
        return self._lines.get()

    def _leave(self) -> NoReturn:
        self._turns.put(Turn(self._terminal.take(), is_over=True))
        while True:
            self._lines.get()
