"""Lays steps out as a branch tree: each side branch indented under the step it leaves."""

from collections.abc import Sequence
from typing import NamedTuple

from forkpoint.history.timeline import Step


class Row(NamedTuple):
    step: Step
    lane: int
    """Lanes to its left pass by on the way to later steps."""
    opens: bool
    """The first step of a side branch."""
    is_tip: bool


def rows(steps: Sequence[Step]) -> list[Row]:
    """A step's oldest child stays in its lane and follows the others, so lanes never cross."""
    ids = {step.id for step in steps}
    children: dict[str | None, list[Step]] = {}
    for step in steps:
        children.setdefault(step.parent_id if step.parent_id in ids else None, []).append(step)
    found: list[Row] = []
    # Steps whose parents form a circle have no root, and come last.
    for root in (*children.get(None, ()), *steps):
        waiting = [(root, 0, False)]
        while waiting:
            step, lane, opens = waiting.pop()
            if step.id in ids:
                ids.remove(step.id)
                below = children.get(step.id, [])
                found.append(Row(step, lane, opens, not below))
                waiting += [(child, lane, False) for child in below[:1]]
                waiting += [(child, lane + 1, True) for child in reversed(below[1:])]
        if not ids:
            break
    return found


def branch_to(steps: Sequence[Step], step_id: str) -> list[Step]:
    """The steps from the root to this one."""
    by_id = {step.id: step for step in steps}
    found: list[Step] = []
    wanted: str | None = step_id
    while wanted in by_id:
        found.append(by_id.pop(wanted))
        wanted = found[-1].parent_id
    return found[::-1]


def tip_below(steps: Sequence[Step], step_id: str) -> str:
    """Where this step's own lane ends."""
    first_child = {step.parent_id: step.id for step in reversed(steps)}
    while step_id in first_child:
        step_id = first_child.pop(step_id)
    return step_id
