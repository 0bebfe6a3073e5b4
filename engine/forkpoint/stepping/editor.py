"""Lets an editor attach through debugpy, which is imported only when a port is given."""

import functools
import os
import socket
import threading
import time
from pathlib import Path
from types import FrameType
from typing import Any

from forkpoint.errors import ForkpointError

HOST = "127.0.0.1"
"""Whoever attaches can run any code, and debugpy asks for no password."""
_RELEASE_SECONDS = 3
"""The former engine's adapter keeps the port until it notices that its engine has ended."""

port = 0
"""0 unless this process listens."""
_held: dict[threading.Thread, str] = {}


def listen(wanted: int) -> None:
    """Call this before the threads of runs start, since debugpy follows those that start later."""
    global port
    _await_free(wanted)
    # It would warn that the frozen modules of the standard library take no breakpoints.
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")
    import debugpy

    debugpy.configure(subProcess=False)
    try:
        debugpy.listen((HOST, wanted))
    except RuntimeError as error:
        raise ForkpointError(f"debugpy cannot listen on {HOST}, port {wanted}: {error}.") from error
    import pydevd  # type: ignore[import-not-found]

    debugger = pydevd.get_global_debugger()
    # By default all threads stop wherever they are, perhaps with a lock that the page's requests need.
    debugger.multi_threads_single_notification = False
    debugger.do_wait_suspend = functools.partial(_hold, debugger.do_wait_suspend)
    port = wanted


def _await_free(wanted: int) -> None:
    deadline = time.monotonic() + _RELEASE_SECONDS
    while True:
        try:
            socket.create_server((HOST, wanted)).close()
            return
        except OSError as error:
            if time.monotonic() > deadline:
                reason = os.strerror(error.errno) if error.errno else error
                raise ForkpointError(
                    f"Cannot listen for an editor on {HOST}, port {wanted}: {reason}. "
                    "Pass another --debug-port."
                ) from None
            time.sleep(0.05)


def _hold(wait: Any, thread: threading.Thread, frame: FrameType, *args: Any, **kwargs: Any) -> Any:
    """debugpy has no public way to ask where a thread is held."""
    _held[thread] = f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno} in {frame.f_code.co_name}"
    try:
        return wait(thread, frame, *args, **kwargs)
    finally:
        _held.pop(thread, None)


def held() -> tuple[str, ...]:
    """The places at which the editor holds code, such as `agent.py:12 in plan`."""
    return tuple(sorted({*_held.copy().values()}))


def is_attached() -> bool:
    if not port:
        return False
    import debugpy

    return bool(debugpy.is_client_connected())


def spare_this_thread() -> None:
    """A request may call the user's reducer or router, and a breakpoint there would freeze the page."""
    if port:
        import debugpy

        vars(threading.current_thread()).update(pydev_do_not_trace=True, is_pydev_daemon_thread=True)
        debugpy.trace_this_thread(False)
