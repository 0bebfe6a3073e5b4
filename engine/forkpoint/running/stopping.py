"""Keeps track of stopped runs whose code still goes on, since Python cannot end a thread."""

import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass, field

from forkpoint.errors import ForkpointError
from forkpoint.history.ledger import Ledger

SYNC_GRACE_SECONDS = 0.2
"""A sync node never hears of a stop. This only spares one that was about to return."""
ASYNC_GRACE_SECONDS = 1.0
"""For a cancelled node to clean up."""
PATIENCE_SECONDS = 5.0
"""How long a new run waits for a stopped one."""
_POLL_SECONDS = 0.01


@dataclass(eq=False)
class Activity:
    """What of one run is still going on."""

    ledger: Ledger
    done: threading.Event = field(default_factory=threading.Event)
    """Set when the run's end has been recorded."""
    sync_calls: set[object] = field(default_factory=set)
    stopped_at: float | None = None

    @property
    def is_over(self) -> bool:
        return self.done.is_set() and not self.sync_calls

    @property
    def is_stuck(self) -> bool:
        grace = SYNC_GRACE_SECONDS if self.done.is_set() else ASYNC_GRACE_SECONDS
        return not self.is_over and self.stopped_at is not None and time.monotonic() > self.stopped_at + grace


_stopped: set[Activity] = set()


def note_stop(activity: Activity) -> None:
    if activity.stopped_at is None and not activity.done.is_set():
        activity.stopped_at = time.monotonic()
        _stopped.add(activity)


def lingering() -> list[Activity]:
    """The stopped runs of this process that are not over."""
    _stopped.difference_update([each for each in _stopped.copy() if each.is_over])
    return [*_stopped.copy()]


def stuck_threads() -> list[str]:
    """The threads in which only the end of the process would stop a node."""
    return sorted({each.ledger.thread for each in lingering() if each.is_stuck})


def wait_until_over_or_stuck() -> None:
    while not all(each.is_stuck for each in lingering()):
        time.sleep(_POLL_SECONDS)


def _thread_of(ledger: Ledger) -> Hashable:
    return ledger.workspace.database.folder, ledger.workspace.source, ledger.thread


def wait_for_stopped_nodes(ledger: Ledger) -> None:
    """Before a run in this thread, which could start a second copy of a node that is still at work."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while any(_thread_of(each.ledger) == _thread_of(ledger) for each in lingering()):
        if time.monotonic() > deadline:
            raise ForkpointError(
                f"A node of the stopped run in thread `{ledger.thread}` has not returned, and would run "
                "twice at once. Try again when it has, or end this Python process."
            )
        time.sleep(_POLL_SECONDS)
