"""Opening a lesson and following it."""

from forkpoint.service.requests.lessons import DoLessonStep, Lesson, LessonPlace, ResetLesson
from forkpoint.service.requests.playground import FollowVariants
from forkpoint.service.requests.runs import Follow, RunState
from forkpoint_ui.page.events.registry import HANDLERS, handles
from forkpoint_ui.page.forms.playground import desk_of
from forkpoint_ui.page.session import Form, Session

_LESSON_RUN_SECONDS = 5


def open_lesson(session: Session, lesson_id: str) -> None:
    lesson = session.project.lessons[lesson_id]
    session.open_graph(session.project.graph_of(lesson))
    session.lesson = lesson_id
    _where(session, "")


def _lesson(session: Session) -> Lesson:
    return session.project.lessons[session.lesson]


@handles
def _where(session: Session, _: str) -> None:
    if place := session.ask(LessonPlace(_lesson(session))):
        session.open_thread(place.thread, place.snapshot)
    else:
        session.open_thread(None)
        session.form = Form("new", "")


@handles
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
    step = lesson.steps[int(number)]
    session.inspecting.tab = step.tab or session.inspecting.tab
    if step.do.kind == "bisect":
        session.form = Form("bisect", session.selected)
    elif step.do.kind == "sample":
        _show_newest_variant(session)


def _show_newest_variant(session: Session) -> None:
    session.form = Form("playground", session.selected, "0")
    desk = desk_of(session)
    if newest := session.ask(FollowVariants(desk.call)).shown:
        desk.shown = newest.id
        desk.start_from(newest.id)


@handles
def _reset_lesson(session: Session, _: str) -> None:
    session.ask(ResetLesson(_lesson(session)))
    _where(session, "")


@handles
def _leave_lesson(session: Session, _: str) -> None:
    session.lesson = ""


HANDLERS["lesson"] = open_lesson
