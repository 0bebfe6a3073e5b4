"""The thread's heading and the rows that the timeline component draws."""

import functools
import json
from collections.abc import Container, Iterator, Mapping, Sequence
from datetime import UTC, datetime

import streamlit as st
from markupsafe import Markup

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.threads import ThreadFacts
from forkpoint.service.requests.timeline import BranchTree, ReadBranchTree, StepsAround, TreeRow, WatchSteps
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import button, clock, empty, tag
from forkpoint_ui.page.panes import finding
from forkpoint_ui.page.panes.steps import title_of
from forkpoint_ui.page.session import Session

COLUMNS = [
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


def heading(graph: str, thread: str, facts: ThreadFacts) -> Markup:
    menu = [
        button("Tokens and time", "form", "totals"),
        button("Export this thread", "form", "export"),
        button("Import a thread", "form", "import"),
        button("Download the diagram", "svg"),
        button("Bring back the deleted branch", "undo") if facts.can_undo_delete else None,
        button("Delete this thread", "form", "delete thread"),
    ]
    line = [
        tag("h2.grow", tag("span.dim", f"{graph} / "), thread, title=thread),
        button("Search", "search", look="unseen", key="/"),
        button("▶ Play", "play", look="quiet", key="p", title="Play this branch back, step by step"),
        tag("details.menu", tag("summary", "Thread"), tag("", menu)),
    ]
    return tag(".head.line", line)


def head(session: Session) -> None:
    if session.thread_id is not None:
        components.pane("head", heading(session.graph, session.thread_id, session.thread_facts))
        return
    address = {"graph": session.graph} | ({"lesson": session.lesson} if session.lesson else {})
    about = getattr(session.project.graphs[session.graph], "description", "")
    components.pane("head", tag(".head", tag("h2", session.graph), tag("span.dim", about)), url=address)


def _look(kind: str) -> str:
    if kind == "input":
        return "input"
    return "step" if kind in ("loop", "fork", "replay", "answer") else "action"


def cells(
    tree: BranchTree,
    *,
    expanded: Container[str] = (),
    hits: Container[str] = (),
    baseline: str = "",
    pinned: Sequence[Mapping[str, object]] = (),
) -> Iterator[list[object]]:
    """The `COLUMNS` of each row."""
    noted = {*tree.noted}

    @functools.cache
    def time_at(second: int | None) -> str:
        return "" if second is None else clock(datetime.fromtimestamp(second, UTC))

    for row in map(TreeRow._make, tree.rows):
        badges = [[row.mark, _MARKS.get(row.mark, row.mark)]] if row.mark else []
        if row.id in tree.names:
            badges.append(["name", tree.names[row.id]])
        if row.id in noted:
            badges.append(["note-mark", "note"])
        if row.id == baseline:
            badges.append(["name", "diff base"])
        fold = "▾" if row.id in expanded else "▸"
        yield [
            *(
                row.id,
                row.parent_id,
                row.lane,
                row.passing,
                row.opens,
                row.is_first,
                row.is_tip,
                row.is_inner,
            ),
            *(_look(row.kind), title_of(row), row.summary, time_at(row.second), badges),
            [values[row.id] for values in pinned if row.id in values],
            fold if row.nested else "",
            int(row.id in hits),
        ]


def _rows(session: Session) -> str:
    thread, browsing = session.place.thread, session.browsing
    request = ReadBranchTree(thread, tuple(sorted(browsing.expanded)))
    tree = session.memo("tree", (session.revision, request), lambda: session.ask(request))
    try:
        pinned = [session.ask(WatchSteps(thread, pin)) for pin in browsing.pins]
    except ForkpointError:
        # The pins were set on another thread, or before the graph changed.
        browsing.pins, pinned = [], []
    found = cells(
        tree,
        expanded=browsing.expanded,
        hits=finding.hit_ids(session),
        baseline=session.inspecting.baseline,
        pinned=pinned,
    )
    return json.dumps([*found], separators=(",", ":"))


def draw(session: Session) -> None:
    if not session.thread_facts.has_steps:
        components.pane("no-timeline", tag(".head", empty("A thread's steps appear here.")))
        return
    browsing, inspecting = session.browsing, session.inspecting
    with st.spinner("Reading the thread"):
        browsing.expanded.update(session.ask(StepsAround(session.place, tuple(browsing.expanded))))
        key = session.revision, [*browsing.pins], {*browsing.expanded}, inspecting.query, inspecting.baseline
        rows = session.memo("rows", key, lambda: _rows(session))
    components.timeline(
        {
            "columns": COLUMNS,
            "rows": rows,
            "pins": browsing.pins,
            "selected": session.selected,
            "moves": session.selection.moves,
        }
    )
