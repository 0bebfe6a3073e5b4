"""Where an agent goes round in circles: the same calls with the same arguments, again and again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from forkpoint.history.gist import Gist

FEWEST_ROUNDS = 3
_LONGEST_ROUND = 3
"""Replies with calls in one round, as in search, read, search, read."""


class Loop(NamedTuple):
    callers: list[int]
    """The positions of the steps that made its calls."""
    period: int
    """How many of them make one round."""

    @property
    def rounds(self) -> int:
        return len(self.callers) // self.period


def loops_in(gists: Sequence[Gist]) -> Iterator[Loop]:
    """`gists` are those of steps that follow each other. What a user says ends a loop."""
    callers: list[int] = []
    for position, gist in enumerate(gists):
        if gist.calls:
            if not (callers and gist.message_id and gist.message_id == gists[callers[-1]].message_id):
                callers.append(position)
        elif gist.role == "human" and callers:
            yield from _among(callers, gists)
            callers = []
    yield from _among(callers, gists)


def _among(callers: list[int], gists: Sequence[Gist]) -> Iterator[Loop]:
    asked = [[(call.name, call.args) for call in gists[position].calls] for position in callers]
    start = 0
    while start < len(asked):
        for period in range(1, _LONGEST_ROUND + 1):
            end = start + period
            while end < len(asked) and asked[end] == asked[end - period]:
                end += 1
            if (rounds := (end - start) // period) >= FEWEST_ROUNDS:
                yield Loop(callers[start : start + rounds * period], period)
                start += rounds * period
                break
        else:
            start += 1
