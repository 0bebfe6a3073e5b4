"""Keeps the page up with runs, with the app that writes the source, and with the user's code."""

from dataclasses import dataclass

import streamlit as st
from markupsafe import Markup

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.breakpoints import BreakpointList, ListBreakpoints
from forkpoint.service.requests.runs import Follow, RunsOf, RunState
from forkpoint.service.requests.status import EngineStatus, Refresh
from forkpoint.service.requests.threads import Pulse
from forkpoint_ui.page import components, waiting
from forkpoint_ui.page.markup import tag
from forkpoint_ui.page.session import Session

IDLE_SECONDS, RUNNING_SECONDS = 0.5, 0.15
_LAST_CHARACTERS = 600


@dataclass(frozen=True)
class Sighting:
    """Whatever the page shows that can change without a click."""

    graphs: tuple[str, ...]
    status: EngineStatus | None = None
    pulse: Pulse | None = None
    breakpoints: BreakpointList | None = None
    fault: str = ""


def look(session: Session) -> Sighting:
    project = session.project
    try:
        project.refresh(session.graph)
        status = session.ask(Refresh())
        pulse = session.ask(session.pulse_request)
        return Sighting((*project.graphs,), status, pulse, session.ask(ListBreakpoints()))
    except ForkpointError as error:
        return Sighting((*project.graphs,), fault=str(error))


def _has_ended(session: Session, run: RunState) -> bool:
    try:
        return session.ask(Follow(run.handle)).is_done
    except ForkpointError:
        return True


def poll(session: Session, seen: Sighting) -> None:
    is_busy = session.running.following or (seen.status and seen.status.is_busy)

    @st.fragment(run_every=RUNNING_SECONDS * 2 if is_busy else IDLE_SECONDS)
    def watch() -> None:
        run = session.running.following
        if not session.drawing.is_drawn:
            return
        if run and _has_ended(session, run):
            st.rerun()
        if waiting.through_reload(session.project, session.graph, lambda: look(session)) != seen:
            st.rerun()
        session.project.prepare_reload(session.graph)

    watch()


def progress_of(run: RunState) -> Markup:
    said = tag("span.dim", f"Running step {run.steps + 1:,}")
    return tag(".stream", tag("", said, tag("pre", run.tokens[-_LAST_CHARACTERS:])))


def stream(session: Session) -> None:
    thread, is_running = session.thread_id, session.pulse.is_running

    @st.fragment(run_every=RUNNING_SECONDS if is_running else None)
    def tokens() -> None:
        try:
            runs = session.ask(RunsOf(thread)) if is_running else []
        except ForkpointError:
            # The poll meets the same fault, and has the page say so.
            runs = []
        components.pane("stream", progress_of(runs[0]) if runs else tag("span"))

    tokens()
