"""Keeps the page up with runs, with the app that writes the source, and with the user's code."""

import streamlit as st

from forkpoint import ForkpointError
from forkpoint.service.requests.runs import Follow
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import tag
from forkpoint_ui.page.panes import threads
from forkpoint_ui.page.session import Session

IDLE_SECONDS, RUNNING_SECONDS = 0.5, 0.15


def look(session: Session) -> object:
    """Whatever the page shows that can change without a click."""
    try:
        debugger = session.debugger
        debugger.reload()
        return debugger.revision(threads.PAGE + 1), session.thread and session.thread.revision
    except ForkpointError as error:
        return str(error)


def _is_busy(session: Session) -> bool:
    is_repeating = session.repeats is not None and not session.repeats.is_done
    return bool(session.running.following or is_repeating or (session.thread and session.thread.runs()))


def poll(session: Session) -> None:
    was_busy = _is_busy(session)

    @st.fragment(run_every=RUNNING_SECONDS * 2 if was_busy else IDLE_SECONDS)
    def watch() -> None:
        run = session.running.following
        has_ended = run is not None and session.ask(Follow(run.handle)).is_done
        if session.drawing.is_drawn and (
            has_ended or was_busy != _is_busy(session) or look(session) != session.drawing.seen
        ):
            st.rerun()

    watch()


def stream(session: Session) -> None:
    runs = session.thread.runs() if session.thread else []

    @st.fragment(run_every=RUNNING_SECONDS if runs else None)
    def tokens() -> None:
        lines = [
            tag("", tag("span.dim", f"Running step {run.steps + 1:,}"), tag("pre", run.tokens[-600:]))
            for run in runs[:1]
        ]
        components.pane("stream", tag(".stream", lines) if lines else tag("span"))

    tokens()
