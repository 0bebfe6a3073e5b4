"""The list of lessons, and the page's keys."""

from forkpoint.service.requests.lessons import LessonsTicked
from forkpoint_ui.page.forms import fields
from forkpoint_ui.page.markup import button, tag
from forkpoint_ui.page.session import Form, Session

KEYS = {
    "↑ ↓": "the step above or below; also K and J, Page Up, Page Down, Home and End",
    "← →": "the parent or the child",
    "V": "the code of the node that made this step",
    "X": "open or close the selected row: a subagent, folded steps, repeats or a branch",
    "A": "show all steps, or fold the quiet ones again",
    "1 to 9": "the inspector's tabs",
    "F": "the passing tab: a search, a blame, a node, a comparison or a check's result",
    "U": "on the Prompt tab, open the request in the playground",
    "[ ]": "the thread above or below",
    ".": "the overview of the threads that match the search",
    ";": "the filters that would narrow the list of threads",
    "C": "continue, replay, retry or answer",
    "S": "run one step",
    "E": "edit: set values exactly, whatever their reducers",
    "R": "resume as node: give a node's output yourself",
    "G": "go to a node",
    "N I": "a new thread; new input from this snapshot",
    "O": "breakpoints and context",
    "/": "search this thread for text or a condition",
    "B": "compare branches",
    "H": "bisect: find the step that decided a bad outcome",
    ",": "check many threads: try today's code on them, or go back to the results",
    "< >": "the result before or after this one, in a check",
    "M T": "a note; save as test",
    "P": "play the branch back, or stop",
    "+ - 0 Z": "the diagram: zoom in, zoom out, fit, and fill the window",
    "Q W Y": "hide or show the threads, the timeline and the diagram; drag a border to resize",
    "L D": "lessons; do the lesson's step for me",
    "?": "this list",
    "Esc": "leave a field, then close the form or the passing tab, or stop playing",
}


def keys(session: Session, form: Form) -> None:
    rows = [tag("tr", tag("td", tag("kbd", key)), tag("td", text)) for key, text in KEYS.items()]
    legend = (
        "In the diagram, green has just run, blue runs next, red failed and amber waits. A number counts "
        "visits so far, a red dot is a breakpoint and ‖ a pause compiled into the graph. Drag to pan, and "
        "click a node for its code, its steps and its breakpoints. In the timeline, a diamond is a change "
        "of yours, and shift-click sets the base of the diff. The browser's Back and Forward move between "
        "the threads and snapshots that you have looked at."
    )
    fields.say("keys", tag("p", legend), tag("table", rows), tag("p"))


def lessons(session: Session, form: Form) -> None:
    offered, rows = session.project.lessons, []
    ticked = session.ask(LessonsTicked(tuple(offered.values())))
    for (key, lesson), done in zip(offered.items(), ticked, strict=True):
        badge = (
            tag("span.badge.done", "done")
            if done == len(lesson.steps)
            else tag("span.badge", f"{done} of {len(lesson.steps)}")
        )
        rows.append(
            button(
                [tag("span.line", tag("b.grow", lesson.title), badge), tag("small.cut", lesson.intro)],
                "lesson",
                key,
                look="item",
            )
        )
    fields.say("lessons", tag("p", "Each lesson runs in the real debugger, on threads of your own."), rows)
