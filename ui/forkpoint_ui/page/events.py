"""What each click and key does to the session. Buttons name these functions in `markup.button`."""

from collections.abc import Callable
from dataclasses import replace

import streamlit as st

from forkpoint.errors import ForkpointError, MissingSettingsError
from forkpoint.service.requests.lessons import DoLessonStep, Lesson, LessonPlace, ResetLesson
from forkpoint.service.requests.runs import Follow, Launch, RunState, Stop
from forkpoint.service.requests.threads import (
    AcceptEmptyStore,
    AdoptThread,
    FindThread,
    IsPaused,
    PermitTool,
    RestoreBranch,
    WhatLacks,
)
from forkpoint.service.requests.timeline import (
    DrawGraph,
    FirstMention,
    ParseCondition,
    WatchSteps,
    WhereBecameTrue,
)
from forkpoint_ui.page import components
from forkpoint_ui.page.panes import threads
from forkpoint_ui.page.session import Form, Session

Handler = Callable[[Session, str], None]
MOST_PINS = 4
_LESSON_RUN_SECONDS = 5

_HANDLERS: dict[str, Handler] = {}
_ONLY_INSPECTOR = {
    "select",
    "tab",
    "flip",
    "more",
    "blame",
    "node",
    "diagram",
    "compare",
    "dismiss",
    "redraw",
}


def _handles(handler: Handler) -> Handler:
    _HANDLERS[handler.__name__.strip("_")] = handler
    return handler


def _toggle(items: set[str], item: str) -> None:
    items ^= {item}


def _refused(session: Session, error: ForkpointError) -> None:
    """Where values are lacking, ask for them."""
    if not isinstance(error, MissingSettingsError):
        session.tell(str(error), "error")
    elif session.selected and (lack := session.ask(WhatLacks(session.place))) and lack.has_values:
        _form(session, "context")
    else:
        session.tell(f"Nothing ran: the run would lack {error.lacking}.", "error")


def take(session: Session) -> None:
    """Handle the events that have come in, and redraw no more than they need."""
    fresh = [event for event in components.events() if event["n"] > session.drawing.handled]
    had_form = session.form is not None
    for event in fresh:
        session.drawing.handled = event["n"]
        session.notice = session.notice if event["act"] == "redraw" else None
        session.drawing.is_drawn = session.drawing.is_drawn and event["act"] in _ONLY_INSPECTOR
        try:
            _HANDLERS[event["act"]](session, str(event.get("arg", "")))
        except ForkpointError as error:
            _refused(session, error)
    st.rerun(
        "inspector" if session.drawing.is_drawn and session.thread_id is not None and not had_form else "app"
    )


@_handles
def _redraw(session: Session, _: str) -> None:
    """The browser has not seen the result of its last event. Being handled is enough to send it again."""


@_handles
def _select(session: Session, snapshot_id: str) -> None:
    # A form keeps what was typed into it, for when it is opened on that snapshot again.
    session.selection.snapshot, session.running.following, session.form = snapshot_id, None, None


@_handles
def _jump(session: Session, snapshot_id: str) -> None:
    session.open_thread(session.thread_id, snapshot_id)


@_handles
def _thread(session: Session, thread_id: str) -> None:
    session.open_thread(session.ask(FindThread(thread_id)))
    search = st.session_state.get(threads.SEARCH, "").strip()
    if search and (first := session.ask(FirstMention(thread_id, search))):
        search_for(session, search, "text")
        session.select(first)


@_handles
def _open_under(session: Session, graph: str) -> None:
    place = session.place
    session.open_graph(session.project.named(graph))
    session.open_thread(session.ask(FindThread(place.thread)), place.snapshot)


@_handles
def _adopt(session: Session, _: str) -> None:
    session.ask(AdoptThread(session.place.thread))


@_handles
def _empty_store(session: Session, _: str) -> None:
    session.ask(AcceptEmptyStore())


@_handles
def _page(session: Session, number: str) -> None:
    session.browsing.page = max(int(number), 0)


@_handles
def _tab(session: Session, name: str) -> None:
    session.inspecting.tab = name


def _show(session: Session, *view: str) -> None:
    session.inspecting.view, session.inspecting.tab, session.form = view, "view", None


@_handles
def _close(session: Session, _: str) -> None:
    if session.form:
        session.form = None
    else:
        session.inspecting.close_view()
        st.session_state["query"] = ""


@_handles
def _dismiss(session: Session, _: str) -> None:
    session.notice = None


@_handles
def _flip(session: Session, part: str) -> None:
    session.inspecting.flip(part)


@_handles
def _more(session: Session, part: str) -> None:
    session.inspecting.show_more(part)


@_handles
def _expand(session: Session, step_id: str) -> None:
    _toggle(session.browsing.expanded, step_id)
    session.select(step_id)


@_handles
def _baseline(session: Session, snapshot_id: str) -> None:
    session.inspecting.baseline, session.inspecting.tab = snapshot_id, "changes"


@_handles
def _blame(session: Session, path: str) -> None:
    _show(session, "blame", path, session.place.snapshot)


@_handles
def _node(session: Session, name: str) -> None:
    _show(session, "node", name)


@_handles
def _diagram(session: Session, element_id: str) -> None:
    ids = session.recall(DrawGraph(session.thread_id)).ids
    _node(session, next((name for name, each in ids.items() if each == element_id), ""))


@_handles
def _compare(session: Session, other: str) -> None:
    """`other` is a snapshot's id, a space and its thread's id; or nothing, to choose one."""
    _show(
        session,
        "compare",
        session.inspecting.view[1] if other and session.inspecting.view else session.place.snapshot,
        other,
    )


