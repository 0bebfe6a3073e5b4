"""The open lesson, above the timeline of the learner's own thread."""

from markupsafe import Markup

from forkpoint_ui.lessons.progress import Course
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import Child, button, note, prose, tag
from forkpoint_ui.page.session import Session


def _card(session: Session) -> Markup:
    lessons = session.project.lessons
    course = Course(session.debugger, lessons[session.lesson], session.project.are_demos)
    course.catch_up()
    steps, done = course.lesson.steps, course.done
    head = [
        tag("b.grow", course.lesson.title),
        tag("progress", value=done, max=len(steps)),
        tag("span.dim.count", f"{done} of {len(steps)} done"),
        button("×", "leave_lesson", look="quiet", title="Leave the lesson"),
    ]
    before = tag("p", note(f"✓ {steps[done - 1].result}", "good") if done else prose(course.lesson.intro))
    reset = button("Reset", "reset_lesson", look="quiet", title="Start again. Your threads are kept")
    if course.is_complete:
        later = [*lessons][[*lessons].index(session.lesson) + 1 :]
        onward = [
            button(f"Next: {lessons[key].title}", "lesson", key, look="primary.cut", key="d")
            for key in later[:1]
        ]
        body: Child = [tag("p", tag("b", "Lesson complete.")), tag(".line", onward, tag("span.grow"), reset)]
    else:
        buttons = [
            button("Do it for me", "do_it", str(done), look="primary", key="d"),
            button("Show me where", "where"),
        ]
        body = [
            tag("p", tag("b", prose(steps[done].say))),
            tag("p.dim", prose(steps[done].why)),
            tag(".line", buttons, tag("span.grow"), reset),
        ]
    return tag(".lesson", tag(".line", head), before, body)


def draw(session: Session) -> None:
    components.pane("lesson", _card(session) if session.lesson else tag("span"))
