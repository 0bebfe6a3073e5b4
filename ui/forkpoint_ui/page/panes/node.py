"""The passing tab of one node or subagent: its breakpoints, its middleware, its steps and its code."""

from collections.abc import Iterator

from markupsafe import Markup

from forkpoint.service.records import Folds
from forkpoint.service.requests.node import DescribeNode, NodeDetails, NodeGroup
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import Child, button, join, more, tag
from forkpoint_ui.page.panes.controls import Controls
from forkpoint_ui.page.panes.steps import link
from forkpoint_ui.page.panes.values import source
from forkpoint_ui.page.session import Form, Session

_STEPS = 40
_SWITCHES = {"before": "Pause before", "after": "Pause after", "recorded": "Answer from the recording"}


def _switches(name: str, controls: Controls, *kinds: str) -> Iterator[Markup]:
    for kind in kinds if name in controls.graph.nodes else ():
        look = "on" if name in getattr(controls.breakpoints, kind) else ""
        yield button(_SWITCHES[kind], "breakpoint", f"{kind} {name}", look=look)


def _group(group: NodeGroup, controls: Controls) -> Child:
    rows = (
        tag(
            ".line.related",
            tag("span.grow", button(each.title, "node", each.key, look="link")),
            _switches(each.node, controls, "before", "after"),
        )
        for each in group.links
    )
    return [tag("h3", group.heading), rows]


def node(details: NodeDetails, controls: Controls, folds: Folds, selected: str | None) -> Markup:
    """`selected` is None before there is a thread."""
    switches = [*_switches(details.node, controls, *_SWITCHES)]
    shared = f"A breakpoint here also holds for {', '.join(details.shared_with)}."
    steps = [
        tag("h3", f"Its {'steps' if details.node else 'calls'} in this thread ({details.count:,})"),
        (link(step, None, selected or "") for step in details.steps),
        more("node", details.count - len(details.steps)),
    ]
    sources = [
        [tag("h3", f"{code.file}, line {code.line}"), source(folds, f"source {n}", code.text)]
        for n, code in enumerate(details.sources)
    ]
    return join(
        tag(".line.wrap.node-head", tag("h2", details.title), switches),
        tag("p.dim", shared) if switches and details.shared_with else None,
        (_group(group, controls) for group in details.groups),
        None if selected is None else steps,
        sources,
    )


def _drawn(session: Session, key: str) -> Markup:
    details = session.recall(DescribeNode(session.thread_id, key, session.folds.window("node", _STEPS)))
    return node(details, Controls.of(session), session.folds, session.thread_id and session.selected)


def draw(session: Session) -> Markup:
    return _drawn(session, session.inspecting.view[-1])


def as_form(session: Session, form: Form) -> None:
    """Before the first thread there is no inspector to hold the tab."""
    back = button("Back to the new thread", "form", "new", look="link.more") if session.can_start else None
    components.pane("node", join(back, _drawn(session, form.argument)))
