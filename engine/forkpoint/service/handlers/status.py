"""How the engine itself stands."""

import functools
import importlib.metadata
import os
import platform
import sys

from forkpoint.service.requests.status import EngineStatus, GetStatus, Refresh
from forkpoint.service.service import Service, handles


@functools.cache
def _langgraph() -> str:
    return importlib.metadata.version("langgraph")


@handles
def get_status(service: Service, request: GetStatus) -> EngineStatus:
    opened = service.opened
    error = opened.loaded.error
    return EngineStatus(
        interpreter=sys.executable,
        python=platform.python_version(),
        langgraph=_langgraph(),
        generation=f"{os.getpid()}-{opened.generation}",
        has_graph=opened.loaded.program is not None,
        load_error=str(error) if error else "",
        load_traceback=error.traceback if error else "",
        is_stale=opened.loaded.is_stale(),
        is_busy=bool(opened.runs),
    )


@handles
def refresh(service: Service, request: Refresh) -> EngineStatus:
    if not service.opened.runs:
        service.debugger.reload()
    return get_status(service, GetStatus())
