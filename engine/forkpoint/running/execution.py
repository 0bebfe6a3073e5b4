"""Runs the user's graph from a snapshot, in the background, on a lineage view of the thread."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from langgraph.errors import GraphRecursionError

from forkpoint import background
from forkpoint.errors import ForkpointError
from forkpoint.graphs.tracebacks import users_traceback
from forkpoint.history import status
from forkpoint.history.point import Point
from forkpoint.history.tasks import tasks_of
from forkpoint.pregel import driving, hooks
from forkpoint.running import starting, stopping
from forkpoint.running.breakpoints import Breakpoints
from forkpoint.running.live_tokens import LiveTokens
from forkpoint.running.print_log import PrintRecorder
from forkpoint.running.scope import Outside
from forkpoint.running.starting import Order
from forkpoint.running.wiring import Wiring, wire
from forkpoint.sources.rows import RunRecord, RunStatus
from forkpoint.workspace import run_log


class _Outcome(NamedTuple):
    status: RunStatus
    """A run that ended without fault has `paused`. If nothing is pending, it is recorded as `done`."""
    reason: str = ""
    traceback: str = ""


def _failure(error: BaseException) -> _Outcome:
    if isinstance(error, SystemExit):
        reason = f"A node called sys.exit({error.code!r})"
    else:
        reason = str(error) if isinstance(error, ForkpointError) else repr(error)
    return _Outcome("failed", reason, users_traceback(error))


class Execution:
    """One run. Making it checks the order and stores its starting point; `start` sets it going."""

    def __init__(self, order: Order) -> None:
        self._order, self._options, self._settings = order, order.options, order.settings
        self._own, self._home = order.history.for_a_run(), background.home()
        self._points = Breakpoints(self._own, order.program, order.options, order.settings.scrub, order.kept)
        self._context = order.settings.context_for(order.program.graph)
        self._start = starting.begin(order, self._points.before)
        self._activity = stopping.Activity(self._own.ledger)
        self._wiring: Wiring | None = None
        self._task: asyncio.Task[Any] | None = None
        self.done = self._activity.done
        self._live = LiveTokens(is_wished=order.options.stream)
        self.failure: ForkpointError | None = None
        """Set if the run's end could not be recorded."""
        self.stop_id: str | None = None
        self.on_done: Callable[[], object] = lambda: None

    @property
    def id(self) -> int:
        """In the workspace's log of runs."""
        return self._start.run_id

    @property
    def holds(self) -> list[str]:
        """Why it paused in the middle of a step, such as `needs refund("77")`."""
        return self._wiring.hooks.holds if self._wiring else []

    @property
    def start_id(self) -> str:
        return self._start.checkpoint_id

    @property
    def head_id(self) -> str:
        """The newest root checkpoint so far."""
        newest = self._wiring and self._wiring.view.heads.get((self._own.ledger.thread, ""))
        return newest or self.start_id

    @property
    def tokens(self) -> str:
        return self._live.text

    @property
    def steps(self) -> int:
        return self._points.steps

    def start(self) -> "Execution":
        try:
            self._wiring = wire(self._order, self._start, self._own, self._points, self._home)
            if self._wiring.start:
                self._note_start(self._wiring.start)
        except ForkpointError as error:
            self._finish(_Outcome("failed", str(error)))
            raise
        background.start(self._drive(self._wiring))
        return self

    def _note_start(self, point: Point) -> None:
        has_input = self._start.input is not None
        if self._options.single_step and not has_input:
            self._points.is_inside = any(":" in node for node in status.waiting(point))
        self._points.starts_at(point, has_input=has_input)

    def stop(self) -> None:
        stopping.note_stop(self._activity)
        if self._wiring and self._is_stopped:
            self._wiring.hooks.is_stopped = True
        if task := self._task:
            task.get_loop().call_soon_threadsafe(task.cancel)

    @property
    def _is_stopped(self) -> bool:
        return self._activity.stopped_at is not None

    async def _drive(self, wiring: Wiring) -> None:
        self._task = asyncio.current_task()
        outcome = _Outcome("stopped")
        try:
            if self._start.waits_before:
                outcome = _Outcome("paused", f"before {self._start.waits_before}")
            elif not self._is_stopped:
                prints = PrintRecorder(self._own.ledger, self._settings.secrets)
                with self._settings.tracing(), prints.listening(wiring.hooks):
                    outcome = await self._run(wiring)
        except asyncio.CancelledError:
            pass
        except GraphRecursionError:
            outcome = _Outcome("limit", f"reached the recursion limit after {self.steps} steps")
        except BaseException as error:
            outcome = _failure(error)
        self._task = None
        self._finish(outcome)

    async def _run(self, wiring: Wiring) -> _Outcome:
        """The graph is driven on the event loop. `Tasks` picks for each node whether it runs there."""
        hooks.current.set(Outside(wiring.hooks))
        background.sync_calls.set(self._activity.sync_calls)
        try:
            await driving.drive(
                wiring.graph,
                self._start.input,
                wiring.config,
                context=self._context,
                control=self._points.control,
                listener=self._live,
                streams=self._options.stream,
            )
        finally:
            hooks.current.set(None)
        if self._is_stopped:
            return _Outcome("stopped")
        return _Outcome("paused", ", ".join(self.holds) or self._points.reason)

    def _finish(self, outcome: _Outcome) -> None:
        name, reason, traceback = outcome
        ledger, scrub = self._own.ledger, self._settings.scrub
        self.stop_id = self.head_id or None
        try:
            with ledger.workspace.changing(ledger.thread):
                self._own.refresh()
                entry = ledger.entries().get(self.head_id)
                if entry and name == "paused" and not tasks_of(self._own.at(entry)):
                    name = "done"
                record = RunRecord(
                    self._start.run_id,
                    self.start_id,
                    self.stop_id,
                    name,
                    scrub(reason),
                    scrub(traceback),
                )
                run_log.end(ledger.workspace, ledger.thread, record)
                ledger.workspace.reveal(ledger.thread, {self.head_id: ""})
            if entry is None:
                self.failure = ForkpointError(f"The run did not start: {scrub(reason) or name}.")
        except ForkpointError as error:
            run_log.abandon(ledger.workspace, self._start.run_id)
            self.failure = error
        finally:
            self.on_done()
            self.done.set()
            self._home.wake()
