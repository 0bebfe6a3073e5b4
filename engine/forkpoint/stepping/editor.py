"""Lets an editor attach through debugpy, which is imported only when a port is given."""

import functools
import os
import threading
from pathlib import Path
from types import FrameType
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.stepping import holds

port = 0
"""0 unless this process listens."""


def listen() -> None:
    """Call this before the threads of runs start, since debugpy follows those that start later."""
    global port
    # It would warn that the frozen modules of the standard library take no breakpoints.
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")
    import debugpy

    for thread in {*threading.enumerate()} - {threading.current_thread()}:
        _hide(thread)
    debugpy.configure(subProcess=False)
    try:
        _, port = debugpy.listen(("127.0.0.1", 0))
    except RuntimeError as error:
        raise ForkpointError(f"debugpy cannot start: {error}. Leave out --debug-port.") from error
    import pydevd  # type: ignore[import-not-found]

    debugger = pydevd.get_global_debugger()
    # By default all threads stop wherever they are, perhaps with a lock that the page's requests need.
    debugger.multi_threads_single_notification = False
    debugger.do_wait_suspend = functools.partial(_hold, debugger.do_wait_suspend)


def _hide(thread: threading.Thread) -> None:
    """The editor neither lists nor pauses it, so the engine goes on answering the front."""
    vars(thread).update(pydev_do_not_trace=True, is_pydev_daemon_thread=True)


def _hold(wait: Any, thread: threading.Thread, frame: FrameType, *args: Any, **kwargs: Any) -> Any:
    """debugpy has no public way to ask where a thread is held."""
    if holds.is_passing.get():
        from _pydevd_bundle import pydevd_thread_lifecycle as threads  # type: ignore[import-not-found]

        return threads.internal_run_thread(thread, threads.set_additional_thread_info)
    holds.places[thread] = f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno} in {frame.f_code.co_name}"
    try:
        return wait(thread, frame, *args, **kwargs)
    finally:
        holds.places.pop(thread, None)


def held() -> tuple[str, ...]:
    """The places at which the editor holds code."""
    return tuple(sorted({*holds.places.copy().values()}))


def is_attached() -> bool:
    if not port:
        return False
    import debugpy

    return bool(debugpy.is_client_connected())


def spare_this_thread() -> None:
    """A request may call the user's reducer or router, and a breakpoint there would freeze the page."""
    if port:
        import debugpy

        _hide(threading.current_thread())
        holds.answering.add(threading.current_thread())
        debugpy.trace_this_thread(False)
