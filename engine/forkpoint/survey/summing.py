"""The overview of the threads that match a search. It reads the index, and never the source."""

from collections.abc import Callable

from forkpoint.errors import ForkpointError
from forkpoint.graphs.topology import key_of
from forkpoint.history.prices import Cost
from forkpoint.index.selection import Selection
from forkpoint.service.requests.overview import RankedThread, TakenEdge, ThreadsOverview, ToolUse
from forkpoint.survey.figures import Counting, moment
from forkpoint.survey.narrowing import narrowed
from forkpoint.survey.periods import periods


def _tools(counting: Counting) -> list[ToolUse]:
    """Those that fail come first, so that a short list does not hide them."""
    columns = "sum(d.calls), count(DISTINCT CASE WHEN d.failures THEN d.thread END), sum(d.failures)"
    found = counting.by_name("tools", columns, order="5 DESC, 3 DESC")
    return [
        ToolUse(
            counting.figure("tool", name, threads, calls),
            counting.figure("failed-tool", name, failing, failures),
        )
        for name, threads, calls, failing, failures in found
    ]


def _limit(counting: Counting) -> int:
    return -1 if counting.rows is None else counting.rows


def _top(counting: Counting, column: str, words: Callable[[float, int], str]) -> tuple[RankedThread, ...]:
    found = counting.selection.rows(
        f"""SELECT id, status, {column}, unpriced FROM matching WHERE {column} > 0
        ORDER BY {column} DESC, head DESC LIMIT ?""",
        _limit(counting),
    )
    return tuple(
        RankedThread(thread, status, words(amount, unpriced or 0), amount / found[0][2])
        for thread, status, amount, unpriced in found
    )


def _waiting(counting: Counting) -> tuple[RankedThread, ...]:
    found = counting.selection.rows(
        """SELECT m.id, m.status, min(w.since), w.step FROM waits w JOIN matching m ON m.key = w.thread
        GROUP BY m.key ORDER BY min(w.since) IS NULL, 3 LIMIT ?""",
        _limit(counting),
    )

    def words(since: float | None) -> str:
        return "since unknown" if since is None else f"since {moment(since).astimezone():%Y-%m-%d %H:%M}"

    return tuple(
        RankedThread(thread, status, words(since), snapshot=step) for thread, status, since, step in found
    )


def _cost(selection: Selection) -> Cost:
    """Its `unpriced` counts threads. One that made no model call does not make an unknown sum zero."""
    [(dollars, unpriced)] = selection.rows(
        "SELECT sum(dollars), count(CASE WHEN unpriced OR dollars IS NULL THEN 1 END) FROM matching"
    )
    return Cost(dollars or None, unpriced)


def _edges(selection: Selection) -> tuple[TakenEdge, ...]:
    found = selection.rows(
        """SELECT e.name, e.box, e.start, e."end", sum(e.times) FROM edges e
        JOIN matching m ON m.key = e.thread GROUP BY 1, 2"""
    )
    return tuple(
        TakenEdge(name, times, key_of(box, start), key_of(box, end)) for name, box, start, end, times in found
    )


def overview(selection: Selection, search: str, rows: int | None) -> ThreadsOverview:
    """`rows` is the length of each ranking."""
    if rows is not None and (type(rows) is not int or rows < 0):
        raise ForkpointError(f"`rows` is {rows!r}. Give a whole number from 0 up, or None for all rows.")
    # Counting reads the source if the search has text, which must not hold the index up.
    selection.count()
    # The index may be filling, and the figures must add up.
    with selection.tables.transaction():
        return _overview(Counting(selection, search, rows))


def _overview(counting: Counting) -> ThreadsOverview:
    selection, rows = counting.selection, counting.rows
    coverage, tools, cost = selection.coverage, _tools(counting), _cost(selection)
    return ThreadsOverview(
        search=counting.search,
        threads=selection.count(),
        coverage=coverage,
        statuses=counting.statuses(),
        periods=periods(counting),
        errors=counting.causes(),
        waits=counting.ranking("waits", counting.by_name("waits", "count(*), min(d.since)")),
        waiting=_waiting(counting),
        loops=counting.ranking("loop", counting.by_name("loops", "sum(d.rounds)")),
        tools=tuple(tools[:rows]),
        tools_left_out=len(tools) - len(tools[:rows]),
        dollars=cost.dollars,
        unpriced=cost.unpriced,
        cost="unknown" if cost.dollars is None else str(cost),
        dearest=_top(counting, "dollars", lambda dollars, unpriced: str(Cost(dollars, unpriced))),
        longest=_top(counting, "steps", lambda steps, _: f"{steps:,} step{'' if steps == 1 else 's'}"),
        by_cost=narrowed(counting.search, "sort", "cost"),
        by_length=narrowed(counting.search, "sort", "length"),
        edges=_edges(selection),
    )
