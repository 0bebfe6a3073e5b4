"""What the inspector shows for each snapshot, drawn beforehand."""

import json
from dataclasses import asdict
from typing import Any

from markupsafe import Markup

from forkpoint.service.requests.diagram import DiagramDrawing, Trail
from forkpoint.service.requests.offline import NO_LINK, Piece, WholeSnapshot
from forkpoint_ui.page.markup import Child, empty, join, note, tag
from forkpoint_ui.page.panes import bar, changes, details, highlights, messages, views
from forkpoint_ui.page.panes.controls import Controls
from forkpoint_ui.page.tab_state import Breakpoints

TABS = ("changes", "messages", "state", "calls")
_READING = Controls(can_run=False)


def piece(shared: Piece) -> tuple[Markup, int]:
    """Its HTML, and the link of the rows that go into its empty tree."""
    if shared.row:
        return join(views.tree_row(shared.row)), shared.inside
    return join(messages.entry(each, _READING) for each in shared.entries), NO_LINK


def _pieces(link: int, look: str = "") -> Markup:
    """`viewer.js` fills it."""
    return tag(look, data_link=link)


def _head(snapshot: WholeSnapshot, marks: highlights.Marks) -> Markup:
    standing = snapshot.standing
    return join(
        tag("span.unseen", data_marks=json.dumps(asdict(marks))),
        tag(".bar.line.wrap", bar.heading(standing) if standing else None),
        tag(".banners", bar.banners(standing, _READING) if standing else note(snapshot.error, "error")),
    )


def _tabs(snapshot: WholeSnapshot) -> list[Markup]:
    if snapshot.changes is None or snapshot.calls is None:
        return [note(snapshot.error, "error")] * len(TABS)
    chats: Child = [
        [tag("h3", key) if snapshot.chats[1:] else None, _pieces(link)] for key, link in snapshot.chats
    ]
    no_calls = empty("No model or tool call is known for this step.")
    return [
        changes.changes(snapshot.changes, can_run=False),
        join(chats) or empty("This snapshot holds no messages."),
        empty("The state is empty.") if snapshot.state == NO_LINK else _pieces(snapshot.state, ".tree"),
        details.calls(snapshot.calls) if snapshot.calls.calls else no_calls,
    ]


def drawn(snapshot: WholeSnapshot, drawing: DiagramDrawing) -> dict[str, Any]:
    standing = snapshot.standing
    marks = highlights.marks(drawing, Breakpoints(), standing.position.trail if standing else Trail())
    tabs = dict(zip(TABS, _tabs(snapshot), strict=True))
    return {"head": _head(snapshot, marks), "ran": marks.looks["ran"], **tabs}
