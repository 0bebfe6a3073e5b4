"""Choosing one of a step's model calls, and rebuilding them."""

from forkpoint.service.records import Place
from forkpoint.service.requests.prompts import RebuildPrompts
from forkpoint.service.requests.threads import PermitTool
from forkpoint_ui.page.events.registry import handles_in_inspector
from forkpoint_ui.page.session import Session


@handles_in_inspector
def _model_call(session: Session, number: str) -> None:
    session.inspecting.model_call = session.selected, int(number)


@handles_in_inspector
def _rebuild(session: Session, snapshot_id: str) -> None:
    session.ask(RebuildPrompts(Place(session.place.thread, snapshot_id)))


@handles_in_inspector
def _allow_for_rebuild(session: Session, which: str) -> None:
    snapshot_id, _, tool = which.partition(" ")
    session.ask(PermitTool(tool))
    _rebuild(session, snapshot_id)


@handles_in_inspector
def _make_calls(session: Session, snapshot_id: str) -> None:
    session.ask(RebuildPrompts(Place(session.place.thread, snapshot_id), make_calls=True))
