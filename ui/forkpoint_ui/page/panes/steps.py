"""How a step is named wherever it appears."""

import re
from collections.abc import Callable

from markupsafe import Markup

from forkpoint.service.requests.timeline import StoryRow, TimelineStep
from forkpoint_ui.page.markup import Child, button, clock, tag

_ACTIONS = {"goto": "go to", "inside": "edit", "fork": "replay"}
_HOOK = re.compile(r"(.+?)(?:Middleware)?\.(before|after)_(model|agent)")


def node_name(node: str) -> str:
    return {"__start__": "start", "__end__": "end"}.get(node, node)


def short_name(node: str) -> str:
    """`TodoListMiddleware.after_model` is "TodoList (after model)"."""
    hook = _HOOK.fullmatch(node)
    return "{} ({} {})".format(*hook.groups()) if hook else node_name(node)


def title_of(step: TimelineStep | StoryRow, named: Callable[[str], str] = node_name) -> str:
    nodes = " + ".join(map(named, step.nodes))
    if step.kind == "loop":
        return nodes or "step"
    return f"as {nodes}" if step.kind == "act_as" else _ACTIONS.get(step.kind, step.kind)


def heading_of(step: TimelineStep) -> str:
    """In the agent's terms, for a sentence or a heading. A list of steps has the nodes' own names."""
    return title_of(step, short_name)


def full_title(step: TimelineStep) -> str:
    """Preceded by the subagents that it lies in."""
    return " › ".join((*step.agents, title_of(step)))


def link(step: TimelineStep, text: Child = None, selected: str = "") -> Markup:
    """A row that selects the step."""
    parts = [
        tag("b.cut", full_title(step)),
        tag("span.grow", text or step.summary),
        tag("small", clock(step.time)),
    ]
    return button(tag("span.line", parts), "jump", step.id, look="item.on" if step.id == selected else "item")
