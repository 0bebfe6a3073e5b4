"""The thread's heading and the rows that the timeline component draws."""

import functools
import json
from collections.abc import Container, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import streamlit as st
from markupsafe import Markup

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.finding import WatchExpression
from forkpoint.service.requests.threads import ThreadFacts
from forkpoint.service.requests.timeline import FoldsAround, ReadStory, StoryRow
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import button, clock, empty, tag
from forkpoint_ui.page.panes import finding
from forkpoint_ui.page.panes.steps import title_of
from forkpoint_ui.page.session import Session

WIDEST = 12
"""Lanes beyond this one are drawn in it."""
_LONG_NAME = 24
_WINDOW = 1000


class Cells(NamedTuple):
    """What the component draws of one row."""

    id: str
    parent: str | None
    lane: int
    passing: int
    """A bit for each lane that goes on below the row."""
    opens: int
    look: str
    node: str
    summary: str
    detail: str
    took: str
    time: str
    badges: Sequence[Sequence[str]]
    pinned: list[object]
    fold: str
    open: int
    within: str
    hit: int


def play_button() -> Markup:
    labels = [tag("span.stopped", "▶ Play"), tag("span.started", "■ Stop")]
    return button(labels, "play", look="quiet.play", key="p", title="Play this branch back, or stop")


def heading(graph: str, thread: str, facts: ThreadFacts, *, shows_all: bool = False) -> Markup:
    menu = [
        button("Tokens and cost", "form", "totals"),
        button("Export this thread", "form", "export"),
        button("Import a thread", "form", "import"),
        button("Download the diagram", "svg"),
        button("Bring back the deleted branch", "undo") if facts.can_undo_delete else None,
        button("Delete this thread", "form", "delete thread"),
    ]
    folding = "Fold the quiet steps again" if shows_all else "Show middleware and no-change steps too"
    line = [
        tag("h2.grow", tag("span.dim", f"{graph} / "), thread, title=thread),
        button("Search", "search", look="unseen", key="/"),
        button("Fold" if shows_all else "All steps", "show_all", look="quiet", key="a", title=folding),
        play_button(),
        tag("details.menu", tag("summary", "Thread"), tag("", menu)),
    ]
    return tag(".head.line.thread", line)


def head(session: Session) -> None:
    if session.thread_id is not None:
        facts, shows_all = session.thread_facts, session.browsing.shows_all
        components.pane("head", heading(session.graph, session.thread_id, facts, shows_all=shows_all))
        return
    about = getattr(session.project.graphs[session.graph], "description", "")
    components.pane("head", tag(".head", tag("h2", session.graph), tag("span.dim", about)))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 0.9995:
        return "<1 ms" if seconds < 0.001 else f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 3600 else f"{seconds / 3600:.1f} h"


def _passing(rows: Sequence[StoryRow]) -> list[int]:
    """Read from the end, a lane runs upwards from its last row to the one that opens it."""
    found, lanes = [], 0
    for row in reversed(rows):
        own = 1 << min(row.lane, WIDEST)
        found.append(lanes & (2 * own - 1))
        lanes &= own - 1
        if row.opens:
            lanes |= own >> 1
        elif row.parent_id or row.lane:
            lanes |= own
    return found[::-1]


def cells(
    rows: Sequence[StoryRow],
    *,
    hits: Container[str] = (),
    baseline: str = "",
    pinned: Sequence[Mapping[str, object]] = (),
) -> Iterator[Cells]:
    @functools.cache
    def time_at(second: int | None) -> str:
        return "" if second is None else clock(datetime.fromtimestamp(second, UTC))

    for row, passing in zip(rows, _passing(rows), strict=True):
        title, summary, detail = row.title or title_of(row), row.summary, row.detail
        if len(title) > _LONG_NAME and row.look in ("step", "action") and not detail:
            summary, detail = "", summary
        is_base = baseline and row.id == baseline
        yield Cells(
            id=row.id,
            parent=row.parent_id,
            lane=min(row.lane, WIDEST),
            passing=passing,
            opens=row.opens,
            look=row.look,
            node=title,
            summary=summary,
            detail=detail,
            took=duration(row.seconds),
            time=time_at(row.second),
            badges=[*row.badges, ("name", "diff base", "")] if is_base else row.badges,
            pinned=[values[row.id] for values in pinned if row.id in values],
            fold=row.fold,
            open=row.is_open,
            within=row.within,
            hit=int(row.id in hits),
        )


def _request(session: Session) -> ReadStory:
    browsing = session.browsing
    # A pin's chart has a point for each row, so it needs them all.
    window = 0 if browsing.pins else _WINDOW
    return ReadStory(session.place.thread, dict(browsing.folds), browsing.shows_all, window)


def _story(session: Session) -> list[StoryRow]:
    request = _request(session)
    return session.memo(
        "story", (session.revision, request), lambda: [*map(StoryRow._make, session.ask(request))]
    )


def _reveal(session: Session) -> None:
    """Open the folds around a new selection or new hits. That is done once, so they can be closed again."""
    browsing = session.browsing
    occasion = session.revision, session.selection.moves, session.inspecting.query, bool(browsing.pins)
    if occasion == browsing.revealed:
        return
    browsing.revealed, rows = occasion, _story(session)
    wanted = {session.selected, *finding.hit_ids(session)} - {row.id for row in rows if row.kind}
    # A run that is followed would otherwise open each fold that it adds to.
    if session.running.following or not session.inspecting.query:
        wanted -= {row.id for row in rows if row.look in ("quiet", "loop", "earlier")}
    if wanted:
        browsing.folds |= dict.fromkeys(session.ask(FoldsAround(_request(session), tuple(wanted))), True)


def _rows(session: Session) -> str:
    thread, browsing = session.place.thread, session.browsing
    try:
        pinned = [session.ask(WatchExpression(thread, pin)) for pin in browsing.pins]
    except ForkpointError:
        # The pins were set on another thread, or before the graph changed.
        browsing.pins, pinned = [], []
    hits, baseline = finding.hit_ids(session), session.inspecting.baseline
    found = cells(_story(session), hits=hits, baseline=baseline, pinned=pinned)
    return json.dumps([*found], separators=(",", ":"))


def draw(session: Session) -> None:
    if not session.thread_facts.has_steps:
        components.pane("no-timeline", tag(".head", empty("A thread's steps appear here.")))
        return
    browsing, inspecting = session.browsing, session.inspecting
    with st.spinner("Reading the thread"):
        _reveal(session)
        key = session.revision, [*browsing.pins], _request(session), inspecting.query, inspecting.baseline
        rows = session.memo("rows", key, lambda: _rows(session))
    components.timeline(
        {
            "columns": Cells._fields,
            "rows": rows,
            "pins": browsing.pins,
            "selected": session.selected,
            "moves": session.selection.moves,
        }
    )
