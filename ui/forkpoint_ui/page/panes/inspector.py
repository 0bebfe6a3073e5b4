"""All that follows the selection, as one pane in one fragment, so that a key press redraws nothing else.

A key press makes two requests: one for the bar and its banners, and one for the open tab.
"""

from collections.abc import Callable

import streamlit as st
from markupsafe import Markup

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.inspector import (
    ReadAsPython,
    ReadCalls,
    ReadChanges,
    ReadChats,
    ReadRaw,
    ReadState,
    ReadStore,
    ReadTasks,
)
from forkpoint.service.requests.standing import ReadStanding, Standing
from forkpoint_ui.page import components
from forkpoint_ui.page.address import address
from forkpoint_ui.page.markup import Child, button, empty, join, note, tag
from forkpoint_ui.page.panes import (
    bar,
    changes,
    compare,
    details,
    finding,
    highlights,
    messages,
    needs,
    node,
    prompt,
    stepping,
    values,
    verdict,
)
from forkpoint_ui.page.panes.controls import Controls
from forkpoint_ui.page.panes.steps import node_name
from forkpoint_ui.page.session import Session

Tab = Callable[[Session], Markup]

TABS: dict[str, Tab] = {
    "changes": lambda s: changes.changes(
        s.ask(ReadChanges(s.place, s.folds, s.inspecting.baseline)), s.can_run
    ),
    "messages": lambda s: messages.chats(s.ask(ReadChats(s.place, s.folds)), Controls.of(s), s.folds),
    "prompt": prompt.draw,
    "state": lambda s: details.state(s.ask(ReadState(s.place, s.folds)), Controls.of(s), s.folds),
    "calls": lambda s: details.calls(s.ask(ReadCalls(s.place, s.folds))),
    "tasks": lambda s: details.tasks(s.ask(ReadTasks(s.place, s.folds))),
    "store": lambda s: details.store(s.ask(ReadStore(s.place, s.folds))),
    "raw": lambda s: values.tree(s.ask(ReadRaw(s.place, s.folds))),
    "code": lambda s: join(stepping.draw(s), details.code(s.ask(ReadAsPython(s.place)), s.folds)),
}
_VIEWS: dict[str, Tab] = {
    "search": finding.draw_search,
    "blame": finding.draw_blame,
    "node": node.draw,
    "compare": compare.draw,
    "check": verdict.draw,
}


def _tabs(view: tuple[str, ...], current: str) -> Markup:
    def tab(label: str, name: str, key: str) -> Markup:
        return button(label, "tab", name, look="on" if name == current else "", key=key)

    tabs = [tab(name.capitalize(), name, str(number)) for number, name in enumerate(TABS, 1)]
    if view:
        label = node_name(view[1])[:24] if view[0] == "node" else view[0].capitalize()
        tabs += [tab(label, "view", "f"), button("×", "close", key="Escape", title="Close")]
    return tag(".tabs.line", tabs)


def _is_routine(standing: Standing) -> bool:
    """The banners only list calls that answer from the recording, so a prompt may take their room."""
    return standing.status == "past" and not standing.lack and all(due.recorded for due in standing.due.calls)


def _head(session: Session) -> tuple[Child, Markup, bool]:
    """The bar with the diagram's marks, the banners, and whether those are routine."""
    standing, controls = session.ask(ReadStanding(session.place, session.folds)), Controls.of(session)
    marks = highlights.style(session, standing.position, compare.comparison(session))
    banners = join(bar.for_runs(controls), needs.banners(session), bar.banners(standing, controls))
    return [marks, bar.bar(standing, controls)], banners, _is_routine(standing)


def _content(session: Session) -> Markup:
    view, current = session.inspecting.view, session.inspecting.tab
    if current not in TABS and not view:
        current = "changes"
    # One unreadable row spoils only the parts that need it.
    try:
        body = (_VIEWS[view[0]] if current == "view" else TABS[current])(session)
    except ForkpointError as error:
        body = note(str(error), "error")
    try:
        top, banners, is_routine = _head(session)
    except ForkpointError as error:
        fault = note(str(error), "error")
        top, banners, is_routine = tag(".bar"), Markup() if fault == body else fault, False
    # A list of steps, or a tree, keeps its place while the user steps through the thread.
    keeps_place = {"view": " ".join(view), "state": "state", "raw": "raw"}
    place = keeps_place.get(current, f"{current} {session.selected}")
    look = ".scroll.body.from-end" if current == "messages" else ".scroll.body"
    is_low = current == "prompt" and is_routine and not session.notice
    return tag(
        ".column",
        top,
        tag(".banners.low" if is_low else ".banners", bar.general(session), banners),
        _tabs(view, current),
        tag(look, tag("", body), data_scroll=place, tabindex=0),
        data_snapshot=session.selected,
    )


def _waiting(session: Session) -> Markup:
    text = "Starting…" if session.running.following else "There are no threads to show yet."
    return tag(".body", bar.general(session), needs.banners(session), empty(text))


def draw(session: Session) -> None:
    @st.fragment(key="inspector")
    def follow() -> None:
        try:
            content = _content(session) if session.thread_id and session.selected else _waiting(session)
        except ForkpointError as error:
            content = tag(".body", note(str(error), "error"))
        components.pane("inspector", content, url=address(session), handled=session.drawing.handled)

    follow()
