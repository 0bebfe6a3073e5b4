"""The overview of many threads as text. Each figure ends in the search that lists its threads."""

from collections.abc import Iterator, Sequence

from forkpoint.service.requests.overview import Figure, RankedThread, Ranking, ThreadsOverview, ToolUse
from forkpoint_ui.cli.terminal import table, when
from forkpoint_ui.wording import counted


def _figure(figure: Figure, detail: str = "") -> list[str]:
    detail = f"since {when(figure.since)}" if figure.since else detail
    return [f"{figure.threads:>6,}", figure.label, detail, f"[{figure.search}]"]


def _tool(use: ToolUse) -> Iterator[list[str]]:
    yield _figure(use.called, counted(use.called.times, "call"))
    if use.failed.threads:
        yield _figure(use.failed, counted(use.failed.times, "failure"))


def _section(title: str, rows: Sequence[Sequence[str]], left_out: int = 0) -> Iterator[str]:
    if rows:
        yield from ("", title, *table(rows))
    if left_out:
        yield f"        and {left_out:,} more"


def _groups(title: str, ranking: Ranking) -> Iterator[str]:
    return _section(title, [*map(_figure, ranking.figures)], ranking.left_out)


def _threads(title: str, threads: Sequence[RankedThread]) -> Iterator[str]:
    return _section(title, [["", each.id, each.status, each.measure] for each in threads])


def overview_lines(overview: ThreadsOverview) -> Iterator[str]:
    yield f"{counted(overview.threads, 'thread')}. {overview.coverage.text}"
    if not overview.threads:
        return
    lacking = f" ({counted(overview.unpriced, 'thread')} not fully priced)" if overview.unpriced else ""
    yield f"Cost at list prices: {overview.cost}{lacking}"
    yield "Each row counts threads, and ends in the search that lists them."
    yield from _section("Status", [*map(_figure, overview.statuses)])
    periods = [
        _figure(period.whole, ", ".join(f"{each.threads:,} {each.label}" for each in period.statuses))
        for period in overview.periods
        if period.statuses
    ]
    yield from _section("By last step", periods)
    yield from _groups("Errors by cause", overview.errors)
    yield from _groups("Waiting", overview.waits)
    yield from _threads("Waiting longest", overview.waiting)
    yield from _groups("Loops", overview.loops)
    tools = [row for use in overview.tools for row in _tool(use)]
    yield from _section("Tools", tools, overview.tools_left_out)
    yield from _threads("Dearest", overview.dearest)
    yield from _threads("Longest", overview.longest)
