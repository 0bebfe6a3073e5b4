"""A process that has imported LangGraph ahead of the next reload, so that only the user's code is left."""

import contextlib
import threading
import time
from collections.abc import Callable

from forkpoint.errors import ForkpointError
from forkpoint_ui.engines.process import EngineProcess

DELAY_SECONDS = 1.5
"""Until then, the page needs the processor to draw what has just loaded."""


class Spare:
    def __init__(self, start: Callable[[], EngineProcess]) -> None:
        self._start, self._lock = start, threading.Lock()
        self._process: EngineProcess | None = None
        self._wanted_since: float | None = None
        self._is_closed = False

    def prepare(self) -> None:
        """Call this again and again. It starts a process once the delay since the first call is over."""
        with self._lock:
            if self._wanted_since is None:
                self._wanted_since = time.monotonic()
            is_due = time.monotonic() >= self._wanted_since + DELAY_SECONDS
            if is_due and self._process is None and not self._is_closed:
                # The reload will meet the same fault, and report it.
                with contextlib.suppress(ForkpointError):
                    self._process = self._start()

    def take(self) -> EngineProcess | None:
        """None unless it is as good as a process that starts now."""
        with self._lock:
            process, self._process, self._wanted_since = self._process, None, None
        if process and not (process.is_alive and process.has_todays_libraries):
            process.kill()
            return None
        return process

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if process := self.take():
            process.kill()
