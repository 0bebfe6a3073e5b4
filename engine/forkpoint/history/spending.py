"""What runs have cost so far, and what more of them are likely to cost."""

from collections.abc import Iterable, Iterator

from forkpoint.history import totals, usage
from forkpoint.history.point import History, Point
from forkpoint.history.prices import Cost, cost_of
from forkpoint.history.timeline import Step, timeline
from forkpoint.history.totals import Sum
from forkpoint.history.tree import Entry

_UNKNOWN = Cost(None, 1)


def spent(history: History, start_ids: Iterable[str]) -> Cost:
    """The cost of the runs that began at these root checkpoints, ended or not."""
    history.refresh()
    entries = history.ledger.entries()
    firsts = [entries[key] for key in dict.fromkeys(start_ids) if key in entries]
    return _recorded_cost(history, (entry for first in firsts for entry in _run_from(history, first)))


def of_steps(history: History, step_ids: Iterable[str]) -> Cost:
    """The cost of root steps that were run here."""
    entries = history.ledger.entries()
    return _recorded_cost(
        history,
        {start.id: start for key in step_ids for start in usage.started_from(history, entries[key])}.values(),
    )


def _following(history: History, entry: Entry) -> Entry | None:
    return next((child for child in history.ledger.children(entry) if not child.is_fork), None)


def _run_from(history: History, first: Entry) -> Iterator[Entry]:
    entry: Entry | None = first
    # The app's checkpoints have no records, and a later input begins another run.
    while entry and entry.ours and (entry is first or history.ledger.kind(entry) == "loop"):
        yield entry
        entry = _following(history, entry)


def _recorded_cost(history: History, starts: Iterable[Entry]) -> Cost:
    """A front asks many times a second, so the prices of finished steps are kept."""
    known: dict[str, list[float | None]] = history.facts.setdefault("prices of steps", {})
    found: list[float | None] = []
    for start in starts:
        prices = known.get(start.id)
        if prices is None:
            prices = [call.cost for call in usage.recorded_at(history, start.id) if call.kind == "model"]
        if _following(history, start):
            known[start.id] = prices
        found += prices
    return cost_of(found)


def of_runs(point: Point, count: int) -> Cost:
    """The likely cost of so many runs from a snapshot: the mean of what has followed it, to each turn's end.

    An edit that has not been run goes by what followed the snapshot that it changed.
    """
    history, entry = point.history, point.nesting[0].entry
    ways = _ways_on(history, entry)
    while not ways and entry.is_fork and (parent := history.shown_parent(entry)):
        entry, ways = parent, _ways_on(history, parent)
    priced = [way.cost for way in ways if way.cost.dollars is not None]
    # The newest run tells best which model and server the next will use.
    if not priced or ways[-1].cost.dollars is None:
        return _UNKNOWN
    mean = sum(cost.dollars or 0 for cost in priced) / len(priced)
    return Cost(mean * count, sum(cost.unpriced for cost in priced))


def _ways_on(history: History, start: Entry) -> list[Sum]:
    """The calls on each way from a snapshot to a tip or the next input, if it has any of models."""
    rows = totals.rows_by(history, "step")
    so_far: dict[str | None, Sum] = {start.id: Sum()}
    passed: set[str | None] = set()
    later: list[Step] = []
    for step in timeline(history):
        if step.parent_id in so_far and step.kind != "input":
            so_far[step.id] = so_far[step.parent_id].plus(rows.get(step.id, ()))
            passed.add(step.parent_id)
            later.append(step)
    return [so_far[step.id] for step in later if step.id not in passed and so_far[step.id].model_calls]
