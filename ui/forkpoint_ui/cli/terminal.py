"""Writes to a terminal so that no stored text can move the cursor, set a title or forge a line."""

import re
import sys
import threading
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Self

_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PROGRESS_AFTER_SECONDS = 0.5


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def when(moment: datetime | None) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M:%S") if moment else ""


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[inert(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 40) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


class Progress:
    """Reports on standard error once work has taken a while.

    On a terminal it keeps one line up to date, and clears it at the end. Elsewhere it prints only counts.
    """

    def __init__(self, doing: str) -> None:
        self._doing, self._count = doing, ""
        self._in_place = sys.stderr.isatty()
        self._ended = threading.Event()
        self._reporter = threading.Thread(target=self._report, name="forkpoint-progress", daemon=True)

    def __enter__(self) -> Self:
        self._reporter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def end(self) -> None:
        """Clear the line and say no more, as a command must before it talks to the user itself."""
        self._ended.set()
        self._reporter.join()

    def now(self, doing: str) -> Self:
        self._doing, self._count = doing, ""
        return self

    def __call__(self, done: int, total: int | None = None) -> None:
        self._count = f": {done:,} of {total:,}" if total else f": {done:,}"

    def _report(self) -> None:
        began, pause, width = time.monotonic(), _PROGRESS_AFTER_SECONDS, 0
        while not self._ended.wait(pause):
            line = f"{self._doing}{self._count} ({time.monotonic() - began:.0f} s)"
            if self._in_place:
                pause, width = 0.1, max(width, len(line))
                print(line.ljust(width), end="\r", file=sys.stderr, flush=True)
            elif self._count:
                pause = 2
                print(line, file=sys.stderr, flush=True)
        if width:
            print(" " * width, end="\r", file=sys.stderr, flush=True)
