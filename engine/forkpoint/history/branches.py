"""Which branch a step belongs to, and what that branch is called.

A step belongs to the lane that the timeline draws it in. A name is stored on the step that was the lane's
tip when it was given, and holds for the whole lane, however that grows. One lane is two branches only where
a named branch was changed at its tip, and what grew there has a name of its own.
"""

from dataclasses import dataclass, field

from forkpoint.errors import ForkpointError
from forkpoint.history import lanes
from forkpoint.history.point import History
from forkpoint.history.timeline import Step, timeline
from forkpoint.history.tree import Entry
from forkpoint.sources.rows import FORKS, PLAIN_FORKS

NAME = "name"
"""The kind of note that holds a branch's name."""


@dataclass
class Branch:
    steps: list[Step] = field(default_factory=list)
    """From where its lane opens to its end."""
    names: dict[str, str] = field(default_factory=dict)
    """By the checkpoint that each is stored on. Format 1 allowed several."""
    named_at: int = -1
    """The position of the last step that holds a name."""

    @property
    def name(self) -> str:
        return " / ".join(dict.fromkeys(self.names.values()))

    def first_change(self, after: int) -> int | None:
        """The position of the first edit, act-as or go-to after that one."""
        positions = range(after + 1, len(self.steps))
        return next((n for n in positions if self.steps[n].kind in FORKS - PLAIN_FORKS), None)

    def position(self, step_id: str) -> int:
        return next(n for n, step in enumerate(self.steps) if step.id == step_id)


def row_of(history: History, entry: Entry) -> str:
    """The id of the root graph's row that stands for a checkpoint, which may be inner or hidden."""
    entry = history.at(entry).nesting[0].entry
    while history.is_hidden(entry):
        entry = history.ledger.children(entry)[0]
    return entry.id


def _stored_names(history: History) -> dict[str, dict[str, str]]:
    """By row, then by the checkpoint that holds each."""
    found: dict[str, dict[str, str]] = {}
    for key, name in history.ledger.layers[0].notes(history.ledger.thread, NAME).items():
        try:
            found.setdefault(row_of(history, history.entry(key)), {})[key] = name
        except ForkpointError:
            # The source has pruned that step.
            continue
    return found


def _branches(history: History) -> dict[str, Branch]:
    names, by_step = _stored_names(history), dict[str, Branch]()
    for step, _, opens, _ in lanes.rows(timeline(history)):
        branch = Branch() if opens or step.parent_id not in by_step else by_step[step.parent_id]
        branch.steps.append(step)
        by_step[step.id] = branch
        if step.id in names:
            if branch.names and (cut := branch.first_change(branch.named_at)) is not None:
                earlier, branch = branch, Branch(branch.steps[cut:])
                del earlier.steps[cut:]
                by_step |= {each.id: branch for each in branch.steps}
            branch.names |= names[step.id]
            branch.named_at = len(branch.steps) - 1
    return by_step


def branch_of(history: History, row_id: str) -> Branch:
    if branch := history.derived("branches", lambda: _branches(history)).get(row_id):
        return branch
    raise ForkpointError("The snapshot that ran this subgraph is gone, so this one is on no branch.")


def names(history: History) -> dict[str, str]:
    """The name of each named branch, by its last step."""
    rows = [row for row in _stored_names(history) if row in history.ledger.entries()]
    return {branch.steps[-1].id: branch.name for branch in (branch_of(history, row) for row in rows)}


def numbers(history: History) -> dict[str, str]:
    """`branch 1`, `branch 2` and so on by each lane's last step, in the order in which the lanes began.

    A branch keeps its number however it or any other grows.
    """
    steps = timeline(history)
    lane_of: dict[str | None, int] = {}
    tips: list[str] = []
    for step in steps:
        lane = lane_of.get(step.parent_id)
        if lane is None or tips[lane] != step.parent_id:
            lane = len(tips)
            tips.append(step.id)
        lane_of[step.id], tips[lane] = lane, step.id
    return {tip: f"branch {number}" for number, tip in enumerate(tips, 1)}


def rename(history: History, entry: Entry, name: str) -> None:
    row, ledger = row_of(history, entry), history.ledger
    branch = branch_of(history, row)
    if name == branch.name:
        return
    change = branch.first_change(branch.named_at)
    grew_from_it = bool(name) and change is not None and change <= branch.position(row)
    with ledger.workspace.changing(ledger.thread):
        for key in () if grew_from_it else branch.names:
            ledger.workspace.set_note(ledger.thread, key, NAME, "")
        ledger.workspace.set_note(ledger.thread, branch.steps[-1].id, NAME, name)
