"""Starting and stopping runs, and the choices about their tools."""

from dataclasses import replace

import streamlit as st

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.results import PassedOver, SendMessage, WhatIsPassedOver
from forkpoint.service.requests.runs import Launch, Stop
from forkpoint.service.requests.threads import (
    IsPaused,
    PermitTool,
)
from forkpoint_ui.page.events.navigating import form, jump, refused
from forkpoint_ui.page.events.registry import handles
from forkpoint_ui.page.session import Session


def _launch(session: Session, *, replay_all: bool = False, single_step: bool = False, real: str = "") -> None:
    # The page has said that it pauses here, so the click on Continue is the approval.
    setup = session.setup(approve=session.ask(IsPaused(session.place)), single_step=single_step)
    setup = replace(setup, replay_all=replay_all, real_calls=(real,) if real else ())
    session.follow(session.ask(Launch(session.place, setup)))


@handles
def _run(session: Session, snapshot_id: str) -> None:
    # The second half of a double click arrives after the selection has moved on, and must do nothing.
    if snapshot_id == session.selected:
        _launch(session)


@handles
def _step(session: Session, snapshot_id: str) -> None:
    if snapshot_id == session.selected:
        _launch(session, single_step=True)


@handles
def _replay_all(session: Session, snapshot_id: str) -> None:
    if snapshot_id == session.selected:
        _launch(session, replay_all=True)


@handles
def _run_for_real(session: Session, which: str) -> None:
    snapshot_id, _, call_id = which.partition(" ")
    if snapshot_id == session.selected:
        _launch(session, real=call_id)


@handles
def _allow(session: Session, which: str) -> None:
    snapshot_id, _, tool = which.partition(" ")
    session.ask(PermitTool(tool))
    _run(session, snapshot_id)


@handles
def _disallow(session: Session, tool: str) -> None:
    session.ask(PermitTool(tool, is_allowed=False))


@handles
def _give_result(session: Session, where: str) -> None:
    snapshot_id, _, node = where.partition(" ")
    jump(session, snapshot_id)
    form(session, f"resume {node.rpartition(':')[2]}")


@handles
def _stop(session: Session, _: str) -> None:
    session.ask(Stop(session.place.thread))


@handles
def _decline(session: Session, _: str) -> None:
    session.tell("Declined: nothing ran and nothing was saved. The thread stays paused.")


def send_message(session: Session) -> None:
    """The text stays in `unsent` until a run has taken it."""
    text = session.running.unsent = st.session_state["chat"] or ""
    try:
        if text.strip() and session.ask(WhatIsPassedOver(session.place)) != PassedOver():
            form(session, "message")
        else:
            session.follow(session.ask(SendMessage(session.place, text, session.setup())))
            session.running.unsent = ""
    except ForkpointError as error:
        refused(session, error)
