"""One engine process: starting it in the agent's interpreter, asking it, and ending it."""

import contextlib
import importlib.util
import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from forkpoint import errors
from forkpoint.errors import EngineEndedError, ForkpointError
from forkpoint.service.channel import EVERY_REQUEST, Channel
from forkpoint.service.records import Progress, Reply, Request
from forkpoint.service.requests.opening import (
    Answered,
    Asked,
    Libraries,
    Loading,
    Opening,
    Progressed,
    Refused,
)
from forkpoint_ui.engines import interpreter

LENT = ("cachetools", "dotenv", "genai_prices", "graphviz", "simpleeval")
"""What the engine needs and LangGraph does not bring. All are pure Python, so they suit any interpreter."""
_CLOSING_SECONDS = 4


def _folder_of(package: str) -> str:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise ForkpointError(f"Forkpoint's own environment lacks `{package}`. Install Forkpoint again.")
    return str(Path(spec.origin).parents[1 if spec.submodule_search_locations else 0])


def _command(python: Path, opening: Opening) -> list[str]:
    ours = _folder_of("forkpoint")
    # debugpy falls back to pure Python where its compiled parts do not suit.
    packages = (*LENT, "debugpy") if opening.takes_editor else LENT
    lent = {package: _folder_of(package) for package in packages}
    loan = {"ours": ours, "lent": lent, "path": sys.path if interpreter.is_own(python) else []}
    return [str(python), "-P", str(Path(ours, "forkpoint", "service", "boot.py")), json.dumps(loan)]


def _environment(python: Path) -> dict[str, str]:
    """As if the agent's environment were active, so that a tool finds that environment's programs."""
    if interpreter.is_own(python):
        return dict(os.environ)
    return {**os.environ, "PATH": os.pathsep.join([str(python.parent), os.environ.get("PATH", "")])}


class EngineProcess:
    """It opens the graph in the background. Requests wait for that, and get its error if it fails."""

    def __init__(self, opening: Opening, python: Path = interpreter.OWN) -> None:
        try:
            # In a session of its own, Ctrl+C reaches only the front, which then ends it.
            self._process = subprocess.Popen(
                _command(python, opening),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=_environment(python),
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise ForkpointError(f"{python} cannot be run: {error.strerror}.") from error
        assert self._process.stdout and self._process.stdin
        self._channel = Channel(self._process.stdout, self._process.stdin)
        self._numbers, self._lock = itertools.count(), threading.Lock()
        self._waiting: dict[int, queue.SimpleQueue[Any]] = {}
        self.ending = ""
        """How it ended, such as `exited with code 3`. Empty while it lives."""
        self.loading = Loading("")
        self._libraries: Libraries | None = None
        with contextlib.suppress(OSError):
            self._channel.send(opening)
        self._reader = threading.Thread(target=self._read, name="forkpoint-engine", daemon=True)
        self._reader.start()
        self._ender = threading.Thread(target=self._await_end, name="forkpoint-engine-end", daemon=True)
        self._ender.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        return not self.ending

    @property
    def has_todays_libraries(self) -> bool:
        """Whether no package has been installed or removed since this spare process started."""
        return self._libraries is not None and self._libraries == Libraries.now_in(self._libraries.stamps)

    def ask(self, request: Request[Reply], progress: Progress | None = None) -> Reply:
        with self._lock:
            if self.ending:
                raise self._ended()
            number, replies = next(self._numbers), queue.SimpleQueue[Any]()
            self._waiting[number] = replies
        try:
            # If the pipe is broken or closed, the process is ending, and that arrives as the reply.
            with contextlib.suppress(OSError, ValueError):
                self._channel.send(Asked(number, request))
            while isinstance(record := replies.get(), Progressed):
                if progress:
                    progress(record.done, record.total)
        finally:
            del self._waiting[number]
        if not isinstance(record, Answered):
            raise _error(record) if record else self._ended()
        reply: Reply = record.reply
        return reply

    def close(self) -> None:
        """Ask it to end, and end it if it does not."""
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_CLOSING_SECONDS)
        self.kill()

    def kill(self) -> None:
        """End it at once, with the programs that its nodes have started."""
        self._process.kill()
        self._ender.join()

    def _read(self) -> None:
        try:
            sys.stderr.write(self._channel.await_greeting().decode(errors="replace").removesuffix("\n"))
            for record in self._channel.replies():
                if isinstance(record, Loading):
                    self.loading = record
                elif isinstance(record, Libraries):
                    self._libraries = record
                elif record.number == EVERY_REQUEST:
                    for each in self._waiting.copy().values():
                        each.put(record)
                elif replies := self._waiting.get(record.number):
                    replies.put(record)
        except Exception:
            # Nothing more that it says can be trusted, and those who wait must hear of that.
            self._process.kill()
            raise

    def _await_end(self) -> None:
        """A child that it forked may keep the pipe open, so the pipe's end cannot be waited for."""
        code = self._process.wait()
        if sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._reader.join(0.2)
        with self._lock:
            self.ending = (
                f"was ended by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
            )
            for replies in self._waiting.copy().values():
                replies.put(None)

    def _ended(self) -> EngineEndedError:
        return EngineEndedError(f"The engine's process {self.ending}.")


def _error(refusal: Refused) -> ForkpointError:
    kind = getattr(errors, refusal.kind, ForkpointError)
    error: ForkpointError = kind(refusal.text)
    vars(error).update(refusal.details)
    return error
