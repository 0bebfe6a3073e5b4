"""Opening and closing parts of a value, and editing an argument of a call."""

import json

from forkpoint.service.records import Place
from forkpoint.service.requests.inspector import LocateArgument
from forkpoint_ui.page.events.navigating import form, jump
from forkpoint_ui.page.events.registry import handles, handles_in_inspector
from forkpoint_ui.page.session import Session


@handles_in_inspector
def _flip(session: Session, part: str) -> None:
    session.inspecting.flip(part)


@handles_in_inspector
def _more(session: Session, part: str) -> None:
    session.inspecting.show_more(part)


@handles
def _edit_argument(session: Session, which: str) -> None:
    """A call that is about to run may belong to a subgraph, whose own snapshot is then the one to edit."""
    snapshot_id, call_id, name = json.loads(which)
    path = session.ask(LocateArgument(Place(session.place.thread, snapshot_id), call_id, name))
    if snapshot_id != session.selected:
        jump(session, snapshot_id)
    form(session, f"edit {path}")
