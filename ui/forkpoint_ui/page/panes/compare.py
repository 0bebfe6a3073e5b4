"""Two branches or threads side by side."""

from collections.abc import Iterator

from markupsafe import Markup

from forkpoint import Comparison, Snapshot, Step
from forkpoint_ui.page.markup import Child, button, empty, join, more, tag
from forkpoint_ui.page.panes import changes
from forkpoint_ui.page.panes.steps import link, title_of
from forkpoint_ui.page.session import Session

_SHARED_SHOWN = 2


def _ends(session: Session) -> tuple[Snapshot, Snapshot]:
    """The selected branch's tip and what it is compared with. Of two branches, the older first."""
    thread, (_, start, other) = session.snapshot.thread, session.view
    here = thread.snapshot(start)
    left = thread.snapshot(thread.branch(here.outermost.id)[-1].id)
    snapshot_id, _, thread_id = other.partition(" ")
    right = session.debugger.thread(thread_id).snapshot(snapshot_id or None) if other else left
    return (right, left) if thread_id == thread.id and right.id < left.id else (left, right)


def comparison(session: Session) -> Comparison | None:
    if session.tab != "view" or session.view[:1] != ("compare",) or not session.view[2]:
        return None
    left, right = _ends(session)
    return session.memo("compare", (left.id, right.id), lambda: left.compare(right))


def _choices(session: Session, left: Snapshot) -> Iterator[Child]:
    thread, size = left.thread, session.window("others", 15)
    tips = {step.id: step for step in thread.timeline()}
    branches = [(key, name) for key, name in thread.branch_names().items() if key != left.id]
    yield tag("h3", "Compare with another branch")
    for key, name in branches[:size]:
        yield button(
            tag("span.line", tag("b", name), tag("span.grow", tips[key].summary)),
            "compare",
            f"{key} {thread.id}",
            look="item",
        )
    yield (
        more("others", len(branches) - size)
        if branches
        else empty("This thread has one branch. Edit or replay a step to make another.")
    )
    others = [each for each in session.debugger.threads(limit=size + 1) if each.id != thread.id]
    yield tag("h3", "Or with another thread") if others else None
    for other in others[:size]:
        yield button(
            tag("span.line", tag("b.cut", other.id), tag("span.grow", other.overview().title)),
            "compare",
            f" {other.id}",
            look="item",
        )
    yield button("Show more", "more", "others", look="link.more") if len(others) >= size else None


def _name(end: Snapshot, other: Snapshot) -> str:
    return (
        end.thread.branch_names().get(end.id, "branch")
        if end.thread.id == other.thread.id
        else f"thread {end.thread.id}"
    )


def draw(session: Session, snapshot: Snapshot) -> Markup:
    (left, right), result = _ends(session), comparison(session)
    if result is None:
        return join(_choices(session, left))

    def cell(step: Step | None, is_here: bool) -> Markup:
        if step and not is_here:
            return tag(".item.line", tag("b.cut", title_of(step)), tag("span.grow", step.summary))
        return link(step, selected=session.selected) if step else tag("span")

    parting = len(result.pairs) if result.divergence is None else result.divergence
    start = max(parting - session.window("shared", _SHARED_SHOWN), 0)
    end = parting + session.window("apart", 30)
    rows: list[Child] = [more("shared", start, "earlier steps that are alike")]
    for position, pair in enumerate(result.pairs[start:end], start):
        rows.append(tag(".parting", "First divergence") if position == result.divergence else None)
        rows.append(
            tag(
                ".pair" if pair.alike else ".pair.differs",
                cell(pair.left, True),
                cell(pair.right, right.thread.id == left.thread.id),
            )
        )
    names = tag(".pair", tag("b.left.cut", _name(left, right)), tag("b.right.cut", _name(right, left)))
    ends = changes.listing(session, result.changes, snapshot.unpack) or empty("Both end in the same state.")
    return join(
        names,
        rows,
        more("apart", len(result.pairs) - end),
        tag("h3", "From the left end's state to the right one's"),
        ends,
    )
