"""Records what a run's nodes print and log. All of it still goes where it would have gone.

Text is stored line by line as it comes, so the last words of a node that crashes the process are kept.
"""

import contextlib
import functools
import logging
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TextIO

from forkpoint.errors import ForkpointError
from forkpoint.history import printed
from forkpoint.history.ledger import Ledger
from forkpoint.running import scope as scopes
from forkpoint.running.scope import Scope
from forkpoint.sources.rows import Event
from forkpoint.values.secrets import scrub

MOST_CHARACTERS, MOST_PIECES = 20_000, 500
"""For each task."""
_CUT = "\n… The rest of this task's output is not kept.\n"
_STREAMS = ("stdout", "stderr")
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_FORMAT = logging.Formatter("%(levelname)s %(name)s: %(message)s")

_is_muted: ContextVar[bool] = ContextVar("forkpoint_muted", default=False)
"""Set while a log record is handled, so that a handler which prints it does not record it again."""
_listening: dict[int, "PrintRecorder"] = {}
"""By the id of their run's hooks."""
_tees: dict[tuple[str, int], "_Tee"] = {}
"""Kept for good: `print` holds no reference to the stream, and crashes Python if that is freed meanwhile."""
_switching = threading.Lock()


@dataclass
class _TaskOutput:
    scope: Scope
    unfinished: dict[str, str] = field(default_factory=dict)
    """Each stream's last line so far. A secret may be printed in parts, and is only recognised whole."""
    characters: int = 0
    pieces: int = 0
    is_cut: bool = False


class PrintRecorder:
    def __init__(self, ledger: Ledger, secrets: Sequence[str]) -> None:
        self._ledger, self._secrets = ledger, secrets
        self._tasks: dict[str, _TaskOutput] = {}
        self._lock = threading.RLock()

    @contextlib.contextmanager
    def listening(self, run: scopes.Hooks) -> Iterator[None]:
        with _switching:
            _listening[id(run)] = self
            _tap_logging()
            _tap_streams()
        try:
            yield
        finally:
            with _switching:
                del _listening[id(run)]
                if not _listening:
                    _restore_streams()
            with self._lock:
                for output in self._tasks.values():
                    for stream, text in output.unfinished.items():
                        self._store(output, stream, text)

    def hear(self, scope: Scope, stream: str, text: str) -> None:
        with self._lock:
            output = self._tasks.setdefault(scope.task.id, _TaskOutput(scope))
            if output.is_cut:
                return
            text = output.unfinished.get(stream, "") + text
            end = len(text) if len(text) > 2 * MOST_CHARACTERS else text.rfind("\n") + 1
            output.unfinished[stream] = text[end:]
            self._store(output, stream, text[:end])

    def _store(self, output: _TaskOutput, stream: str, text: str) -> None:
        if not text or output.is_cut:
            return
        is_huge, room = len(text) > 2 * MOST_CHARACTERS, MOST_CHARACTERS - output.characters
        # Masked before the last cut, which could leave half a secret.
        text = scrub(_TERMINAL_CODES.sub("", text[: 2 * MOST_CHARACTERS]), self._secrets)
        output.characters += len(text)
        output.pieces += 1
        if is_huge or len(text) > room or output.pieces >= MOST_PIECES:
            text, output.is_cut = text[:room].removesuffix("\n") + _CUT, True
        scope, ledger = output.scope, self._ledger
        within = [each.task.checkpoint[1] for each in scope.chain]
        text = text.encode(errors="backslashreplace").decode()
        blob = ledger.codec.dump({"node": scope.name, "stream": stream, "text": text, "within": within})
        # A full disk fails the run when its step is stored, and not inside the user's `print`.
        with contextlib.suppress(ForkpointError):
            ledger.workspace.record(ledger.thread, Event(within[-1], scope.task.id, printed.EVENT, blob))


def _listener() -> functools.partial[None] | None:
    scope = None if _is_muted.get() else scopes.current()
    recorder = _listening.get(id(scope.run)) if scope else None
    return functools.partial(recorder.hear, scope) if scope and recorder else None


class _Tee:
    def __init__(self, kind: str, stream: TextIO) -> None:
        self._kind, self.wrapped = kind, stream

    def write(self, text: str) -> int:
        with _muted():
            written = self.wrapped.write(text)
        if isinstance(text, str) and (hear := _listener()):
            hear(self._kind, text)
        return written

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.wrapped, name)


@contextlib.contextmanager
def _muted() -> Iterator[None]:
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


def _tap_streams() -> None:
    for kind in _STREAMS:
        stream = getattr(sys, kind)
        if stream is not None and not isinstance(stream, _Tee):
            setattr(sys, kind, _tees.setdefault((kind, id(stream)), _Tee(kind, stream)))


def _restore_streams() -> None:
    for kind in _STREAMS:
        if isinstance(stream := getattr(sys, kind), _Tee):
            setattr(sys, kind, stream.wrapped)


@functools.cache
def _tap_logging() -> None:
    """A handler of ours would miss loggers that do not propagate, and would switch off `basicConfig`."""
    original = logging.Logger.callHandlers

    @functools.wraps(original)
    def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
        hear = _listener()
        if hear is None:
            original(logger, record)
            return
        with _muted():
            original(logger, record)
            try:
                text = _FORMAT.format(logging.makeLogRecord(vars(record)))
            except Exception:
                # Logging never fails its caller, and the handlers have reported it.
                text = f"{record.levelname} {record.name}: a message that could not be formatted"
        hear("log", f"{text}\n")

    logging.Logger.callHandlers = call_handlers  # type: ignore[assignment, method-assign]
