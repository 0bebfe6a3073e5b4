"""Keeps repeated work on the app's server to a small share of the time."""

import math
import time

_NEGLIGIBLE_SECONDS = 0.05


class Pace:
    """Do the work inside `with`, and only when it `is_due`."""

    def __init__(self, rests: float = 20, least_seconds: float = 0, *, is_once: bool = False) -> None:
        """It rests so many times as long as the work took, and for at least `least_seconds`.

        Unless the work `is_once`, the quicker of its last two turns counts. One slow turn, such as a
        saver's first whole read, must not stop the quick ones after it.
        """
        self._rests, self._least_seconds = rests, least_seconds
        self._began = self._due = 0.0
        self._took = math.inf if is_once else 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def __enter__(self) -> None:
        self._began = time.monotonic()

    def __exit__(self, *error: object) -> None:
        now = time.monotonic()
        took, self._took = min(now - self._began, self._took), now - self._began
        self._due = now + max(took * self._rests if took > _NEGLIGIBLE_SECONDS else 0, self._least_seconds)
