"""Clicks on the diagram's nodes and boxes."""

from forkpoint_ui.page.events.navigating import show
from forkpoint_ui.page.events.registry import handles
from forkpoint_ui.page.panes import diagram
from forkpoint_ui.page.session import Form, Session


@handles
def _node(session: Session, key: str) -> None:
    shape = next((shape for shape in diagram.drawing(session).shapes if shape.key == key), None)
    if shape and shape.box == "closed":
        session.browsing.boxes[key] = True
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
