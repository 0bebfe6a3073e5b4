"""Every form by name, and the frame that they share."""

from collections.abc import Callable

from forkpoint.service.requests.keeping import StepAt
from forkpoint_ui.page import components
from forkpoint_ui.page.address import address
from forkpoint_ui.page.forms import (
    answer,
    apply,
    bisect,
    breakpoints,
    checking,
    edit,
    guides,
    keeping,
    measuring,
    message,
    options,
    overview,
    playground,
    resume,
    sharing,
    sheet,
    start,
    suite,
)
from forkpoint_ui.page.markup import button, tag
from forkpoint_ui.page.panes import bar, highlights, node
from forkpoint_ui.page.panes.steps import heading_of
from forkpoint_ui.page.session import Form, Session

_FORMS: dict[str, tuple[str, Callable[[Session, Form], None]]] = {
    "new": ("New thread", start.new_thread),
    "input": ("Send new input", start.new_input),
    "message": ("Send a message", message.draw),
    "edit": ("Edit", edit.whole),
    "set": ("Edit one value", edit.one_value),
    "resume": ("Resume as node", resume.as_node),
    "goto": ("Go to a node", resume.go_to),
    "answer": ("Answer", answer.draw),
    "options": ("Breakpoints and context", breakpoints.draw),
    "context": ("Context", options.context),
    "overview": ("Overview", overview.draw),
    "repeat": ("Repeat", measuring.repeat),
    "playground": ("Playground", playground.draw),
    "bisect": ("Bisect", bisect.draw),
    "check": ("Check many threads", checking.draw),
    "suite": ("Save as a suite", suite.draw),
    "totals": ("Tokens and cost", measuring.totals),
    "note": ("Note and branch name", keeping.note),
    "delete": ("Delete", keeping.delete),
    "test": ("Save as test", sharing.test),
    "export": ("Export", sharing.export),
    "import": ("Import a thread", sharing.import_thread),
    "apply": ("Apply to source", apply.draw),
    "services": ("Model and search", options.services),
    "lessons": ("Lessons", guides.lessons),
    "node": ("Node", node.as_form),
    "keys": ("Keys and help", guides.keys),
}
_OF_THE_THREAD = ("totals", "export", "options", "context", "bisect")


def draw(session: Session, form: Form) -> None:
    title, body = _FORMS[form.name]
    where = ""
    if form.snapshot_id and form.name not in _OF_THE_THREAD and form.argument != "thread":
        step = session.ask(StepAt(session.place))
        where = f"at {heading_of(step)}: {step.summary}"
    close = button("×", "close", look="quiet", key="Escape", title="Close. What you typed is kept")
    head = tag(
        ".bar.line", tag("h2", title), tag("span.dim.grow", where), close, data_form=form.name, tabindex=-1
    )
    components.pane(
        "form-head",
        tag("", highlights.style(session), head, tag(".banners", bar.general(session))),
        url=address(session),
        handled=session.drawing.handled,
    )
    with sheet.drawn(session, form):
        body(session, session.drafting(form))
