"""Cuts a long answer into pages, and keeps it, so that reading on neither repeats an action nor shifts."""

import itertools
import threading
from collections.abc import Iterable

from cachetools import LRUCache

from forkpoint.errors import ForkpointError
from forkpoint_ui.cli.terminal import inert

PAGE_LINES = 60
PAGE_CHARACTERS = 6000
_LONGEST_LINE = 2000
_ANSWERS_KEPT = 32


def _pieces(line: str) -> list[str]:
    """A piece that the next one continues ends in `↩`."""
    *full, last = [line[start : start + _LONGEST_LINE] for start in range(0, len(line) or 1, _LONGEST_LINE)]
    return [*(f"{piece}↩" for piece in full), last]


class Pages:
    def __init__(self) -> None:
        self._kept: LRUCache[int, list[str]] = LRUCache(_ANSWERS_KEPT)
        self._numbers, self._lock = itertools.count(1), threading.Lock()

    def first(self, answer: Iterable[str]) -> str:
        lines = [piece for line in answer for piece in _pieces(inert(line))]
        if _fitting(lines, 0) == len(lines):
            return "\n".join(lines)
        with self._lock:
            number = next(self._numbers)
            self._kept[number] = lines
        return self.page(number, 1)

    def page(self, number: int, line: int) -> str:
        """`line` counts from 1, or if it is negative from the end."""
        with self._lock:
            lines = self._kept.get(number)
        if lines is None:
            raise ForkpointError(f"There is no answer {number}. Only the latest {_ANSWERS_KEPT} are kept.")
        if line == 0 or line > len(lines):
            raise ForkpointError(f"There is no line {line}. Answer {number} has lines 1 to {len(lines)}.")
        start = line - 1 if line > 0 else max(len(lines) + line, 0)
        end = _fitting(lines, start)
        rest = (
            f"For the next, call more(answer={number}, line={end + 1})." if end < len(lines) else "The end."
        )
        return "\n".join([*lines[start:end], f"[Lines {start + 1} to {end} of {len(lines)}. {rest}]"])


def _fitting(lines: list[str], start: int) -> int:
    """Where the page that begins there ends."""
    sizes = itertools.accumulate(len(line) + 1 for line in lines[start : start + PAGE_LINES])
    return start + sum(size <= PAGE_CHARACTERS for size in sizes)
