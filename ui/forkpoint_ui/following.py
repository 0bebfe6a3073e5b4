"""Waits for a run or a check, for a front that answers only once it has ended."""

import time
from collections.abc import Callable

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Engine, Progress
from forkpoint.service.requests.checking import FollowCheck, StopCheck
from forkpoint.service.requests.reported_checks import CheckReport, ReportCheck
from forkpoint.service.requests.runs import Follow, RunState, Stop
from forkpoint.service.requests.unattended import ReportRun, RunReport

_PATIENCE_SECONDS = 0.25
_DOING = {"planning": "Reading threads", "running": "Checking steps"}


def outcome(
    engine: Engine,
    run: RunState,
    seconds: float | None,
    *,
    progress: Progress | None = None,
    is_cancelled: Callable[[], bool] = lambda: False,
) -> RunReport:
    """The run is stopped after that long. A node that does not stop is ended with the engine's process."""
    began = time.monotonic()
    while not run.is_done:
        if is_cancelled() or (seconds and time.monotonic() - began > seconds):
            engine.ask(Stop(run.thread))
        run = engine.ask(Follow(run.handle, _PATIENCE_SECONDS))
        if progress:
            progress(run.steps, 0)
    if run.failure:
        raise ForkpointError(run.failure)
    return engine.ask(ReportRun(run.thread, run.number))


def check_outcome(
    engine: Engine,
    check: str,
    *,
    hear: Callable[[str], Progress] | None = None,
    is_cancelled: Callable[[], bool],
) -> CheckReport:
    """`hear` is told what is under way, and gives what hears how far that is."""
    pause = 0.01
    while (state := engine.ask(FollowCheck(check))).status in _DOING:
        if hear:
            hear(_DOING[state.status])(state.done, state.total)
        if is_cancelled():
            engine.ask(StopCheck(check))
        time.sleep(pause := min(pause * 2, _PATIENCE_SECONDS))
    if state.problem:
        raise ForkpointError(state.problem)
    return engine.ask(ReportCheck(check))
