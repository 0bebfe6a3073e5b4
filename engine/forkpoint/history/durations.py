"""How long each step took. Checkpoints only say when they were made, so a wait must not pass for work."""

from forkpoint.errors import DamagedError
from forkpoint.history.point import History
from forkpoint.history.timeline import Step, made_of
from forkpoint.history.tree import Entry
from forkpoint.pregel import checkpoints, layout

_LONG_ENOUGH_TO_CHECK = 30.0
"""Seconds. A pause that the app set for one run shows only in the checkpoint, which is slow to read."""


def seconds_of(history: History, step: Step) -> float | None:
    """None where no node ran, or where the thread waited before or during the step."""
    known: dict[str, float | None] = history.facts.setdefault("seconds", {})
    if step.id not in known:
        known[step.id] = _seconds(history, step)
    return known[step.id]


def _seconds(history: History, step: Step) -> float | None:
    if step.kind != "loop" or step.nodes == (layout.START,) or not made_of(history, step.id).ran_through:
        return None
    ledger = history.ledger
    entry = ledger.entries(step.ns)[step.id]
    parent = ledger.parent(entry)
    if parent is None or _waited_at(history, parent, step):
        return None
    began, ended = layout.time_of(parent.id), step.time
    if began is None or ended is None or ended < began:
        return None
    seconds = (ended - began).total_seconds()
    return None if seconds > _LONG_ENOUGH_TO_CHECK and _was_resumed(history, parent, entry) else seconds


def _waited_at(history: History, parent: Entry, step: Step) -> bool:
    if parent.is_fork:
        # A hidden child is written as its run begins. Any other was saved first, and run at some later time.
        return not parent.hidden
    ledger = history.ledger
    ends = history.derived(
        "run ends", lambda: {e for run in ledger.runs() for e in (run.start_id, run.stop_id)}
    )
    if parent.id in ends or ledger.children(parent)[0].id != step.id:
        return True
    before, after = history.derived("compiled pauses", lambda: _compiled_pauses(history))
    if "*" in before | after or not before.isdisjoint(step.nodes):
        return True
    earlier = made_of(history, parent.id)
    return earlier.kind not in ("loop", "input") or not after.isdisjoint(earlier.nodes)


def _compiled_pauses(history: History) -> tuple[set[str], set[str]]:
    graphs = [graph for _, graph in history.program.graphs] if history.program else []
    before = {node for graph in graphs for node in graph.interrupt_before_nodes}
    return before, {node for graph in graphs for node in graph.interrupt_after_nodes}


def _was_resumed(history: History, parent: Entry, entry: Entry) -> bool:
    """On resuming, LangGraph notes the versions that it has seen, so as not to pause there again."""
    try:
        before, after = (
            checkpoints.seen(history.ledger.checkpoint(each, history.codec.packed, keys=()))
            for each in (parent, entry)
        )
    except DamagedError:
        return True
    return before.get(layout.INTERRUPT) != after.get(layout.INTERRUPT)
