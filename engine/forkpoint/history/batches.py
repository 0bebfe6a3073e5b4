"""The batches of repeats in a thread, read from the workspace, with their runs grouped by outcome.

Each run leaves an event on the checkpoint that it begins at. The event's task id is the batch's id.
"""

import uuid
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.graphs.middleware import hook_of
from forkpoint.history import condition_search, outcomes, state
from forkpoint.history.conditions import Condition
from forkpoint.history.outcomes import Outcome
from forkpoint.history.point import History
from forkpoint.history.timeline import Step, steps_by_id
from forkpoint.history.tree import Entry
from forkpoint.sources.rows import Event, RunRecord
from forkpoint.values.plain import shorten

_KIND = "repeat"


class Ended(NamedTuple):
    """One finished run."""

    id: str
    """Of its last root snapshot."""
    path: str
    """The nodes that it went through, without middleware."""
    outcome: Outcome


class Group(NamedTuple):
    label: str
    ends: tuple[str, ...]
    outcome: Outcome
    path: str
    """Empty if its runs took several."""


class Batch(NamedTuple):
    id: str
    start_id: str
    """The root snapshot that the runs began from."""
    step_ids: frozenset[str]
    """The root steps that its runs have made, without what was run from them later."""
    runs: tuple[Ended, ...]
    under_way: int
    groups: tuple[Group, ...]
    """By tool calls and final reply, the commonest first."""
    title: str = ""
    """Its label, if it is no batch of repeats."""

    @property
    def label(self) -> str:
        """Such as `20 repeats: 14 refund, 6 lookup`."""
        if self.title:
            return self.title
        count, groups = len(self.runs) + self.under_way, self.groups
        sizes = Counter[str]()
        for head, group in zip(outcomes.headlines([each.outcome for each in groups]), groups, strict=True):
            sizes[shorten(head, 40) or "done"] += len(group.ends)
        if len(sizes) > 1 or (sizes and "done" not in sizes):
            parts = outcomes.tally(sizes)
        elif 1 < len(groups) < len(self.runs) or len(groups) == 2:
            parts = outcomes.tally(Counter({group.label: len(group.ends) for group in groups}))
        else:
            parts = [f"{len(self.runs)} {'alike' if len(groups) == 1 else 'different'}"] if groups else []
        if self.under_way:
            parts.append(f"{self.under_way} running")
        return f"{count} repeats: {', '.join(parts)}" if count > 1 else "1 repeat"


def new_id(start_id: str) -> str:
    return f"{start_id} {uuid.uuid4().hex}"


def add_run(history: History, batch_id: str, first_id: str) -> None:
    """`first_id` is the checkpoint that the run begins at."""
    ledger = history.ledger
    ledger.workspace.record(ledger.thread, Event(first_id, batch_id, _KIND, history.codec.dump(None)))


def batches(history: History) -> list[Batch]:
    """Oldest first."""
    history.refresh()
    return history.derived("batches", lambda: _read(history))


def named(history: History, batch_id: str) -> Batch:
    for batch in batches(history):
        if batch.id == batch_id:
            return batch
    raise ForkpointError("The runs of that repeat have been deleted. Repeat again.")


def _read(history: History) -> list[Batch]:
    ledger, firsts = history.ledger, dict[str, list[Entry]]()
    for event in ledger.layers[0].events(ledger.thread, [_KIND]):
        if entry := ledger.entries().get(event.checkpoint_id):
            firsts.setdefault(event.task_id, []).append(entry)
    records = {run.start_id: run for run in reversed(ledger.runs())} if firsts else {}
    return [_batch(history, batch_id, entries, records) for batch_id, entries in firsts.items()]


def _batch(history: History, batch_id: str, firsts: list[Entry], records: dict[str, RunRecord]) -> Batch:
    start_id, shown = batch_id.partition(" ")[0], steps_by_id(history)
    made, ended, under_way = set[str](), list[Ended](), 0
    for first in firsts:
        if first.id == start_id:
            # A pause that an edit has brought in ends a run before it has a branch.
            ended.append(Ended(start_id, "", Outcome("paused")))
        elif run := records.get(first.id):
            own = own_entries(history, first, run)
            made.update(entry.id for entry in own if entry.id in shown)
            if run.status == "running":
                under_way += 1
            else:
                steps = [shown[entry.id] for entry in own if entry.id in shown]
                ended.append(Ended(own[-1].id, _path(steps), _outcome(history, own, steps, run)))
    return Batch(batch_id, start_id, frozenset(made), tuple(ended), under_way, grouped(ended))


def _path(steps: Sequence[Step]) -> str:
    ran = (step for step in steps if step.kind == "loop" and step.nodes)
    return " → ".join("+".join(step.nodes) for step in ran if not all(map(hook_of, step.nodes)))


def own_entries(history: History, first: Entry, run: RunRecord) -> list[Entry]:
    """A run that is under way, or whose process died, has no recorded end."""
    own = [first]
    while own[-1].id != run.stop_id:
        child = next((each for each in history.ledger.children(own[-1]) if not each.is_fork), None)
        if child is None:
            break
        own.append(child)
    return own


def _outcome(history: History, own: list[Entry], steps: list[Step], run: RunRecord) -> Outcome:
    first, end = own[0], own[-1]
    known: dict[str, Outcome] = history.facts.setdefault("outcomes", {})
    if end.id not in known:
        try:
            known[end.id] = outcomes.outcome_of(history.at(first), history.at(end), steps)
        except DamagedError as error:
            return Outcome("damaged", str(error))
    if run.status == "paused" and run.reason.startswith("needs "):
        # Stopping before a call is an outcome of its own.
        held = sorted(run.reason.removeprefix("needs ").split(", needs "))
        return known[end.id]._replace(status=", ".join(f"needs {call}" for call in held))
    return known[end.id]._replace(status=run.status, error=run.reason if run.status == "failed" else "")


def grouped(runs: Sequence[Ended]) -> tuple[Group, ...]:
    alike: dict[Outcome, list[Ended]] = {}
    for run in runs:
        alike.setdefault(run.outcome, []).append(run)
    order = sorted(alike, key=lambda outcome: (-len(alike[outcome]), outcome))
    groups = []
    for outcome, label in zip(order, outcomes.labels(order), strict=True):
        path, *other_paths = {run.path for run in alike[outcome]}
        ends = tuple(run.id for run in alike[outcome])
        groups.append(Group(label, ends, outcome, "" if other_paths else path))
    return tuple(groups)


def by_calls(batch: Batch) -> tuple[Group, ...]:
    """A live model seldom words two replies alike."""
    return grouped([run._replace(outcome=run.outcome._replace(reply="")) for run in batch.runs])


def by_value(history: History, batch: Batch, expression: str) -> tuple[Group, ...]:
    """By how each run stopped, and the expression's whole value there."""
    condition = Condition(expression)
    ends = (history.at(history.entry(run.id, "")) for run in batch.runs)
    values = [outcomes.whole(condition.value(state.keyed(end, end.codec.shared))) for end in ends]
    if values:
        condition_search.judged(history, condition, has_result={*values} != {"nothing"})
    pairs = zip(batch.runs, values, strict=True)
    return grouped([run._replace(outcome=Outcome(run.outcome.status, value=value)) for run, value in pairs])
