"""All that follows the selection, as one pane in one fragment, so that a key press redraws nothing else."""

from collections.abc import Callable

import streamlit as st
from markupsafe import Markup

from forkpoint import ForkpointError, Snapshot
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import Child, button, empty, join, note, tag
from forkpoint_ui.page.panes import bar, changes, compare, details, finding, highlights, messages
from forkpoint_ui.page.panes.steps import node_name
from forkpoint_ui.page.session import Session

Tab = Callable[[Session, Snapshot], Markup]

TABS: dict[str, Tab] = {
    "changes": changes.draw,
    "messages": messages.draw,
    "state": details.state,
    "calls": details.calls,
    "tasks": details.tasks,
    "store": details.store,
    "raw": details.raw,
    "code": details.code,
}
_VIEWS: dict[str, Tab] = {
    "search": finding.search,
    "blame": finding.blame,
    "node": finding.node,
    "compare": compare.draw,
}


def _tabs(session: Session, current: str) -> Markup:
    tabs = [
        button(name.capitalize(), "tab", name, look="on" * (name == current), key=str(number))
        for number, name in enumerate(TABS, 1)
    ]
    if session.view:
        name = node_name(session.view[1])[:24] if session.view[0] == "node" else session.view[0].capitalize()
        tabs += [
            button(name, "tab", "view", look="on" * (current == "view"), key="9"),
            button("×", "close", key="Escape", title="Close"),
        ]
    return tag(".tabs.line", tabs)


def _attempt(build: Callable[[], Child]) -> Child:
    """One unreadable row spoils only the parts that need it."""
    try:
        return join(build())
    except ForkpointError as error:
        return note(str(error), "error")


def _content(session: Session) -> Markup:
    snapshot = session.snapshot
    current = session.tab if session.tab in TABS or session.view else "changes"
    tab = _VIEWS[session.view[0]] if current == "view" else TABS[current]
    body = _attempt(lambda: tab(session, snapshot))
    try:
        top = [highlights.style(session, snapshot, compare.comparison(session)), bar.bar(session, snapshot)]
        banners = join(bar.banners(session, snapshot))
    except ForkpointError as error:
        top, banners = [tag(".bar")], note(str(error), "error") * (note(str(error), "error") != body)
    # A list of steps keeps its place while the user steps through them.
    place = (
        " ".join(session.view)
        if current == "view"
        else current
        if current in ("state", "raw")
        else f"{current} {snapshot.id}"
    )
    look = ".scroll.body.from-end" if current == "messages" else ".scroll.body"
    scrolling = tag(look, tag("", body), data_scroll=place, tabindex=0)
    return tag(
        ".column",
        top,
        tag(".banners", bar.general(session), banners),
        _tabs(session, current),
        scrolling,
        data_snapshot=snapshot.id,
    )


def address(session: Session) -> dict[str, str]:
    parts = {
        "graph": session.graph,
        "thread": session.thread.id if session.thread else "",
        "snapshot": session.selected,
        "lesson": session.lesson,
    }
    return {name: value for name, value in parts.items() if value}


def draw(session: Session) -> None:
    @st.fragment(key="inspector")
    def follow() -> None:
        try:
            content = _content(session) if session.thread and session.selected else None
        except ForkpointError as error:
            content = tag(".body", note(str(error), "error"))
        waiting = "Starting…" if session.following else "There are no threads to show yet."
        components.pane(
            "inspector",
            content or tag(".body", bar.general(session), empty(waiting)),
            url=address(session),
            handled=session.handled,
        )

    follow()
