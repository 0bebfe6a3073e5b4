"""The timeline with both forms of every fold, so that opening one needs no engine."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from forkpoint.service.requests.timeline import StoryRow
from forkpoint_ui.page.panes import timeline
from forkpoint_ui.page.panes.timeline import Cells


class Row(NamedTuple):
    cells: Cells
    is_own: bool
    """It is its snapshot's own row, and no closed fold that ends there."""
    opened: list["Row"]
    """For a closed fold, the rows that take its place."""


def _key(cells: Cells) -> tuple[Any, ...]:
    """The same in both forms of a fold's first row."""
    return (cells.fold, cells.lane) if cells.fold else (cells.id, cells.lane, cells.within)


def _rows(story: Sequence[Any]) -> list[Row]:
    told = [*map(StoryRow._make, story)]
    return [Row(cells, bool(row.kind), []) for row, cells in zip(told, timeline.cells(told), strict=True)]


def _grown(before: list[Row], after: list[Row]) -> Iterator[Row]:
    """Gives each closed fold its rows. Yields those, and the rows that stay as they are."""
    known = iter(before)
    current, coming = None, next(known, None)
    for row in after:
        if coming and _key(row.cells) == _key(coming.cells):
            current, coming = coming, next(known, None)
            if not current.cells.fold or current.cells.open:
                yield current
                continue
        # Any other row is of a thread that grew while it was read.
        if current and current.cells.fold and not current.cells.open:
            current.opened.append(row)
            yield row


def tree(stories: Sequence[Sequence[Any]]) -> list[Row]:
    """The rows of the first story. Each later one has the folds of the one before open."""
    first = shown = _rows(stories[0])
    for story in stories[1:]:
        shown = [*_grown(shown, _rows(story))]
    return first


def flat(rows: list[Row]) -> list[tuple[Cells, int, int]]:
    """Each row, whether it is a snapshot's own, and the place of the closed fold that it lies in, or -1."""
    found: list[tuple[Cells, int, int]] = []
    pending = [(row, -1) for row in reversed(rows)]
    while pending:
        row, outer = pending.pop()
        pending += [(inner, len(found)) for inner in reversed(row.opened)]
        found.append((row.cells, int(row.is_own), outer))
    return found
