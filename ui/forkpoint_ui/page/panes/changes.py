"""What a step changed, and what its nodes printed."""

from collections.abc import Iterator

from markupsafe import Markup

from forkpoint.service.requests.inspector import StepChanges
from forkpoint_ui.page.markup import Child, button, empty, join, more, note, tag
from forkpoint_ui.page.panes import values
from forkpoint_ui.page.panes.steps import heading_of, node_name


def _printed(found: StepChanges) -> Iterator[Child]:
    yield tag("h3", "Printed")
    for each in found.printed:
        head = tag(".line", tag("span.role", node_name(each.node)), tag("span.dim", each.stream))
        yield tag(".message.printed", head, tag("pre", values.text(each.text)))
    yield more("printed", found.printed_hidden)


def changes(found: StepChanges, can_run: bool = True) -> Markup:
    parts: list[Child] = []
    if base := found.base:
        text = tag("span", "Changes from ", tag("b", heading_of(base)), f" {base.summary}")
        parts.append(tag(".note.line", text, button("Back to the parent", "baseline", look="link")))
    if since := found.since:
        maker = button(heading_of(since), "jump", since.id, look="link", title="Select that step")
        parts.append(tag("p.dim", "Changes by ", maker, " and the quiet steps after it:"))
    parts += map(note, found.explanation)
    parts.append(values.flaws(found.marks))
    if found.input:
        parts += [tag("h3", "Input, not yet in the state"), values.tree(found.input)]
    elif not found.changes.changes:
        same = "The state is the same as at the diff base." if base else "This step left the state as it was."
        parts.append(empty(same))
    parts.append(values.changes(found.changes, blames=True, edits=can_run))
    return join(parts, _printed(found) if found.printed else None)
