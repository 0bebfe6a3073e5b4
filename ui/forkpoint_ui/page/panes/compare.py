"""Two branches or threads side by side."""

from collections.abc import Iterator

from markupsafe import Markup

from forkpoint.service.records import Place
from forkpoint.service.requests.finding import (
    QUIET_PAIRS,
    CompareBranches,
    ListOtherEnds,
    OtherEnd,
    OtherEnds,
    SideBySide,
)
from forkpoint.service.requests.timeline import TimelineStep
from forkpoint_ui.page.markup import Child, button, empty, join, more, tag
from forkpoint_ui.page.panes import values
from forkpoint_ui.page.panes.steps import title_of
from forkpoint_ui.page.session import Session

_CHOICES = 15


def _choice(end: OtherEnd) -> Markup:
    label = tag("span.line", tag("b.cut", end.name), tag("span.grow", end.summary))
    return button(label, "compare", f"{end.place.snapshot} {end.place.thread}", look="item")


def choices(ends: OtherEnds) -> Iterator[Child]:
    yield tag("h3", "Compare with another branch")
    yield [*map(_choice, ends.branches), more("others", ends.hidden_branches)]
    if not ends.branches:
        yield empty("This thread has one branch. Edit or replay a step to make another.")
    if ends.threads:
        yield [tag("h3", "Or with another thread"), *map(_choice, ends.threads)]
    if ends.has_more_threads:
        yield button("Show more", "more", "others", look="link.more")


def side_by_side(compared: SideBySide, selected: str) -> Iterator[Child]:
    def cell(step: TimelineStep | None, *, is_here: bool) -> Markup:
        if step is None:
            return tag("span")
        title = title_of(step)
        badge = tag("span.badge.failed", "next step failed") if step.mark == "error" else None
        text = tag(
            "span.step", badge, tag("b", title), tag("span", step.summary), title=f"{title}: {step.summary}"
        )
        if not is_here:
            return tag(".item", text)
        return button(text, "jump", step.id, look="item.on" if step.id == selected else "item")

    sides = (("left", compared.left), ("right", compared.right))
    yield tag(".pair", (tag(f"b.{side}.cut", route.name, title=route.name) for side, route in sides))
    yield more("shared", compared.earlier, "earlier steps that are alike")
    for pair in compared.pairs:
        if pair.is_first_difference:
            yield tag(".parting", "First divergence")
        cells = cell(pair.left, is_here=True), cell(pair.right, is_here=compared.is_one_thread)
        yield tag(".pair" if pair.alike else ".pair.differs", cells)
    yield more("apart", compared.later)
    if compared.quiet:
        verb = "Hide" if compared.shows_quiet else "Show"
        text = f"{verb} the quiet steps ({compared.quiet:,})"
        yield button(text, "flip", QUIET_PAIRS, look="link.more")
    yield tag("h3", "From the left end's state to the right one's")
    yield values.changes(compared.changes) or empty("Both end in the same state.")


def _start(session: Session) -> Place:
    return Place(session.place.thread, session.inspecting.view[1])


def comparison(session: Session) -> SideBySide | None:
    """The one that is on show."""
    view = session.inspecting.view
    if session.inspecting.tab != "view" or view[:1] != ("compare",) or not view[2]:
        return None
    snapshot_id, _, thread_id = view[2].partition(" ")
    return session.recall(CompareBranches(_start(session), Place(thread_id, snapshot_id), session.folds))


def draw(session: Session) -> Markup:
    if compared := comparison(session):
        return join(side_by_side(compared, session.selected))
    return join(
        choices(session.recall(ListOtherEnds(_start(session), session.folds.window("others", _CHOICES))))
    )
