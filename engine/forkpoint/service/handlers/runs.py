"""Starting runs, following them and stopping them."""

from forkpoint.api.run import Run
from forkpoint.errors import ForkpointError, GoneError
from forkpoint.running import orphans, stopping
from forkpoint.running.options import RunOptions
from forkpoint.service.handlers.focus import focused
from forkpoint.service.requests.runs import Follow, Launch, RecordEnding, RunSetup, RunsOf, RunState, Stop
from forkpoint.service.service import Service, handles
from forkpoint.sources.rows import RunRecord
from forkpoint.workspace import run_log


def options_of(setup: RunSetup) -> RunOptions:
    return RunOptions(**vars(setup))


def state_of(service: Service, run: Run) -> RunState:
    """Also makes the run one that can be followed."""
    is_done, failure = run.is_done, ""
    if is_done:
        try:
            run.wait()
        except ForkpointError as error:
            failure = str(error)
    number, thread = run._execution.id, run.thread.id
    handle = f"{service.hold(run, same_as=run._execution)} {number} {thread}"
    head = run.head_id
    if is_done and head and not failure:
        head = focused(run.thread.snapshot(head)).id
    return RunState(handle, thread, head, is_done, run.steps, run.tokens, failure, number)


def _as_logged(thread: str, run: RunRecord) -> RunState:
    """A run that has ended, and that this engine does not hold."""
    head = run.stop_id or run.start_id
    failure = "" if head else f"The run did not start: {(run.reason or run.status).rstrip('.')}."
    return RunState(f"- {run.id} {thread}", thread, head, is_done=True, failure=failure, number=run.id)


def _under_way(service: Service, thread: str | None) -> list[Run]:
    runs = service.opened.runs.copy().items()
    return [Run(service.thread(its), execution) for execution, its in runs if thread in (None, its)]


@handles
def launch(service: Service, request: Launch) -> RunState:
    return state_of(service, service.snapshot(request.place).launch(None, options_of(request.setup)))


@handles
def follow(service: Service, request: Follow) -> RunState:
    held, number, thread = request.handle.split(" ", 2)
    try:
        run = service.held(held, Run)
    except GoneError:
        return _found_again(service, thread, int(number))
    run.finishes_within(request.patience)
    return state_of(service, run)


def _found_again(service: Service, thread: str, number: int) -> RunState:
    for run in _under_way(service, thread):
        if run._execution.id == number:
            return state_of(service, run)
    for logged in run_log.runs_of(service.opened.workspace, thread):
        if logged.id == number:
            return _as_logged(thread, logged)
    raise GoneError(f"Thread `{thread}` no longer has that run.")


@handles
def runs_of(service: Service, request: RunsOf) -> list[RunState]:
    return [state_of(service, run) for run in _under_way(service, request.thread)]


@handles
def stop(service: Service, request: Stop) -> list[RunState]:
    runs = _under_way(service, request.thread)
    for run in runs:
        run.stop()
    stopping.wait_until_over_or_stuck()
    return [state_of(service, run) for run in runs]


@handles
def record_ending(service: Service, request: RecordEnding) -> list[RunState]:
    opened, ended = service.opened, []
    for thread, run in run_log.left_by(opened.workspace, request.process):
        if not request.stopped:
            cause = f"The engine's process {request.ending}"
        elif thread in request.stopped:
            cause = ""
        else:
            cause = f"Stop in thread {request.stopped[0]} ended the engine's process"
        history = opened.history(thread, is_urgent=True)
        record = orphans.end(history, run, "stopped" if request.stopped else "failed", cause)
        ended.append(_as_logged(thread, record))
    return ended
