"""The runs of subagents and subgraphs inside a step: each with its task and how it ended."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from forkpoint.errors import DamagedError
from forkpoint.history import loops, remarks, status
from forkpoint.history.point import History
from forkpoint.history.tasks import inner_entries, is_open, runs_in, still_waits, tasks_of
from forkpoint.history.timeline import Step, gist_of, made_of, steps
from forkpoint.history.tree import Entry
from forkpoint.pregel import layout

Outcome = Literal["done", "failed", "waits", "asked", "running", "unfinished"]


@dataclass(frozen=True)
class Group:
    """One call of a subagent or subgraph."""

    steps: list[Step]
    outcome: Outcome
    inner: list["Group"]

    @property
    def name(self) -> str:
        return self.steps[0].agents[-1]

    def all_steps(self) -> Iterator[Step]:
        """Its own steps, then those of the groups inside it."""
        yield from self.steps
        for group in self.inner:
            yield from group.all_steps()


@dataclass(frozen=True)
class Tally:
    """Of a group and those inside it, as far as their messages tell."""

    calls: int
    """Of tools."""
    failed_calls: int
    has_loop: bool
    flaws: list[str]


def leading_to(history: History, step: Step) -> list[Group]:
    """The groups that ran as part of this step."""
    if not step.nested or step.kind != "loop":
        return []
    parent = history.ledger.parent(history.entry(step.id, step.ns))
    return _ran_from(history, parent) if parent else []


def left_at(history: History, step: Step) -> list[Group]:
    """The groups of a step that began from this one and was never completed."""
    if not step.nested:
        return []
    entry = history.entry(step.id, step.ns)
    # Unlike `is_open`, this reads no metadata, and every step of a long thread may be asked.
    kinds = (made_of(history, child.id).kind for child in history.ledger.children(entry) if not child.is_fork)
    return [] if "loop" in kinds else _ran_from(history, entry)


def _ran_from(history: History, entry: Entry) -> list[Group]:
    return history.derived(("groups", entry.id), lambda: _read(history, entry))


def _read(history: History, entry: Entry) -> list[Group]:
    try:
        entries = inner_entries(history.at(entry))
    except DamagedError:
        return []
    calls: list[list[Step]] = []
    call_of: dict[str | None, list[Step]] = {}
    for step in steps(history, entries):
        if step.parent_id not in call_of:
            calls.append([])
        call_of[step.id] = call_of.get(step.parent_id, calls[-1])
        call_of[step.id].append(step)
    return [Group(own, _outcome(history, entry, own[-1]), [*_inside(history, own)]) for own in calls]


def _inside(history: History, own: Sequence[Step]) -> Iterator[Group]:
    for step in own:
        yield from leading_to(history, step)
        yield from left_at(history, step)


def _outcome(history: History, outer: Entry, last: Step) -> Outcome:
    around = history.at(outer)
    if not is_open(around) or any(task.finished and runs_in(task, last.ns) for task in tasks_of(around)):
        # A node may catch its subgraph's error, and go on.
        return "failed" if last.mark == "error" else "done"
    point = history.at(history.entry(last.id, last.ns))
    try:
        name = status.status(point).name
    except DamagedError:
        return "unfinished"
    if name in ("done", "failed", "running"):
        return name
    if last.mark == "question":
        return "waits" if still_waits(point) else "asked"
    return "unfinished"


def tally(history: History, group: Group) -> Tally:
    calls = failed = 0
    seen: set[str] = set()
    for step in group.all_steps():
        gist = gist_of(history, step)
        is_given = step.kind == "input" or step.nodes == (layout.START,)
        if not is_given and gist.message_id not in seen:
            calls, failed = calls + len(gist.calls), failed + gist.failed_results
        if gist.message_id:
            seen.add(gist.message_id)
    inner = [tally(history, each) for each in group.inner]
    kinds = [flaw.kind for own in remarks.flaws_by_step(history, group.steps).values() for flaw in own]
    return Tally(
        calls=calls,
        failed_calls=failed,
        has_loop=any(loops.loops_in([gist_of(history, step) for step in group.steps]))
        or any(each.has_loop for each in inner),
        flaws=[*dict.fromkeys([*kinds, *(kind for each in inner for kind in each.flaws)])],
    )
