"""What went wrong in each step of a timeline, as far as its messages tell."""

import itertools
from collections.abc import Sequence

from forkpoint.errors import DamagedError
from forkpoint.history import state, timeline
from forkpoint.history.gist import IDLE
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import tasks_of
from forkpoint.history.timeline import Step, gist_of
from forkpoint.messages import chat, flaws
from forkpoint.messages.chat import ToolCall
from forkpoint.messages.flaws import Flaw

_MOST_CHECKED = 100
"""Each check reads a state, so only the newest doubts get one."""
_CHAT_END = 100
_STEPS_BACK = 30
_UNANSWERED = ("no result", "closing call")


def flaws_by_step(history: History, steps: Sequence[Step]) -> dict[str, list[Flaw]]:
    """Those that are faults. `steps` are oldest first."""
    found = _remarks_by_step(history, steps)
    return {key: faults for key, own in found.items() if (faults := [each for each in own if each.is_fault])}


def _remarks_by_step(history: History, steps: Sequence[Step]) -> dict[str, list[Flaw]]:
    """A call with no result counts for the step that went on without one, since a branch may supply it.

    The writes show where there is a doubt, and the state settles it.
    """
    found: dict[str, list[Flaw]] = {}
    waiting: dict[str | None, tuple[ToolCall, ...]] = {}
    doubts: list[tuple[Step, tuple[ToolCall, ...], bool]] = []
    parents = {step.parent_id for step in steps}
    for step in steps:
        # An input reaches the state only in the step after it.
        gist = IDLE if step.kind == "input" else gist_of(history, step)
        calls = waiting.get(step.parent_id, ())
        if gist.flaws:
            found[step.id] = [*gist.flaws]
        if gist.role:
            settled = {*gist.answered, *(call.id for call in gist.calls)}
            calls = tuple(call for call in calls if call.id not in settled)
            if gist.role != "tool":
                if calls:
                    doubts.append((step, calls, False))
                calls = gist.calls
        if calls:
            waiting[step.id] = calls
            if step.id not in parents:
                doubts.append((step, calls, True))
    for step, calls, is_last in doubts[-_MOST_CHECKED:]:
        key = f"no result {step.id} {[call.id for call in calls]}"
        if key not in history.facts:
            history.facts[key] = _unanswered(history, step, calls, is_last=is_last)
        if history.facts[key]:
            found.setdefault(step.id, []).extend(history.facts[key])
    return found


def unanswered_at(point: Point) -> list[Flaw]:
    """The calls with no result that count for this snapshot's step."""
    history = point.history
    recent = itertools.islice(point.ledger.ancestry(point.entry), _STEPS_BACK)
    entries = [each for each in recent if each.ns == point.entry.ns and not history.is_hidden(each)]
    found = _remarks_by_step(history, timeline.steps(history, entries[::-1]))
    return [flaw for flaw in found.get(point.entry.id, ()) if flaw.kind in _UNANSWERED]


def _unanswered(history: History, step: Step, calls: Sequence[ToolCall], *, is_last: bool) -> list[Flaw]:
    """`is_last` if nothing was said after the calls. If it was, it may have been in another chat."""
    point, thaw, ids = history.at(history.entry(step.id, step.ns)), history.codec.thaw, {c.id for c in calls}
    try:
        chats = [value[-_CHAT_END:] for value in state.keyed(point).values() if chat.is_chat(value, thaw)]
        has_ended = is_last and not tasks_of(point)
    except DamagedError:
        return []
    return [
        flaw
        for messages in chats
        for own in flaws.of_chat(messages, thaw, ended=has_ended).values()
        for flaw in own
        if flaw.kind in _UNANSWERED and flaw.call_id in ids
    ]
