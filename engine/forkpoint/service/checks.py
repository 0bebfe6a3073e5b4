"""A check as a front knows it: by an id from the moment it is asked for, while it is still being planned."""

import threading
from collections.abc import Callable
from contextvars import copy_context

from forkpoint.checking.comparing import Comparison
from forkpoint.checking.plan import CheckPlan
from forkpoint.checking.runner import Check, checked_at_once
from forkpoint.errors import ForkpointError
from forkpoint.opening.opened import Opened
from forkpoint.running.store_reads import StoreReads
from forkpoint.service.records import Progress
from forkpoint.service.requests.checking import CheckChoice, CheckSetup
from forkpoint.values.secrets import scrub


class _StoppedError(Exception):
    pass


def comparison_of(setup: CheckSetup) -> Comparison:
    """Refuses a bad setup."""
    checked_at_once(setup.at_once)
    return Comparison(setup.compare, setup.ignore)


class Asked:
    def __init__(self, opened: Opened, choice: CheckChoice, setup: CheckSetup) -> None:
        self.choice, self.setup, self.generation = choice, setup, opened.generation
        self.check: Check | None = None
        """None until it has been planned."""
        self.planned = 0, 0
        """How many threads have been looked at, and how many there are."""
        self.problem = ""
        self.lacks_store_reads = False
        """Its tasks read a long-term store in another process, and the answers were not handed over."""
        self._opened, self._comparison = opened, comparison_of(setup)
        self._is_stopped, self._lock = False, threading.Lock()

    @property
    def status(self) -> str:
        if self.problem:
            return "failed"
        if self.check is None:
            return "stopped" if self._is_stopped else "planning"
        return "running" if not self.check.is_over else "stopped" if self.check.is_stopped else "done"

    @property
    def is_stale(self) -> bool:
        return self.generation != self._opened.generation

    @property
    def threads_in_use(self) -> set[str]:
        """Planning only reads. Once tasks run, the `Check` names their threads."""
        return set()

    def begin(self, plan: Callable[[Progress], CheckPlan], store_reads: StoreReads | None = None) -> None:
        """Plan it and run it in the background."""

        def work() -> None:
            try:
                made = plan(self._hear)
                with self._lock:
                    if not self._is_stopped:
                        self.generation = self._opened.generation
                        self.check = Check(made, self._comparison, self.setup.at_once, store_reads).start()
            except _StoppedError:
                pass
            except Exception as error:  # Nobody waits here who could be told.
                self.problem = str(error) if isinstance(error, ForkpointError) else scrub(repr(error))
            finally:
                self._opened.checks.discard(self)

        self._opened.checks.add(self)
        threading.Thread(target=copy_context().run, args=(work,), name="forkpoint-plan", daemon=True).start()

    def _hear(self, done: int, total: int) -> None:
        if self._is_stopped:
            raise _StoppedError
        self.planned = done, total

    def compare_as(self, setup: CheckSetup | None) -> None:
        with self._lock:
            if setup and setup != self.setup:
                self._comparison, self.setup = comparison_of(setup), setup
                if self.check:
                    self.check.compare_again(self._comparison)

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
        if self.check:
            self.check.stop()

    def close(self) -> None:
        self.stop()
