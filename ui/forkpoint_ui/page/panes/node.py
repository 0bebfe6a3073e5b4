"""The passing tab of one node: its breakpoints, its code and its steps."""

from markupsafe import Markup

from forkpoint.service.records import Folds
from forkpoint.service.requests.node import DescribeNode, NodeDetails
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import button, join, more, tag
from forkpoint_ui.page.panes.controls import Controls
from forkpoint_ui.page.panes.steps import link
from forkpoint_ui.page.panes.values import source
from forkpoint_ui.page.session import Form, Session

_STEPS = 40


def node(facts: NodeDetails, name: str, controls: Controls, folds: Folds, selected: str) -> Markup:
    points = controls.breakpoints
    switches = [
        button(text, "breakpoint", f"{kind} {name}", look="on" if name in chosen else "")
        for kind, text, chosen in (
            ("before", "Pause before", points.before),
            ("after", "Pause after", points.after),
            ("recorded", "Answer from the recording", points.recorded),
        )
    ]
    sources = [
        [tag("h3", f"{code.file}, line {code.line}"), source(folds, f"source {n}", code.text)]
        for n, code in enumerate(facts.sources)
    ]
    return join(
        tag(".line.wrap", switches) if name in controls.graph.nodes else None,
        sources,
        tag("h3", f"Its steps in this thread ({facts.count:,})"),
        (link(step, None, selected) for step in facts.steps),
        more("node", facts.count - len(facts.steps)),
    )


def draw(session: Session) -> Markup:
    name, folds = session.inspecting.view[1], session.folds
    facts = session.ask(DescribeNode(session.place, name, folds.window("node", _STEPS)))
    return node(facts, name, Controls.of(session), folds, session.selected)


def as_form(session: Session, form: Form) -> None:
    """Before the first thread there is no inspector to hold the tab."""
    components.pane("node", draw(session))
