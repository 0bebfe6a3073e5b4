"""Waits for a run, for a front that answers only once the run has ended."""

import time
from collections.abc import Callable

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Engine, Progress
from forkpoint.service.requests.runs import Follow, RunState, Stop
from forkpoint.service.requests.unattended import ReportRun, RunReport

_PATIENCE_SECONDS = 0.25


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
