"""How the engine itself stands."""

import contextlib
import platform
import sys

from forkpoint import deferred
from forkpoint.errors import ForkpointError
from forkpoint.pregel import versions
from forkpoint.prompts import sampling
from forkpoint.running import repeat, stopping
from forkpoint.service import check_handover
from forkpoint.service.requests.status import EngineStatus, GetHandover, GetStatus, Handover, Refresh
from forkpoint.service.service import Service, handles
from forkpoint.stepping import editor
from forkpoint.workspace import processes, trash


def _has_batches() -> bool:
    """Whether repeats or samples are under way. None can be if their module was never imported."""
    return any(deferred.is_loaded(module) and module.under_way for module in (repeat, sampling))


@handles
def get_status(service: Service, request: GetStatus) -> EngineStatus:
    opened = service.opened
    error, process = opened.loaded.error, processes.own()
    return EngineStatus(
        interpreter=sys.executable,
        python=platform.python_version(),
        langgraph=versions.LANGGRAPH,
        generation=f"{process[0]}-{opened.generation}",
        has_graph=opened.loaded.program is not None,
        load_error=f"{error} {opened.source_fault}".strip() if error else "",
        load_traceback=error.traceback if error else "",
        read_only=opened.read_only or "",
        is_stale=opened.is_stale(),
        is_busy=bool(opened.is_running or _has_batches() or stopping.lingering()),
        stuck=tuple(stopping.stuck_threads()),
        process=process,
        debug_port=editor.port,
        held=editor.held(),
    )


@handles
def refresh(service: Service, request: Refresh) -> EngineStatus:
    status = get_status(service, GetStatus())
    if status.is_busy or (request.is_replaceable and not (status.is_stale and service.opened.target_fault())):
        return status
    return get_status(service, GetStatus()) if service.debugger.reload() else status


@handles
def get_handover(service: Service, request: GetHandover) -> Handover:
    opened, password = service.opened, ""
    with contextlib.suppress(ForkpointError):
        password = opened.source_password()
    return Handover(password, trash.packed(opened.database), check_handover.packed(service))


@handles
def take_handover(service: Service, request: Handover) -> None:
    service.opened.take_source_password(request.source_password)
    if request.undo:
        trash.unpack(service.opened.database, request.undo)
    if request.check:
        check_handover.unpack(service, request.check)
