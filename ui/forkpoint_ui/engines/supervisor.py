"""An engine that outlives its processes. A new process is how code is reloaded and a stuck node is ended."""

import collections
import contextlib
import dataclasses
import threading
import time
import typing
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from forkpoint.errors import EngineEndedError, ForkpointError, UnfitError
from forkpoint.service.records import Progress, Reply, Request
from forkpoint.service.requests.opening import Loading, Ready
from forkpoint.service.requests.runs import Follow, RecordEnding, RunsOf, RunState, Stop
from forkpoint.service.requests.status import EngineStatus, GetHandover, GetStatus, Handover, Refresh
from forkpoint_ui.engines.process import EngineProcess

FAILURES_IN_A_ROW = 3
"""Of processes that do not open, or that soon end by themselves. After so many, new ones are spaced out."""
RETRY_SECONDS = 10.0
SILENCE_SECONDS = 15.0
"""How long a process may answer nothing at all, as when a node's C code keeps the interpreter's lock."""
_STOP_SECONDS = 3.0
_HANDOVER_SECONDS = 1.0
_STEADY_SECONDS = 30.0
"""A process that has lived so long did not fail for having started."""
_DRAIN_SECONDS = 0.3
_WATCH_SECONDS = 1.0
_REPEATABLE = (Follow, RunsOf, GetStatus, Refresh, Ready)
"""Any other request may have acted before its process ended, and is not sent twice."""


@dataclasses.dataclass(eq=False)
class _Life:
    """One process, and what is known of it."""

    process: EngineProcess
    began: float = dataclasses.field(default_factory=time.monotonic)
    identity: tuple[int, float] | None = None
    """As the workspace knows it. None until it has opened the graph."""
    stopped: tuple[str, ...] = ()
    """The threads for whose Stop it was ended."""
    was_silent: bool = False
    is_retired: bool = False
    """It was closed for another to take its place."""
    told: set[int] = dataclasses.field(default_factory=set)
    """The runs that a reply has named."""
    orphans: list[RunState] = dataclasses.field(default_factory=list)
    """The runs that ended with it."""

    def end_for_stop(self, *threads: str) -> None:
        self.stopped += threads
        self.process.kill()

    def end_for_silence(self) -> None:
        self.was_silent = True
        self.process.kill()

    @property
    def ending(self) -> str:
        if self.was_silent:
            return f"was ended, since it had answered nothing for {SILENCE_SECONDS:g} seconds"
        return self.process.ending


