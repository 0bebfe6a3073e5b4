"""One result of a check, as a diff beside its step, with the ways to its neighbours and back."""

from collections.abc import Sequence

from markupsafe import Markup

from forkpoint.errors import GoneError
from forkpoint.service.requests.checking import ShowVerdict, VerdictDiff, VerdictRow
from forkpoint.service.requests.values import ValueChange
from forkpoint_ui.page.check_desk import desk_of
from forkpoint_ui.page.markup import Child, button, empty, join, note, tag
from forkpoint_ui.page.panes import checking, values
from forkpoint_ui.page.session import Session


def ways(rows: Sequence[VerdictRow], number: int) -> Markup:
    numbers = [row.number for row in rows]
    here = numbers.index(number)

    def neighbour(name: str, place: int, key: str) -> Markup:
        if not 0 <= place < len(rows):
            return tag("button", name, type="button", disabled="")
        return button(name, "neighbour_verdict", str(numbers[place]), key=key, title=rows[place].place.thread)

    return tag(
        ".line.verdict-ways",
        button("‹ All results", "form", "check", key=",", title="Back to the check"),
        tag("span.dim.grow", f"{here + 1:,} of {len(rows):,} in this group"),
        neighbour("Previous", here - 1, "<"),
        neighbour("Next", here + 1, ">"),
    )


def difference(found: VerdictDiff, selected: str) -> Markup:
    ignorable = dict(found.ignorable)

    def ignore(change: ValueChange) -> Child:
        path = ignorable.get(change.path, change.path)
        return button("ignore", "check_ignore", path, look="link", title=f"Ignore {path} in all results")

    step = found.place.snapshot
    head = tag(
        f".line.wrap.verdict.{found.outcome}",
        tag("span.badge", found.outcome),
        tag("b", found.label) if found.outcome == "different" else None,
        tag("span.dim", found.node),
        button("Select its step", "jump", step, look="link") if step and step != selected else None,
    )
    detail = note(tag("pre", found.detail), "error" if found.outcome == "failed" else "warn")
    parts: list[Child] = [head, detail if found.detail else None]
    if found.changes.changes:
        parts += [
            tag("p.dim", "From the recorded output to this check's:"),
            values.changes(found.changes, extra=ignore),
        ]
    elif found.outcome == "same":
        parts.append(empty("The output is as recorded, in all that is compared."))
    return join(parts)


def draw(session: Session) -> Markup:
    desk = desk_of(session)
    if desk.opened is None:
        return empty("A newer check has taken the place of this result.")
    try:
        found = session.ask(ShowVerdict(desk.check, desk.opened, session.folds, desk.compared))
    except GoneError:
        return join(ways(desk.rows, desk.opened), checking.outdated(is_gone=True))
    stale = checking.outdated(is_stale=desk.is_stale(session))
    return join(ways(desk.rows, desk.opened), stale, difference(found, session.selected))
