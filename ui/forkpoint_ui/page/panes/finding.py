"""The passing tabs that lead to other steps: a search, a value's history, and a node."""

from collections.abc import Iterator

from markupsafe import Markup

from forkpoint import NOTHING, ForkpointError, Snapshot, Step, brief
from forkpoint_ui.page.markup import Child, button, empty, join, more, note, tag
from forkpoint_ui.page.panes import details
from forkpoint_ui.page.panes.steps import link
from forkpoint_ui.page.session import Session

_SHOWN = 40


def _found(session: Session) -> list[tuple[Step, str]]:
    thread, (kind, text) = session.snapshot.thread, session.query

    def look() -> list[tuple[Step, str]]:
        if kind == "condition":
            return [(step, step.summary) for step in thread.find(text)]
        return [(hit.step, f"{hit.key}: {hit.excerpt}") for hit in thread.search(text)]

    return session.memo("search", (session.graph, thread.id, thread.revision, session.query), look)


def matches(session: Session) -> list[Step]:
    try:
        return [step for step, _ in _found(session)] if session.query else []
    except ForkpointError:
        # The search's own tab says what is wrong.
        return []


def _links(session: Session, part: str, rows: list[tuple[Step, str]]) -> Iterator[Child]:
    size = session.window(part, _SHOWN)
    yield from (link(step, text, session.selected) for step, text in rows[:size])
    yield more(part, len(rows) - size)


def search(session: Session, snapshot: Snapshot) -> Markup:
    kind, text = session.query
    kinds = [
        button(name.capitalize(), "search_as", name, look="on" * (name == kind))
        for name in ("text", "condition")
    ]
    try:
        found = _found(session)
    except ForkpointError as error:
        return join(tag(".line", kinds), tag("p"), note(str(error), "error"))
    tools = [
        button("Jump to where it became true", "became_true", text, look="primary"),
        button(
            "Pin", "pin", text, look="on" * (text in session.pins), title="Show its value on the timeline"
        ),
        button(
            "Pause runs on it", "breakpoint", f"when {text}", look="on" * (session.breakpoints.when == text)
        ),
    ]
    verb = "where it holds" if kind == "condition" else "that bring it in"
    heading = tag("h3", f"{len(found):,} step{'s' * (len(found) != 1)} {verb}")
    return join(
        tag(".line.wrap", kinds, tag("span.grow"), tools if kind == "condition" else None),
        heading,
        _links(session, "hits", found),
    )


def blame(session: Session, snapshot: Snapshot) -> Markup:
    _, path, start = session.view
    size, thread = session.window("blame", 20), snapshot.thread
    revisions = session.memo(
        "blame", (path, start, size), lambda: thread.snapshot(start).revisions(path, size + 1)
    )
    rows: list[Child] = []
    for revision in revisions[:size]:
        value = "removed" if revision.value is NOTHING else brief(revision.value, 120, snapshot.unpack)
        rows.append(link(revision.step._replace(nodes=revision.nodes), tag("code", value), session.selected))
        if revision.inner:
            rows.append(
                tag(".tree", tag(".tree", link(revision.inner, "inside the subgraph", session.selected)))
            )
    rest = (
        button("Show earlier changes", "more", "blame", look="link.more") if len(revisions) > size else None
    )
    return join(
        tag("", "The steps that wrote ", tag("code", path), " on this branch, newest first."),
        tag("p"),
        rows,
        rest,
    )


def node(session: Session, snapshot: Snapshot | None) -> Markup:
    name, points, debugger = session.view[1], session.breakpoints, session.debugger
    switches = [
        button(text, "breakpoint", f"{kind} {name}", look="on" * (name in chosen))
        for kind, text, chosen in (
            ("before", "Pause before", points.before),
            ("after", "Pause after", points.after),
            ("recorded", "Answer from the recording", points.recorded),
        )
    ]
    steps = snapshot.thread.steps_of(name) if snapshot else []
    sources = [
        [
            tag("h3", f"{source.file}, line {source.line}"),
            details.listing(session, f"source {n}", source.text),
        ]
        for n, source in enumerate((snapshot or debugger).node_source(name))
    ]
    listed = [
        tag("h3", f"Its steps in this thread ({len(steps):,})"),
        _links(session, "node", [(s, "") for s in steps]),
    ]
    return join(tag(".line.wrap", switches) if name in debugger.nodes else None, sources, listed) or empty(
        "No steps."
    )
