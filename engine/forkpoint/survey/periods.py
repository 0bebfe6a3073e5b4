"""Counts threads by when they were last active, in round stretches of local time."""

import bisect
import itertools
from collections import Counter
from datetime import datetime, timedelta

from forkpoint.service.requests.overview import Figure, Period
from forkpoint.survey.figures import Counting, moment
from forkpoint.survey.narrowing import narrowed

_MOST = 32
_DAY = timedelta(days=1)
_WIDTHS = (
    *(timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 180, 360)),
    *(_DAY * days for days in (1, 7, 28)),
)
_A_MONDAY = datetime(2001, 1, 1)


def bounds_of(first: float, last: float) -> tuple[list[float], timedelta]:
    """They are counted on the wall clock, so that a day starts at midnight after the clocks change too."""
    span = timedelta(seconds=last - first)
    width = next(
        (each for each in _WIDTHS if span / each < _MOST), _DAY * 28 * (span.days // 28 // _MOST + 1)
    )
    start = datetime.fromtimestamp(first)
    start -= (start - _A_MONDAY) % width
    bounds = [min(start.timestamp(), first)]
    while bounds[-1] <= last:
        start += width
        if start.timestamp() > bounds[-1]:
            bounds.append(start.timestamp())
    return bounds, width


def _label(start: float, width: timedelta) -> str:
    pattern = "%b %d %H:%M" if width < _DAY else "%b %d" if width == _DAY else "from %b %d, %Y"
    return datetime.fromtimestamp(start).strftime(pattern)


def _bound(seconds: float) -> str:
    return moment(seconds).astimezone().isoformat(timespec="minutes")


def periods(counting: Counting) -> tuple[Period, ...]:
    """Oldest first, with the empty ones between."""
    minutes = counting.selection.rows(
        """SELECT CAST(updated / 60 AS INTEGER) * 60, status, count(*) FROM matching
        WHERE updated NOT NULL AND status NOT NULL GROUP BY 1, 2 ORDER BY 1"""
    )
    if not minutes:
        return ()
    bounds, width = bounds_of(minutes[0][0], minutes[-1][0])
    counts = [Counter[str]() for _ in bounds[1:]]
    for minute, status, threads in minutes:
        counts[bisect.bisect_right(bounds, minute) - 1][status] += threads
    found = []
    for (start, end), statuses in zip(itertools.pairwise(bounds), counts, strict=True):
        search = narrowed(narrowed(counting.search, "until", _bound(end)), "since", _bound(start))
        parts = (
            Figure(status, threads, narrowed(search, "status", status))
            for status, threads in sorted(statuses.items())
        )
        found.append(Period(Figure(_label(start, width), statuses.total(), search), tuple(parts)))
    return tuple(found)
