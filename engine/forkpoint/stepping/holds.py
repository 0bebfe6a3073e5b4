"""Where an editor holds code, and how the front's requests keep from waiting for it."""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar

from forkpoint.errors import ForkpointError

LOOP_THREAD = "forkpoint-loop"

places: dict[threading.Thread, str] = {}
"""Such as `agent.py:12 in plan`."""
answering: set[threading.Thread] = set()
"""The threads that the front waits for. While it does, the page cannot say that anything is held."""
is_passing = ContextVar("forkpoint_is_passing", default=False)


def refuse_to_wait() -> None:
    """Before waiting for the event loop, which stands still while async code is held."""
    if threading.current_thread() in answering:
        for thread, place in places.copy().items():
            if thread.name == LOOP_THREAD:
                raise ForkpointError(f"Your editor holds async code at {place}. Continue there first.")


@contextlib.contextmanager
def passing_breakpoints() -> Iterator[None]:
    """For the user's code that runs only to draw something, such as a preview or a rebuilt prompt."""
    refuse_to_wait()
    token = is_passing.set(True)
    try:
        yield
    finally:
        is_passing.reset(token)
