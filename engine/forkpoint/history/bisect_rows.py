"""A bisect in the timeline: one row under the bad run, which opens to its reruns, wherever they began."""

from forkpoint.history import batches, bisects
from forkpoint.history.batches import Batch, Group
from forkpoint.history.bisects import Bisect
from forkpoint.history.lines import counted
from forkpoint.history.outcomes import Outcome
from forkpoint.history.point import History
from forkpoint.history.timeline import timeline

_RESULTS = {"good": "good", "bad": "bad", "waits": "not judged", "broke": "not judged"}


def as_batches(history: History) -> list[Batch]:
    found = bisects.bisects(history)
    return history.derived("bisect rows", lambda: [_batch(history, each) for each in found])


def _batch(history: History, bisect: Bisect) -> Batch:
    entries, shown = history.ledger.entries(), {step.id for step in timeline(history)}
    records = {run.start_id: run for run in reversed(history.ledger.runs())}
    made: set[str] = set()
    ends: dict[str, list[str]] = {}
    for run in sorted(bisect.reruns, key=lambda run: (run.position, run.result)):
        if run.first_id in entries and (record := records.get(run.first_id)):
            own = batches.own_entries(history, entries[run.first_id], record)
            made.update(entry.id for entry in own if entry.id in shown)
        if run.end_id:
            place = f"step {run.position + 1}" if bisect.plan.suspects[run.position].id else "the end"
            ends.setdefault(f"{_RESULTS[run.result]} from {place}", []).append(run.end_id)
    return Batch(
        id=bisect.id,
        start_id=bisect.end_id,
        step_ids=frozenset(made),
        runs=(),
        under_way=0,
        groups=tuple(Group(label, tuple(own), Outcome(), "") for label, own in ends.items()),
        title=f"bisect, {counted(len(bisect.reruns), 'run')}: {bisects.finding(history, bisect)}",
    )


def moved(history: History) -> dict[str, str]:
    """For the first step of each rerun, the step under which it is told."""
    owners = {step_id: batch for batch in as_batches(history) for step_id in batch.step_ids}
    return {
        step.id: batch.start_id
        for step in (timeline(history) if owners else ())
        if (batch := owners.get(step.id)) and step.parent_id not in batch.step_ids
    }
