"""The thread's heading and the rows that the timeline component draws."""

import json
from collections.abc import Iterator
from typing import Any

import streamlit as st

from forkpoint import ForkpointError, Row, Step, Thread
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import button, clock, empty, tag
from forkpoint_ui.page.panes import finding
from forkpoint_ui.page.panes.steps import title_of
from forkpoint_ui.page.session import Session

_COLUMNS = [
    "id",
    "parent",
    "lane",
    "passing",
    "opens",
    "first",
    "tip",
    "inner",
    "look",
    "node",
    "summary",
    "time",
    "badges",
    "pinned",
    "fold",
    "hit",
]
_MARKS = {"question": "asks", "pause": "paused"}


def head(session: Session) -> None:
    thread, place = (
        session.thread,
        {"graph": session.graph} | ({"lesson": session.lesson} if session.lesson else {}),
    )
    if thread is None:
        about = getattr(session.project.graphs[session.graph], "description", "")
        components.pane("head", tag(".head", tag("h2", session.graph), tag("span.dim", about)), url=place)
        return
    menu = [
        button("Tokens and time", "form", "totals"),
        button("Export this thread", "form", "export"),
        button("Import a thread", "form", "import"),
        button("Download the diagram", "svg"),
        button("Bring back the deleted branch", "undo") if thread.can_undo_delete else None,
        button("Delete this thread", "form", "delete thread"),
    ]
    line = [
        tag("h2.grow", tag("span.dim", f"{session.graph} / "), thread.id, title=thread.id),
        button("Search", "search", look="unseen", key="/"),
        button("▶ Play", "play", look="quiet", key="p", title="Play this branch back, step by step"),
        tag("details.menu", tag("summary", "Thread"), tag("", menu)),
    ]
    components.pane("head", tag(".head.line", line))


def _look(step: Step) -> str:
    return (
        "input"
        if step.kind == "input"
        else "step"
        if step.kind in ("loop", "fork", "replay", "answer")
        else "action"
    )


def _cells(session: Session, thread: Thread) -> Iterator[list[Any]]:
    names, notes = thread.names(), thread.notes()
    hits = {step.id for step in finding.matches(session)}
    pinned = [thread.watch(pin) for pin in session.browsing.pins]

    def cells(rows: list[Row], outer: int, passing: int) -> Iterator[list[Any]]:
        """`outer` is the lane that these rows start in, and `passing` how many lanes run beside them."""
        ids = {row.step.id for row in rows}
        for step, lane, opens, is_tip in rows:
            key = step.id
            badges = [[step.mark, _MARKS.get(step.mark, step.mark)]] if step.mark else []
            badges += [["name", names[key]]] if key in names else []
            badges += [["note-mark", "note"]] if key in notes else []
            badges += [["name", "diff base"]] if key == session.inspecting.baseline else []
            is_open = step.nested and key in session.browsing.expanded
            beside = outer + lane if lane or not outer else passing
            yield [
                *(
                    key,
                    step.parent_id,
                    outer + lane,
                    beside,
                    +opens,
                    +(step.parent_id not in ids),
                    +is_tip,
                    +bool(outer),
                ),
                *(_look(step), title_of(step), step.summary, clock(step.time), badges),
                [[values[key].text, values[key].number] for values in pinned if key in values],
                *("▾" if is_open else "▸" * step.nested, +(key in hits)),
            ]
            if is_open:
                yield from cells(
                    thread.rows_inside(key), outer + lane + 1, beside if is_tip else outer + lane + 1
                )

    return cells(thread.rows(), 0, 0)


def _reveal(session: Session, thread: Thread) -> None:
    """Open the subgraph steps that the selection lies inside."""
    snapshot = session.snapshot
    steps = thread.timeline()
    for outer in snapshot.enclosing:
        inside = {each.id for each in (*snapshot.enclosing, snapshot)}
        # A hidden step has no row of its own, so its parent's stands in.
        places = {step.id: n for n, step in enumerate(steps)}
        start = places.get(outer.id, places.get(outer.parent_id or "", 0))
        near = [step for step in steps[start:] if step.nested]
        for step in sorted(
            near, key=lambda s: (s.id not in session.browsing.expanded, outer.id not in (s.id, s.parent_id))
        ):
            steps = [row.step for row in thread.rows_inside(step.id)]
            if any(each.id in inside for each in steps):
                session.browsing.expanded.add(step.id)
                break


def draw(session: Session) -> None:
    thread = session.thread
    if thread is None or not thread.timeline():
        components.pane("no-timeline", tag(".head", empty("A thread's steps appear here.")))
        return
    _reveal(session, thread)
    key = (
        session.graph,
        thread.id,
        thread.revision,
        [*session.browsing.pins],
        {*session.browsing.expanded},
        session.inspecting.query,
        session.inspecting.baseline,
    )
    with st.spinner("Reading the thread"):
        try:
            rows = session.memo(
                "rows", key, lambda: json.dumps([*_cells(session, thread)], separators=(",", ":"))
            )
        except ForkpointError:
            if not session.browsing.pins:
                raise
            session.browsing.pins = []
            rows = json.dumps([*_cells(session, thread)])
    components.timeline(
        {
            "columns": _COLUMNS,
            "rows": rows,
            "pins": session.browsing.pins,
            "selected": session.selected,
            "moves": session.selection.moves,
        }
    )
