"""The overview of many threads. Each figure is a button that narrows the search to its threads."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from forkpoint.service.requests.overview import Figure, Period, RankedThread, Ranking, ThreadsOverview
from forkpoint_ui.page.markup import Child, button, clock, empty, note, tag
from forkpoint_ui.wording import counted

_AXIS_LABELS = 6


def _to(figure: Figure, label: Child, look: str, title: str = "") -> Markup:
    hint = f"{title or figure.label}: {counted(figure.threads, 'thread')}"
    return button(label, "filter", figure.search, look=look, title=hint)


def _meter(share: float) -> Markup:
    return tag("span.meter", style=f"width: {share:.1%}")


def _tiles(overview: ThreadsOverview) -> Iterator[Markup]:
    yield tag(".tile", tag("b", f"{overview.threads:,}"), "thread" if overview.threads == 1 else "threads")
    for each in overview.statuses:
        yield _to(each, [tag("b", f"{each.threads:,}"), each.label], f"tile.is-{each.label}")
    lacking = f", {overview.unpriced:,} not fully priced" if overview.unpriced else ""
    yield tag(".tile", tag("b", overview.cost), f"cost{lacking}", title="At list prices")


def _column(period: Period, tallest: int) -> Markup:
    parts = (
        tag(
            "span",
            _to(each, None, f"is-{each.label}", f"{period.whole.label}, {each.label}"),
            style=f"height: calc({each.threads / tallest:.4f} * var(--tallest))",
        )
        for each in period.statuses
    )
    whole = period.whole
    return tag(".period", parts, _to(whole, f"{whole.threads:,}", "quiet") if whole.threads else None)


def _chart(periods: Sequence[Period]) -> Child:
    tallest = max(period.whole.threads for period in periods)
    every = -(-len(periods) // _AXIS_LABELS)
    axis = (tag("span", "" if n % every else period.whole.label) for n, period in enumerate(periods))
    return [tag(".periods", (_column(period, tallest) for period in periods)), tag(".axis.dim", axis)]


def _rest(left_out: int) -> Markup | None:
    return button(f"Show more ({left_out:,} left)", "longer_overview", look="link.more") if left_out else None


def _groups(ranking: Ranking, look: str) -> Iterator[Child]:
    most = max((each.threads for each in ranking.figures), default=0)
    for each in ranking.figures:
        since = tag("small.dim", f"since {clock(each.since)}") if each.since else None
        parts = [
            _meter(each.threads / most),
            tag("span.what", each.label),
            since,
            tag("b", f"{each.threads:,}"),
        ]
        yield _to(each, parts, f"ranked.{look}")
    yield _rest(ranking.left_out)


def _threads(threads: Sequence[RankedThread], look: str = "") -> Iterator[Markup]:
    for each in threads:
        badge = tag(f"span.badge.{each.status}", each.status)
        parts = [_meter(each.share), tag("span.grow", each.id), badge, tag("span", each.measure)]
        yield button(
            parts, "open_at", f"{each.snapshot} {each.id}", look=f"ranked.{look}", title=f"Open {each.id}"
        )


def _tools(overview: ThreadsOverview) -> Iterator[Child]:
    most = max(each.called.times for each in overview.tools) or 1
    for each in overview.tools:
        called, failed = each.called, each.failed
        calls = tag("span", f"{counted(called.times, 'call')} in {called.threads:,}")
        failures = f"{failed.times:,} failed in {failed.threads:,}"
        yield tag(
            ".tool-use",
            _to(called, [_meter(called.times / most), tag("span.grow", called.label), calls], "ranked"),
            _to(failed, failures, "badge.failed", f"{called.label} failed") if failed.threads else None,
        )
    yield _rest(overview.tools_left_out)


def _card(title: str, hint: Child, content: Child, look: str = "") -> Markup:
    return tag(f"section.panel.{look}", tag("h3.line", tag("span.grow", title), tag("small", hint)), content)


def _all(search: str) -> Markup:
    return button("List all in this order", "filter", search, look="link", title=search)


def _cards(overview: ThreadsOverview) -> Iterator[Markup]:
    def none(text: str) -> Markup:
        return tag("p.dim", text if overview.coverage.is_whole else "None among the threads read so far.")

    if overview.periods:
        yield _card("Over time", "threads by their last step", _chart(overview.periods), "across")
    errors = _groups(overview.errors, "is-failed") if overview.errors.figures else none("No errors.")
    yield _card("Errors by cause", "threads", errors)
    loops = _groups(overview.loops, "is-looping") if overview.loops.figures else none("No loops.")
    yield _card("Loops", "threads", loops)
    yield _card("Tools", "calls in threads", _tools(overview) if overview.tools else none("No tool calls."))
    waits = [_groups(overview.waits, "is-paused"), _threads(overview.waiting, "is-plain")]
    yield _card("Waiting", "longest first", waits if overview.waiting else none("Nobody waits."))
    dearest = _threads(overview.dearest) if overview.dearest else none("No thread has a known cost.")
    yield _card("Dearest", _all(overview.by_cost) if overview.dearest else None, dearest)
    yield _card("Longest", _all(overview.by_length), _threads(overview.longest))


def page(overview: ThreadsOverview, *, can_check: bool = False) -> Markup:
    search = overview.search
    scope = [tag("code", search), button("Show all", "filter", look="link")] if search else "All threads"
    check = button("Check these threads", "check_threads", search, title="Try today's code on them")
    head = tag(
        ".line.wrap.scope",
        scope,
        tag("span.grow.dim", overview.coverage.text if overview.coverage.is_whole else ""),
        check if can_check and overview.threads else None,
    )
    filling = None if overview.coverage.is_whole else note(overview.coverage.text, "warn")
    if not overview.threads:
        nothing = "No thread matches" if search else "No threads"
        return tag(
            ".overview", head, filling, empty(f"{nothing}{'' if overview.coverage.is_whole else ' so far'}.")
        )
    return tag(".overview", head, filling, tag(".tiles", _tiles(overview)), tag(".panels", _cards(overview)))
