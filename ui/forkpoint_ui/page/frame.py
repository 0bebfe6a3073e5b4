"""The page: threads at the side, the timeline on the left, and the diagram over the inspector or a form."""

import contextlib
import sys
import traceback
from collections.abc import Iterator

import streamlit as st

from forkpoint.errors import ForkpointError, GoneError
from forkpoint.service.records import Place
from forkpoint.service.requests.runs import Follow, RunState
from forkpoint.service.requests.threads import FindSnapshot, NewestThread
from forkpoint_ui.page import components, mirrors
from forkpoint_ui.page.events import dispatch, finding, returning, running
from forkpoint_ui.page.forms import catalog
from forkpoint_ui.page.markup import join, note
from forkpoint_ui.page.panes import diagram, grips, inspector, lesson, live, stepping, threads, timeline
from forkpoint_ui.page.session import Form, Session
from forkpoint_ui.project import Project


def _session(project: Project) -> Session:
    session: Session | None = st.session_state.get("session")
    if session and session.project is project:
        return session
    asked = st.query_params.to_dict()
    session = st.session_state["session"] = Session(project, project.first)
    if "graph" not in asked:
        asked.setdefault("lesson", project.first_lesson)
    try:
        returning.go_to(session, asked, follows_run=True)
    except ForkpointError as error:
        session.tell(str(error), "error")
    return session


def _catch_up(session: Session, run: RunState) -> None:
    session.running.following = None
    with contextlib.suppress(GoneError):
        run = session.ask(Follow(run.handle))
        if run.head != session.selected:
            session.select(run.head)
        if not run.is_done:
            session.running.following = run
        if run.failure:
            session.tell(run.failure, "error")


def _settle(session: Session) -> None:
    """Make the selection name something that exists, following a run if one is under way."""
    if run := session.running.following:
        _catch_up(session, run)
    if session.thread_id is not None and not session.thread_facts.has_steps and not session.running.following:
        session.open_thread(None)
    if session.thread_id is None and not (session.form or session.lesson):
        session.open_thread(session.ask(NewestThread()))
    if session.thread_id is None and session.form is None and session.can_start:
        session.form = Form("new", "")
    if session.thread_facts.has_steps:
        try:
            session.selection.snapshot = session.ask(FindSnapshot(session.place))
        except ForkpointError:
            session.select(session.ask(FindSnapshot(Place(session.place.thread))))


@contextlib.contextmanager
def _guarded(key: str) -> Iterator[None]:
    """A failing source spoils one part of the page, and says why."""
    try:
        yield
    except ForkpointError as error:
        components.pane(f"{key}-error", join(note(str(error), "error")))
    except Exception as error:
        # Streamlit would put it below the screen, and leave out the other parts.
        print(f"Uncaught in the page:\n{traceback.format_exc()}", file=sys.stderr)
        text = f"Forkpoint failed here with a {type(error).__name__}. The terminal has the details."
        components.pane(f"{key}-error", join(note(text, "error")))


def _search_box(session: Session) -> None:
    query = session.inspecting.query
    text = query[1] if query else ""
    st.container(key="query").text_input(
        "Search this thread",
        text,
        placeholder="Search text, or a condition like len(messages) > 3   ( / )",
        label_visibility="collapsed",
        **mirrors.of(session, "search", text, lambda typed: finding.search_for(session, typed)),
    )


def _right(session: Session) -> None:
    stepping.draw_hold(session)
    diagram.draw(session)
    grips.draw("diagram")
    if session.form:
        catalog.draw(session, session.form)
        return
    inspector.draw(session)
    live.stream(session)
    if session.thread_id is not None and session.can_run and session.graph_facts.takes_messages:
        if session.running.unsent:
            st.session_state["chat"], session.running.unsent = session.running.unsent, ""
        st.chat_input(
            "Send a message from this snapshot", key="chat", on_submit=running.send_message, args=(session,)
        )


def draw(project: Project) -> None:
    session = _session(project)
    session.drawing.is_drawn = False
    session.drawing.count += 1
    components.window()
    components.inputs(lambda: dispatch.take(session))
    # Read before anything is drawn, so that what changes meanwhile is noticed by the next poll.
    seen = live.look(session)
    shown = session.graph, session.thread_id
    # The panes meet the same fault, and each says so in its place.
    with contextlib.suppress(ForkpointError):
        _settle(session)
    if shown != (session.graph, session.thread_id):
        seen = live.look(session)
    screen = st.container(key="screen")
    side = screen.container(key="side")
    with screen:
        grips.draw("threads")
    with screen.container(key="left"), _guarded("left"):
        timeline.head(session)
        lesson.draw(session)
        if session.thread_id is not None:
            _search_box(session)
        timeline.draw(session)
    with screen:
        grips.draw("timeline")
    with screen.container(key="right"), _guarded("right"):
        _right(session)
    with side, _guarded("side"):
        threads.draw(session)
    live.poll(session, seen)
    session.drawing.is_drawn = True
