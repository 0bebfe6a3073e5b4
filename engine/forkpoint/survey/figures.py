"""Counts of threads, each with the search that lists exactly those threads."""

import json
from datetime import UTC, datetime
from typing import Any

from forkpoint.index.filters import normal
from forkpoint.index.selection import Selection
from forkpoint.service.requests.overview import Figure, Ranking
from forkpoint.survey.narrowing import narrowed


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class Counting:
    """Groups the threads that match one search. `rows` is the length of each ranking."""

    def __init__(self, selection: Selection, search: str, rows: int | None) -> None:
        self.selection, self.search, self.rows = selection, search.strip(), rows

    def figure(
        self, name: str, value: str, threads: int, times: int = 0, since: float | None = None
    ) -> Figure:
        began = None if since is None else moment(since)
        return Figure(value, threads, narrowed(self.search, name, value), times, began)

    def statuses(self) -> tuple[Figure, ...]:
        sql = "SELECT status, count(*) FROM matching WHERE status NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1"
        return tuple(self.figure("status", *row) for row in self.selection.rows(sql))

    def spellings(self, table: str) -> list[list[str]]:
        """The names in one of the index's tables. Those that a filter cannot tell apart are together."""
        groups: dict[str, list[str]] = {}
        for name in self.selection.tables.names(table):
            groups.setdefault(normal(name), []).append(name)
        return [*groups.values()]

    def by_name(self, table: str, columns: str, order: str = "2 DESC") -> list[Any]:
        """Each name in a table with its number of threads, and then `columns` of the table `d`."""
        same = {name: first for first, *others in self.spellings(table) for name in others}
        name = "coalesce((SELECT j.value FROM json_each(?) j WHERE j.key = d.name), d.name)"
        return self.selection.rows(
            f"""SELECT {name if same else "d.name"}, count(DISTINCT d.thread), {columns}
            FROM {table} d JOIN matching m ON m.key = d.thread GROUP BY 1 ORDER BY {order}, 1""",
            *([json.dumps(same)] if same else []),
        )

    def ranking(self, name: str, found: list[Any]) -> Ranking:
        """`found` are the arguments of `figure`, for the filter `name`."""
        shown = found[: self.rows]
        return Ranking(tuple(self.figure(name, *row) for row in shown), len(found) - len(shown))

    def causes(self) -> Ranking:
        sql = """SELECT min(d.cause), count(DISTINCT d.thread), count(*)
        FROM errors d JOIN matching m ON m.key = d.thread GROUP BY d.name ORDER BY 2 DESC, 1"""
        return self.ranking("cause", self.selection.rows(sql))
