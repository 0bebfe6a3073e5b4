"""Starting runs, following them and stopping them."""

from forkpoint.api.thread import Run
from forkpoint.errors import ForkpointError
from forkpoint.running.options import RunOptions
from forkpoint.service.requests.runs import Follow, Launch, RunSetup, RunsOf, RunState, Stop
from forkpoint.service.service import Service, handles

_STOP_SECONDS = 1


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
    handle = service.hold(run, same_as=run._execution)
    return RunState(handle, run.thread.id, run.head_id, is_done, run.steps, run.tokens, failure)


def _under_way(service: Service, thread: str | None) -> list[Run]:
    runs = service.opened.runs.copy().items()
    return [Run(service.thread(its), execution) for execution, its in runs if thread in (None, its)]


@handles
def launch(service: Service, request: Launch) -> RunState:
    return state_of(
        service, service.snapshot(request.place).launch(request.message, options_of(request.setup))
    )


@handles
def follow(service: Service, request: Follow) -> RunState:
    run = service.held(request.handle, Run)
    run.finishes_within(request.patience)
    return state_of(service, run)


@handles
def runs_of(service: Service, request: RunsOf) -> list[RunState]:
    return [state_of(service, run) for run in _under_way(service, request.thread)]


@handles
def stop(service: Service, request: Stop) -> list[RunState]:
    runs = _under_way(service, request.thread)
    for run in runs:
        run.stop()
    for run in runs:
        run.finishes_within(_STOP_SECONDS)
    return [state_of(service, run) for run in runs]