@_handles
def _form(session: Session, name: str) -> None:
    name, _, argument = name.partition(" ")
    is_general = name in ("new", "services", "lessons", "keys", "import") or session.thread_id is None
    session.running.following = session.running.following if is_general else None
    session.form = Form(name, "" if is_general else session.place.snapshot, argument)


def search_for(session: Session, text: str, kind: str = "") -> None:
    if not text.strip():
        return _close(session, "")
    if not kind:
        kind = (
            "condition"
            if any(sign in text for sign in ("<", ">", "==", "!=", " in ")) and _parses(session, text)
            else "text"
        )
    session.inspecting.query = kind, text.strip()
    return _show(session, "search")


def _parses(session: Session, text: str) -> bool:
    try:
        session.ask(ParseCondition(text))
    except ForkpointError:
        return False
    # "weather in Paris" is an expression too, but not one that anybody means.
    return any(sign in text for sign in "<>=\"'")


@_handles
def _search_as(session: Session, kind: str) -> None:
    search_for(session, session.inspecting.query[1], kind)


@_handles
def _became_true(session: Session, expression: str) -> None:
    if (step := session.ask(WhereBecameTrue(session.place, expression))) is None:
        raise ForkpointError(f"`{expression}` is never true on this branch up to the selected step.")
    _jump(session, step)


@_handles
def _pin(session: Session, expression: str) -> None:
    if expression in session.browsing.pins:
        session.browsing.pins.remove(expression)
    else:
        session.ask(WatchSteps(session.place.thread, expression))
        session.browsing.pins = [*session.browsing.pins, expression][-MOST_PINS:]


@_handles
def _breakpoint(session: Session, where: str) -> None:
    kind, _, subject = where.partition(" ")
    points = session.breakpoints
    if kind == "when":
        points.when = "" if points.when == subject else session.ask(ParseCondition(subject))
    else:
        _toggle({"before": points.before, "after": points.after, "recorded": points.recorded}[kind], subject)


def _launch(session: Session, *, replay_all: bool = False, single_step: bool = False, real: str = "") -> None:
    # The page has said that it pauses here, so the click on Continue is the approval.
    setup = session.setup(approve=session.ask(IsPaused(session.place)), single_step=single_step)
    setup = replace(setup, replay_all=replay_all, real_calls=(real,) if real else ())
    session.follow(session.ask(Launch(session.place, setup)))


@_handles
def _run(session: Session, snapshot_id: str) -> None:
    # The second half of a double click arrives after the selection has moved on, and must do nothing.
    if snapshot_id == session.selected:
        _launch(session)


@_handles
def _step(session: Session, snapshot_id: str) -> None:
    if snapshot_id == session.selected:
        _launch(session, single_step=True)


@_handles
def _replay_all(session: Session, snapshot_id: str) -> None:
    if snapshot_id == session.selected:
        _launch(session, replay_all=True)


@_handles
def _run_for_real(session: Session, which: str) -> None:
    snapshot_id, _, call_id = which.partition(" ")
    if snapshot_id == session.selected:
        _launch(session, real=call_id)


@_handles
def _allow(session: Session, which: str) -> None:
    snapshot_id, _, tool = which.partition(" ")
    session.ask(PermitTool(tool))
    _run(session, snapshot_id)


@_handles
def _disallow(session: Session, tool: str) -> None:
    session.ask(PermitTool(tool, is_allowed=False))


@_handles
def _give_result(session: Session, where: str) -> None:
    snapshot_id, _, node = where.partition(" ")
    _jump(session, snapshot_id)
    _form(session, f"resume {node.rpartition(':')[2]}")


@_handles
def _stop(session: Session, _: str) -> None:
    session.ask(Stop(session.place.thread))


@_handles
def _undo(session: Session, _: str) -> None:
    _jump(session, session.ask(RestoreBranch(session.place.thread)))


@_handles
def _decline(session: Session, _: str) -> None:
    session.tell("Declined: nothing ran and nothing was saved. The thread stays paused.")


def send_message(session: Session) -> None:
    text = st.session_state["chat"]
    try:
        session.follow(session.ask(Launch(session.place, session.setup(), text)))
    except ForkpointError as error:
        _refused(session, error)
        session.running.unsent = text


def open_lesson(session: Session, lesson_id: str) -> None:
    lesson = session.project.lessons[lesson_id]
    session.open_graph(session.project.graph_of(lesson))
    session.lesson = lesson_id
    _where(session, "")


_HANDLERS["lesson"] = open_lesson


def _lesson(session: Session) -> Lesson:
    return session.project.lessons[session.lesson]


@_handles
def _where(session: Session, _: str) -> None:
    if place := session.ask(LessonPlace(_lesson(session))):
        session.open_thread(place.thread, place.snapshot)
    else:
        session.open_thread(None)
        session.form = Form("new", "")


@_handles
def _do_it(session: Session, number: str) -> None:
    lesson = _lesson(session)
    if run := session.running.following:
        session.ask(Follow(run.handle, _LESSON_RUN_SECONDS))
    made = session.ask(DoLessonStep(lesson, int(number), offline=session.project.are_demos))
    if made is None:
        return
    if isinstance(made, RunState):
        session.follow(made)
    else:
        session.open_thread(made.thread, made.snapshot)
    session.inspecting.tab = lesson.steps[int(number)].tab or session.inspecting.tab


@_handles
def _reset_lesson(session: Session, _: str) -> None:
    session.ask(ResetLesson(_lesson(session)))
    _where(session, "")


@_handles
def _leave_lesson(session: Session, _: str) -> None:
    session.lesson = ""
