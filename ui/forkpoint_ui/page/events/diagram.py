"""Clicks on the diagram's nodes."""

from forkpoint.service.requests.diagram import (
    DrawDiagram,
)
from forkpoint_ui.page.events.navigating import show
from forkpoint_ui.page.events.registry import handles_in_inspector
from forkpoint_ui.page.session import Session


@handles_in_inspector
def _node(session: Session, name: str) -> None:
    show(session, "node", name)


@handles_in_inspector
def _diagram(session: Session, element_id: str) -> None:
    ids = session.recall(DrawDiagram(session.thread_id)).ids
    _node(session, next((name for name, each in ids.items() if each == element_id), ""))
