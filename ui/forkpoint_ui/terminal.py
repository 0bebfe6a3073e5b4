"""Writes to a terminal so that no stored text can move the cursor, set a title or forge a line."""

import re
import sys
import time
from collections.abc import Sequence

_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PROGRESS_AFTER_SECONDS = 0.5


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[inert(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 40) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


class Progress:
    """Reports on standard error once work has taken a while: in place on a terminal, else by lines."""

    def __init__(self, doing: str) -> None:
        self._doing, self._due = doing, time.monotonic() + _PROGRESS_AFTER_SECONDS

    def __call__(self, done: int, total: int | None = None) -> None:
        if time.monotonic() >= self._due:
            in_place = sys.stderr.isatty()
            count = f"{done:,} of {total:,}" if total else f"{done:,}"
            print(f"{self._doing}: {count}", end="\r" if in_place else "\n", file=sys.stderr, flush=True)
            self._due = time.monotonic() + (0.1 if in_place else 2)
