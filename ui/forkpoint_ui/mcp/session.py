"""The engine behind the tools. It has today's code, and no call keeps it for good."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Engine
from forkpoint.service.requests.status import EngineStatus, Refresh
from forkpoint_ui.project import Project

_RELOAD_TRIES = 10
_RELOAD_PAUSE_SECONDS = 0.3


class Session:
    def __init__(self, open_project: Callable[[], Project]) -> None:
        self._open_project, self._lock = open_project, threading.Lock()
        self._project: Project | None = None
        self._opened()

    def close(self) -> None:
        if self._project:
            self._end(self._project)

    def _opened(self) -> tuple[Project, Engine]:
        with self._lock:
            project = self._project = self._project or self._open_project()
            return project, project.engine(project.first)

    def _end(self, project: Project) -> None:
        """The next project opens only after this, since the user's code may hold a port or a file's lock."""
        with self._lock:
            if project is self._project:
                self._project = None
                project.close()

    @contextlib.contextmanager
    def engine(self, seconds: float) -> Iterator[Engine]:
        """After that long its process is ended, which is all that ends an import or a router that hangs."""
        project, engine = self._opened()
        is_overdue = threading.Event()

        def give_up() -> None:
            is_overdue.set()
            self._end(project)

        timer = threading.Timer(seconds, give_up)
        timer.daemon = True
        timer.start()
        try:
            yield engine
        except ForkpointError as error:
            if is_overdue.is_set():
                raise ForkpointError(
                    f"There was no answer within {seconds:g} seconds, so the engine's process was ended. "
                    "The graph's code may hang. The next call starts a new process."
                ) from None
            if project is not self._project:
                raise ForkpointError("Another call hung, so the engine was ended. Try again.") from error
            raise
        finally:
            timer.cancel()


def current(engine: Engine) -> EngineStatus:
    """Take up changed code, as an action must. A reload waits for the other calls under way."""
    for _ in range(_RELOAD_TRIES):
        status = engine.ask(Refresh())
        if not status.is_stale:
            return status
        time.sleep(_RELOAD_PAUSE_SECONDS)
    raise ForkpointError(
        "The code has changed, and cannot be loaded while another call is under way. Try again after it."
    )
