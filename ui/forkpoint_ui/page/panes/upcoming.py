"""The tool calls that a run from here begins with, what will happen to each, and the choices about them."""

from collections.abc import Iterator

from forkpoint import Snapshot, Upcoming
from forkpoint_ui.page.markup import Child, button, more, note, tag
from forkpoint_ui.page.panes import needs
from forkpoint_ui.page.panes.messages import call_line
from forkpoint_ui.page.session import Session

_LISTED = 6


def _fate(each: Upcoming) -> Child:
    if each.recorded:
        return tag("span.badge.recorded", "from the recording", title="The tool does not act")
    return tag("span.badge.paused", "already ran, and runs again" if each.already_ran else "runs for real")


def _choices(snapshot: Snapshot, each: Upcoming) -> Iterator[Child]:
    call = each.call
    if each.recorded and call.id:
        yield button("Run it for real", "run_for_real", f"{snapshot.id} {call.id}", look="link")
    if each.held:
        yield button(f"Always allow {call.name}", "allow", f"{snapshot.id} {call.name}", look="link")


def _answering(session: Session, snapshot: Snapshot, calls: list[Upcoming]) -> Iterator[Child]:
    if any(each.held for each in calls):
        yield button("Run once", "run", snapshot.id, look="link")
        place = calls[0].snapshot_id or snapshot.id
        yield button("Give a result", "give_result", f"{place} {calls[0].node}", look="link")
    elif any(each.already_ran and not each.recorded for each in calls):
        node = calls[0].node
        is_on = node in session.breakpoints.recorded
        text = "Answering from the recording: switch off" if is_on else "Answer from the recording instead"
        if node in session.debugger.nodes:
            yield button(text, "breakpoint", f"recorded {node}", look="link")


def listing(session: Session, snapshot: Snapshot) -> Iterator[Child]:
    calls = snapshot.upcoming_calls()
    if not calls:
        return
    has_choices = needs.can_run(session) and not snapshot.is_preview
    replayed = session.breakpoints.recorded
    # A call that will act is never left out: starting the run is what permits it.
    harmless = [n for n, each in enumerate(calls) if each.recorded]
    left_out = {*harmless[session.window("upcoming", _LISTED) :]}
    lines = [
        tag(
            ".line.wrap",
            call_line(session, f"upcoming {n}", each.call),
            tag("span.badge.recorded", "from the recording") if each.node in replayed else _fate(each),
            _choices(snapshot, each) if has_choices and each.node not in replayed else None,
        )
        for n, each in enumerate(calls)
        if n not in left_out
    ]
    title = "Paused before a new call. About to run:" if any(c.held for c in calls) else "About to run:"
    heading = tag(
        ".line", tag("span.grow", title), _answering(session, snapshot, calls) if has_choices else None
    )
    acts = any(not each.recorded and each.node not in replayed for each in calls)
    yield note([heading, lines, more("upcoming", len(left_out))], "warn" if acts else "info")
