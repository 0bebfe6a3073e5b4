"""The tool calls that a run from here begins with, what will happen to each, and the choices about them."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from forkpoint.service.requests.standing import DueCall, DueCalls
from forkpoint_ui.page.markup import Child, button, more, note, tag
from forkpoint_ui.page.panes.controls import Controls
from forkpoint_ui.page.panes.values import call_line


def _fate(each: DueCall) -> Child:
    if each.recorded:
        return tag("span.badge.recorded", "from the recording", title="The tool does not act")
    return tag("span.badge.paused", "already ran, and runs again" if each.already_ran else "runs for real")


def _choices(each: DueCall, snapshot_id: str) -> Iterator[Child]:
    call = each.call
    if each.recorded and call.id:
        yield button("Run it for real", "run_for_real", f"{snapshot_id} {call.id}", look="link")
    if each.held:
        yield button(f"Always allow {call.name}", "allow", f"{snapshot_id} {call.name}", look="link")


def _answering(calls: Sequence[DueCall], controls: Controls, snapshot_id: str) -> Iterator[Child]:
    node = calls[0].node
    if any(each.held for each in calls):
        yield button("Run once", "run", snapshot_id, look="link")
        yield button("Give a result", "give_result", f"{calls[0].snapshot} {node}", look="link")
    elif any(each.already_ran and not each.recorded for each in calls) and node in controls.graph.nodes:
        is_on = node in controls.breakpoints.recorded
        text = "Answering from the recording: switch off" if is_on else "Answer from the recording instead"
        yield button(text, "breakpoint", f"recorded {node}", look="link")


def listing(due: DueCalls, controls: Controls, snapshot_id: str = "") -> Markup | None:
    """Without a snapshot to run from, as in a preview, it offers no choices."""
    if not (calls := due.calls):
        return None
    has_choices, replayed = controls.can_run and snapshot_id, controls.breakpoints.recorded
    lines = [
        tag(
            ".line.wrap",
            call_line(each.call, each.snapshot if has_choices else ""),
            tag("span.badge.recorded", "from the recording") if each.node in replayed else _fate(each),
            _choices(each, snapshot_id) if has_choices and each.node not in replayed else None,
        )
        for each in calls
    ]
    title = "Paused before a new call. About to run:" if any(c.held for c in calls) else "About to run:"
    heading = tag(
        ".line", tag("span.grow", title), _answering(calls, controls, snapshot_id) if has_choices else None
    )
    acts = any(not each.recorded and each.node not in replayed for each in calls)
    return note([heading, lines, more("upcoming", due.hidden)], "warn" if acts else "info")