class Supervisor:
    def __init__(
        self,
        start: Callable[[], EngineProcess],
        start_reader: Callable[[], EngineProcess] | None = None,
        kept: Sequence[Request[Any]] = (),
    ) -> None:
        """`start_reader` opens only the history, for when the engine cannot run in the agent's Python.

        `kept` goes to each process before anything else, as do later requests that have `is_kept`.
        """
        self._start, self._start_reader, self._read_only = start, start_reader, ""
        self._life = _Life(start())
        self._ended: collections.deque[_Life] = collections.deque()
        """Those whose runs are still to be recorded as ended."""
        self._kept = [*kept]
        self._handover = Handover()
        self._failures, self._failed_at = 0, 0.0
        self._failure: ForkpointError | None = None
        """Why the last process did not open."""
        self._changing = threading.RLock()
        """Held while one process takes another's place. New requests wait for it."""
        self._asking, self._answered = 0, threading.Condition()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="forkpoint-watchdog", daemon=True).start()

    def ask(self, request: Request[Reply], progress: Progress | None = None) -> Reply:
        reply: Any
        if isinstance(request, Refresh):
            reply = self.refresh()
        elif isinstance(request, Stop):
            reply = self._stop(request)
        else:
            reply = self._ask(request, progress)
        return typing.cast(Reply, reply)

    @property
    def loading(self) -> Loading | None:
        """What a request would wait for, if the graph has yet to load. This itself never waits."""
        return None if self._life.identity or self._failure else self._life.process.loading

    def abandon_loading(self) -> None:
        """Give up an import that goes on and on. Those who wait for it get a new process."""
        life = self._life
        if life.identity is None:
            life.is_retired = True
            life.process.close()

    def refresh(self) -> EngineStatus:
        """Take a new process if the user's files have changed, or if a stopped node goes on."""
        life = self._ready()
        status = self._ask(Refresh(is_replaceable=True))
        if status.stuck:
            self._end_stuck(life, status.stuck)
        elif status.is_stale and not status.is_busy:
            self._retire(life)
        else:
            return status
        return self._ask(GetStatus())

    def close(self) -> None:
        self._closed.set()
        self._life.process.close()

    def _stop(self, request: Stop) -> list[RunState]:
        life = self._ready()
        with _unless_done_within(_STOP_SECONDS, lambda: life.end_for_stop(request.thread)):
            try:
                runs = life.process.ask(request)
                stuck = life.process.ask(GetStatus()).stuck
            except EngineEndedError:
                runs, stuck = [], ()
        if stuck:
            self._end_stuck(life, stuck)
        if life.process.is_alive:
            return runs
        self._ready()
        ended = [run for run in (*runs, *life.orphans) if run.is_done and run.thread == request.thread]
        return [*{run.number: run for run in ended}.values()]

    def _end_stuck(self, life: _Life, threads: tuple[str, ...]) -> None:
        with _unless_done_within(_HANDOVER_SECONDS, lambda: life.end_for_stop(*threads)):
            self._take_handover(life)
        life.end_for_stop(*threads)

    def _take_handover(self, life: _Life) -> None:
        with contextlib.suppress(ForkpointError):
            self._handover = life.process.ask(GetHandover())

    def _ask(self, request: Request[Reply], progress: Progress | None = None) -> Reply:
        try:
            with self._turn() as life:
                reply = life.process.ask(request, progress)
                if request.is_kept:
                    self._kept = [*(each for each in self._kept if not request.replaces(each)), request]
        except _Interrupted as interrupted:
            reply = self._after_end(interrupted.life, request)
        if isinstance(reply, RunState):
            self._life.told.add(reply.number)
        if isinstance(reply, EngineStatus) and self._read_only:
            return typing.cast(Reply, dataclasses.replace(reply, read_only=self._read_only))
        return reply

    def _after_end(self, life: _Life, request: Request[Reply]) -> Reply:
        """The reply to a request whose process ended before giving one."""
        successor = self._ready()
        if type(request) in _REPEATABLE:
            return successor.process.ask(request)
        # A node can end the process before the reply to the request that launched it has left.
        if _launches(request) and life.orphans and life.orphans[-1].number not in life.told:
            return typing.cast(Reply, life.orphans[-1])
        ending = "was ended to stop a node" if life.stopped else life.ending
        raise EngineEndedError(f"The engine's process {ending}. A new one has started, so try that again.")

    @contextlib.contextmanager
    def _turn(self) -> Iterator[_Life]:
        """No reload begins inside this."""
        with self._changing:
            life = self._ready()
            with self._answered:
                self._asking += 1
        try:
            yield life
        except EngineEndedError:
            raise _Interrupted(life) from None
        finally:
            with self._answered:
                self._asking -= 1
                self._answered.notify_all()

    def _retire(self, life: _Life) -> None:
        """Unless it has work, in which case a later refresh tries again."""
        with self._changing, contextlib.suppress(EngineEndedError):
            with self._answered:
                is_idle = self._answered.wait_for(lambda: not self._asking, _DRAIN_SECONDS)
            if is_idle and not life.process.ask(GetStatus()).is_busy:
                self._take_handover(life)
                # Before the next one starts: the user's code may hold a port, or a lock on a file.
                life.is_retired = True
                life.process.close()

    def _ready(self) -> _Life:
        """A process that has opened the graph, and knows all that the former ones did."""
        with self._changing:
            if self._life.identity and not self._life.process.is_alive:
                self._replace_ended()
            elif self._failure:
                self._replace()
            if self._life.identity is None:
                self._open()
            return self._life

    def _replace_ended(self) -> None:
        life = self._life
        if life not in self._ended:
            is_chance = not (life.is_retired or life.stopped)
            is_early = time.monotonic() - life.began < _STEADY_SECONDS
            self._failures = self._failures + 1 if is_chance and is_early else 0
            self._failed_at = time.monotonic()
            self._ended.append(life)
        self._replace()

    def _replace(self) -> None:
        if self._closed.is_set():
            raise EngineEndedError("The engine has been closed.")
        if self._failures >= FAILURES_IN_A_ROW and time.monotonic() < self._failed_at + RETRY_SECONDS:
            raise self._failure or EngineEndedError(
                f"The engine's process keeps ending by itself, and the last one {self._life.ending}. "
                f"The terminal may say why. Forkpoint tries again every {RETRY_SECONDS:g} seconds."
            )
        self._life, self._failure = _Life(self._start()), None

    def _open(self) -> None:
        life = self._life
        try:
            identity = life.process.ask(GetStatus()).process
            for request in (self._handover, *self._kept):
                # Today's code may have no use for it.
                with contextlib.suppress(ForkpointError):
                    life.process.ask(request)
            while self._ended:
                self._record_ending(self._ended[0])
                self._ended.popleft()
        except ForkpointError as error:
            life.process.close()
            if isinstance(error, UnfitError) and self._start_reader and not self._read_only:
                self._start, self._read_only = self._start_reader, str(error)
                life.is_retired = True
            if life.is_retired:
                self._replace()
                self._open()
                return
            self._failures, self._failed_at = self._failures + 1, time.monotonic()
            self._failure = _as_failure_to_open(error, life)
            raise self._failure from None
        # After a crash there is no newer handover, and these deletions may have been undone by then.
        life.identity, self._handover = identity, dataclasses.replace(self._handover, undo="")

    def _record_ending(self, ended: _Life) -> None:
        assert ended.identity
        ended.orphans = self._life.process.ask(RecordEnding(ended.identity, ended.ending, ended.stopped))
        if ended.orphans:
            self._failures = 0

    def _watch(self) -> None:
        """A process that answers nothing would keep the page from drawing its Stop button."""
        while not self._closed.wait(_WATCH_SECONDS):
            life = self._life
            if self._asking and life.identity:
                with (
                    _unless_done_within(SILENCE_SECONDS, life.end_for_silence),
                    contextlib.suppress(ForkpointError),
                ):
                    life.process.ask(Ready())


class _Interrupted(Exception):
    def __init__(self, life: _Life) -> None:
        self.life = life


def _as_failure_to_open(error: ForkpointError, life: _Life) -> ForkpointError:
    if isinstance(error, UnfitError):
        return UnfitError(f"{error} Give --db to read the history without the graph.")
    if not isinstance(error, EngineEndedError):
        return error
    return EngineEndedError(
        f"The engine's process {life.ending} while it loaded the graph. The terminal may say why."
    )


def _launches(request: Request[Any]) -> bool:
    """Whether its reply can be a run."""
    replies = [
        each for base in getattr(type(request), "__orig_bases__", ()) for each in typing.get_args(base)
    ]
    unions = [each for each in replies if typing.get_origin(each) is not list]
    return any(RunState in (each, *typing.get_args(each)) for each in unions)


@contextlib.contextmanager
def _unless_done_within(seconds: float, act: Callable[[], None]) -> Iterator[None]:
    timer = threading.Timer(seconds, act)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
