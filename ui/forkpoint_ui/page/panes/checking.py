"""A check of many threads: what it would cost, how far it is, and its results in groups."""

import json
from collections.abc import Sequence

from markupsafe import Markup

from forkpoint.service.requests.checking import (
    CheckChoice,
    CheckForecast,
    CheckState,
    VerdictGroup,
    VerdictRow,
)
from forkpoint_ui.page.markup import button, empty, more, note, prose, tag
from forkpoint_ui.wording import counted

OPENED_ROW = "opened-verdict"
"""What `sheet.show` calls the result that was last opened."""
_NOTHING = "There is nothing to check. Pick other threads, or other nodes."
_OUTCOMES = ("different", "failed", "skipped", "same")


def variant(change: str) -> Markup:
    said = tag("span", "Trying a variant from the playground: ", tag("b", change or "as it was sampled"))
    links = [
        button("Open the playground", "check_playground", look="link"),
        button("Drop the variant", "check_code", look="link"),
    ]
    return tag(".note.checked-variant", said, tag(".line.wrap.links", links))


def needs(tools: Sequence[str], lead: str) -> Markup | None:
    hint = "It then acts for real in the next check"
    allow = [button(f"Allow {tool}", "check_allow", tool, title=hint) for tool in tools]
    return tag(".note.warn.line.wrap", tag("span", lead), allow) if tools else None


def _progress(done: int, total: int, said: str) -> Markup:
    bar = tag("progress", value=done, max=total) if total else tag("progress")
    return tag(".line.check-progress", bar, tag("span.dim", said))


def counting(done: int, total: int) -> Markup:
    of = f" of {total:,}" if total else ""
    return _progress(
        done, total, f"Counting the calls: {done:,}{of} threads read" if done else "Counting the calls"
    )


def forecast(coming: CheckForecast, said: Sequence[str] = ()) -> Markup:
    """`said` are the notes that the results above it already have."""
    nodes = ", ".join(f"{each.node} ×{each.tasks:,}" for each in coming.nodes)
    return tag(
        ".check-forecast",
        tag("", coming.summary, ". ", tag("b", coming.cost)) if coming.tasks else tag("b", _NOTHING),
        tag(".dim", f"Nodes: {nodes}") if nodes else None,
        (tag(".dim", prose(each)) for each in coming.notes if each not in said),
        needs(coming.needs, "Tasks that call these tools will be skipped."),
    )


def _row(row: VerdictRow, group: VerdictGroup, opened: int | None) -> Markup:
    parts = tag("span.line", tag("b.cut", row.place.thread), tag("span.grow", row.brief))
    look = f"item.on.st-key-{OPENED_ROW}" if row.number == opened else "item"
    return button(
        parts,
        "verdict",
        json.dumps([group.part, row.number]),
        look=look,
        title=f"{row.place.thread}\n{row.brief}".strip(),
    )


def _group(group: VerdictGroup, opened: int | None, *, is_gone: bool) -> Markup:
    threads = counted(group.threads, "thread")
    head = tag(
        "span.line",
        None if is_gone else tag("span.twist", aria_hidden="true"),
        tag("span.said", tag("b.count", f"{group.count:,} ×"), " ", tag("b", group.label)),
        tag("small.cut", " · ".join(filter(None, (group.node, threads)))),
        tag("span.badge", group.outcome) if group.label != group.outcome else None,
    )
    if is_gone:
        return tag(f".verdicts.{group.outcome}", tag(".item", head))
    rows = [_row(row, group, opened) for row in group.rows]
    return tag(
        f".verdicts.{group.outcome}.{'open' if rows else ''}",
        button(head, "flip", group.part, look="item"),
        tag(".rows", rows, more(group.part, group.hidden)) if rows else None,
    )


def _shares(state: CheckState) -> Markup | None:
    """Left out where some groups are hidden, since the shares would be wrong."""
    counts = {name: sum(each.count for each in state.groups if each.outcome == name) for name in _OUTCOMES}
    pieces = [
        tag(f"span.{name}", style=f"flex-grow: {count}", title=f"{count:,} {name}")
        for name, count in counts.items()
        if count
    ]
    return tag(".shares", pieces) if pieces and not state.hidden else None


def subject(choice: CheckChoice) -> str:
    search, allowed = choice.search.strip(), choice.allow.strip()
    parts = (
        "A playground variant" if choice.variant else "",
        f"Threads: {search or 'all'}" + (f", up to the newest {choice.limit:,}" if choice.limit else ""),
        f"Nodes: {', '.join(choice.nodes)}" if choice.nodes else "",
        f"Allowed: {allowed}" if allowed else "",
    )
    return " · ".join(filter(None, parts))


def outdated(*, is_gone: bool = False, is_stale: bool = False) -> Markup | None:
    if is_gone:
        return note("The engine has restarted since this check, and lost its diffs. Check again.", "warn")
    return note("The code has changed since this check.", "warn") if is_stale else None


def _standing(state: CheckState, *, is_gone: bool) -> Markup | None:
    tasks = f"{state.done:,} of {state.total:,} tasks"
    if state.problem:
        return note(state.problem, "error")
    if state.status == "planning" and not is_gone:
        return counting(state.done, state.total)
    if state.status == "running" and not is_gone:
        return _progress(state.done, state.total, tasks)
    if state.status != "done" and not state.summary:
        return note("Stopped before any task ran.", "warn")
    if state.done < state.total:
        return note(f"Stopped after {tasks}. The rest were not checked.", "warn")
    return None


def results(
    state: CheckState,
    opened: int | None = None,
    *,
    is_gone: bool = False,
    is_stale: bool = False,
    choice: CheckChoice | None = None,
) -> Markup:
    """`choice` is what the fields say now."""
    return tag(
        ".check-results",
        tag("h3", "The last check, from before the fields were changed")
        if choice not in (None, state.choice)
        else None,
        outdated(is_gone=is_gone, is_stale=is_stale),
        _standing(state, is_gone=is_gone),
        tag("h2.tally", state.summary) if state.groups or state.status == "done" else None,
        tag("p.dim", subject(state.choice)),
        _shares(state),
        (tag("p.dim", prose(each)) for each in state.notes),
        needs(state.needs, "Tasks were skipped for these tools."),
        (_group(each, opened, is_gone=is_gone) for each in state.groups),
        None if is_gone else more("check groups", state.hidden, "more groups"),
    )


def introduction() -> Markup:
    return empty(
        "Runs recorded tasks again with today's code, each on the input that it had, and groups those whose "
        "output differs. Models are called for real. No tool runs unless it is allowed."
    )


def entry(said: str) -> Markup:
    """The way to the form from anywhere in the page."""
    return button(
        ["Check many threads", tag("small.cut", said) if said else None],
        "form",
        "check",
        look="item",
        key=",",
        title="Try today's code on recorded threads",
    )


def to_suite() -> Markup:
    return button(
        "Save as a suite", "form", "suite", look="roomy", title="A file that CI runs without the database"
    )
