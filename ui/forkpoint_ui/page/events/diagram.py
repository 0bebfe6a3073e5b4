"""Clicks on the diagram's nodes and boxes."""

from forkpoint.service.requests.diagram import Shape
from forkpoint.service.requests.standing import ReadStanding
from forkpoint_ui.page.events.navigating import show
from forkpoint_ui.page.events.registry import handles, handles_in_inspector
from forkpoint_ui.page.panes import diagram
from forkpoint_ui.page.session import Form, Session


def _meant(session: Session, key_or_name: str) -> Shape | None:
    """Subagents share their nodes' names. The one that the selection lies in is meant."""
    shapes = diagram.drawing(session).shapes
    found = [s for s in shapes if s.key == key_or_name] or [s for s in shapes if s.node == key_or_name]
    if len(found) > 1 and session.thread_id is not None:
        trail = session.ask(ReadStanding(session.place)).position.trail
        found.sort(key=lambda shape: shape.key not in (*trail.failed, *trail.asking, *trail.ran, *trail.due))
    return next(iter(found), None)


@handles_in_inspector
def _node(session: Session, key_or_name: str) -> None:
    shape = _meant(session, key_or_name)
    key = shape.key if shape else key_or_name
    if shape and shape.box == "closed":
        session.browsing.boxes[key], session.drawing.is_drawn = True, False
    if session.thread_id is None:
        session.form = Form("node", "", key)
    else:
        show(session, "node", shape.title.rpartition(" › ")[2] if shape else key, key)


@handles
def _open_box(session: Session, key: str) -> None:
    session.browsing.boxes[key] = True


@handles
def _close_box(session: Session, key: str) -> None:
    session.browsing.boxes[key] = False
