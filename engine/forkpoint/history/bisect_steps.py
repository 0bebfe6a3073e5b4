"""The steps of a bad run that a bisect reruns from, in the order in which they ran, subagents included.

The run goes back to the last input or edit, since a rerun from before that would never get it.
A step that could not come out otherwise is left out, and counts with the one before it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from forkpoint.history import groups, lines
from forkpoint.history.bisect_search import Reach
from forkpoint.history.groups import Group
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import tasks_of
from forkpoint.history.timeline import Step, gist_of, step_of, timeline
from forkpoint.pregel import layout

_CARRY_ON = ("loop", "fork", "replay", "answer")


class Suspect(NamedTuple):
    id: str
    """The snapshot that the step made. Empty for whatever ran after the last step."""
    start_id: str
    """The snapshot that a rerun of it begins at."""
    reaches: tuple[Reach, ...]
    """Which reruns may do it again. One from outside a subagent does not if its call is recorded."""


def end_of_run(point: Point) -> Point:
    """The root snapshot at which the run through this one stopped."""
    ledger, entry = point.ledger, point.nesting[0].entry
    seen = {entry.id}
    while ran := [e for e in ledger.children(entry) if ledger.kind(e) == "loop" and e.id not in seen]:
        entry = ran[0]
        seen.add(entry.id)
    return point.history.at(entry)


def suspects(end: Point, acts: Callable[[str], bool]) -> list[Suspect]:
    """`acts` says whether a tool runs for real even where the recording has its result."""
    history = end.history
    by_id = {step.id: step for step in timeline(history)}
    listing = _Listing(history, acts)
    listing.add_call(_since_last_change(by_id.get(end.entry.id) or step_of(end), by_id), [()])
    found = listing.found
    if found:
        last = history.at(history.entry(found[-1].id))
        if last.entry.ns or tasks_of(last):
            found.append(Suspect("", last.entry.id, (((0, len(found) + 1),),)))
    return found


def _since_last_change(last: Step, by_id: dict[str, Step]) -> list[Step]:
    chain = [last]
    while chain[-1].kind in _CARRY_ON and (parent := by_id.pop(chain[-1].parent_id or "", None)):
        chain.append(parent)
    return chain[::-1]


class _Listing:
    def __init__(self, history: History, acts: Callable[[str], bool]) -> None:
        self._history, self._acts = history, acts
        self._tools: dict[str | None, str] = {}
        """By the id of their call."""
        self.found: list[Suspect] = []

    def add_call(self, chain: Sequence[Step], outside: Sequence[Reach]) -> Callable[[str, str], None]:
        """The steps of one graph. `outside` has the sets of earlier reruns that may lead into it.

        Gives a function that adds one more, by its id and its start's.
        """
        history, first = self._history, len(self.found)

        def add(step_id: str, start_id: str) -> None:
            own = (first, len(self.found) + 1)
            self.found.append(Suspect(step_id, start_id, tuple((*each, own) for each in outside)))

        def add_groups(inner: Sequence[Group], host: Step | None = None) -> None:
            before = len(self.found)
            for group in inner:
                # Subagents of one step may have run one after another, or side by side.
                ends = dict.fromkeys((before, len(self.found)))
                around = [(*each, (first, end)) for each in outside for end in ends]
                steps = _since_last_change(group.steps[-1], {step.id: step for step in group.steps})
                add_inside = self.add_call(steps, [*dict.fromkeys(map(_tidied, [(), *around]))])
                if host and group is inner[-1] and group.outcome == "done":
                    # The node's own code goes on when its subgraph has returned.
                    add_inside(host.id, steps[-1].id)

        for step in chain:
            start = history.ledger.parent(history.entry(step.id, step.ns))
            self._tools |= {call.id: call.name for call in gist_of(history, step).calls}
            if step.kind == "loop" and start:
                has_code = self._may_decide(step, history.at(start))
                if has_code:
                    add(step.id, start.id)
                is_tool = bool(gist_of(history, step).answered)
                add_groups(groups.leading_to(history, step), step if has_code and not is_tool else None)
        add_groups(groups.left_at(history, chain[-1]))
        return add

    def _may_decide(self, step: Step, start: Point) -> bool:
        gist = gist_of(self._history, step)
        if step.nodes == (layout.START,) or lines.is_quiet(self._history, step):
            return not lines.is_middleware(step) and any(_routes(start, node) for node in step.nodes)
        if gist.answered and not gist.calls and len(step.nodes) == 1:
            return any(self._acts(self._tools.get(call, "")) for call in gist.answered)
        return True


def _routes(start: Point, node: str) -> bool:
    """Whether the node chooses what runs next, as a supervisor does without changing the state."""
    builder = getattr(start.graph, "builder", None)
    if builder is None:
        return node != layout.START
    has_edge = any(source == node for source, _ in builder.edges)
    joins = any(node in sources for sources, _ in builder.waiting_edges)
    return bool(builder.branches.get(node)) or not (has_edge or joins)


def _tidied(reach: Reach) -> Reach:
    return tuple((start, end) for start, end in reach if start < end)
