"""The open lesson, above the timeline of the learner's own thread."""

from markupsafe import Markup

from forkpoint.service.requests.lessons import Lesson, TickLesson
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import Child, button, note, prose, tag
from forkpoint_ui.page.session import Session


def card(lesson: Lesson, done: int, following: Lesson | None = None) -> Markup:
    steps = lesson.steps
    head = [
        tag("b.grow", lesson.title),
        tag("progress", value=done, max=len(steps)),
        tag("span.dim.count", f"{done} of {len(steps)} done"),
        button("×", "leave_lesson", look="quiet", title="Leave the lesson"),
    ]
    before = tag("p", note(f"✓ {steps[done - 1].result}", "good") if done else prose(lesson.intro))
    reset = button("Reset", "reset_lesson", look="quiet", title="Start again. Your threads are kept")
    if done == len(steps):
        onward = (
            button(f"Next: {following.title}", "lesson", following.id, look="primary.cut", key="d")
            if following
            else None
        )
        body: Child = [tag("p", tag("b", "Lesson complete.")), tag(".line", onward, tag("span.grow"), reset)]
    else:
        buttons = [
            button("Do it for me", "do_it", str(done), look="primary", key="d"),
            button("Show me where", "where"),
        ]
        body = [
            tag("p", tag("b", prose(steps[done].say))),
            tag("p.dim", prose(steps[done].why)),
            tag(".line.wrap", buttons, tag("span.grow"), reset),
        ]
    return tag(".lesson", tag(".line", head), before, body)


def draw(session: Session) -> None:
    if not session.lesson:
        components.pane("lesson", tag("span"))
        return
    lessons = session.project.lessons
    lesson, *later = [*lessons.values()][[*lessons].index(session.lesson) :]
    is_on_prompt = session.inspecting.tab == "prompt" and session.form is None
    done = session.ask(TickLesson(lesson, session.selected if is_on_prompt else ""))
    components.pane("lesson", card(lesson, done, next(iter(later), None)))
