"""What belongs to one branch: its steps, its subgraphs' memory, and the history of its delta channels."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from forkpoint.errors import DamagedError
from forkpoint.history.ledger import Ledger
from forkpoint.history.plans import record_of
from forkpoint.history.tree import Entry
from forkpoint.pregel import checkpoints, layout
from forkpoint.sources.rows import Load

_NOT_A_STEP = frozenset({"update", "fork"})


def steps(
    ledger: Ledger, head: Entry, *, own_step: bool, to_last_fork: bool = False
) -> Iterator[tuple[Entry, bool]]:
    """Every checkpoint that leads to `head`, subgraphs included, newest first.

    With each comes whether the step that ran from it counts on this branch. It does not where the
    branch forked off instead. `own_step` says that for `head` itself.
    """
    by_enclosing = ledger.by_enclosing()
    seen: set[str] = set()

    def walk(start: Entry, ran: bool) -> Iterator[tuple[Entry, bool]]:
        counts, child = ran, None
        for entry in ledger.ancestry(start):
            if entry.id in seen:
                return
            seen.add(entry.id)
            if ran:
                # A source may have run this step twice. The child saw only what came before it.
                has_rival = sum(not each.ours for each in ledger.children(entry)) > 1
                end = child.id if has_rival and child and not child.ours else None
                for inner in by_enclosing.get(entry.id, {}).values():
                    before = [e for e in inner if end is None or e.id < end]
                    yield from walk(before[-1], True) if before else ()
            yield entry, counts
            if entry.origin and entry.is_fork:
                if to_last_fork and not entry.ns:
                    return
                ran = entry.origin.merged
                counts = ran or (counts and entry.origin.carried)
            else:
                ran = counts = entry.ours or not by_enclosing or ledger.kind(entry) not in _NOT_A_STEP
            child = entry

    return walk(head, own_step)


def redone(ledger: Ledger, tip: Entry) -> set[str]:
    """The tasks that do not count on this branch, though their steps do: a fork inside runs them again."""
    records = (record_of(ledger, entry) for entry in ledger.ancestry(tip) if entry.is_fork)
    return {task for record in records for task in record.request.get("redone", ())}


def memory(ledger: Ledger, path: Sequence[Entry], *, own_step: bool) -> dict[str, str]:
    """The checkpoint that each `checkpointer=True` subgraph has reached. `path` is innermost first."""
    found: dict[str, str] = {}
    if any(layout.is_memory(ns) for ns in ledger.namespaces()):
        for head in path:
            for entry, _ in steps(ledger, head, own_step=own_step and head is path[0], to_last_fork=True):
                if layout.is_memory(entry.ns):
                    found.setdefault(entry.ns, entry.id)
                if entry.origin and not entry.ns:
                    found = entry.origin.memory | found
    return found


def delta_history(ledger: Ledger, entry: Entry, channels: Sequence[str], load: Load) -> dict[str, Any]:
    """For each channel, its last full value before `entry` and the writes since, as savers give them."""
    branch = [*ledger.ancestry(entry)]
    history: dict[str, Any] = {channel: {} for channel in channels}
    lengths = dict.fromkeys(channels, len(branch))
    for channel in channels:
        if holder := ledger.first_holding(branch[1:], channel):
            values = checkpoints.values(ledger.checkpoint(holder, load, [layout.state_key(channel)]))
            history[channel]["seed"], lengths[channel] = values[channel], branch.index(holder) + 1
        elif branch[-1].parent_id and ledger.parent(branch[-1]) is None:
            raise DamagedError(
                f"`{channel}` is stored as changes, and the source has lost earlier ones. "
                "Pick another snapshot."
            )
    writes = ledger.writes_of(branch[1 : max(lengths.values(), default=0)])
    for channel, length in lengths.items():
        ran = [ancestor for child, ancestor in itertools.pairwise(branch[:length]) if not child.is_fork]
        history[channel]["writes"] = [
            (write.task_id, channel, load(write.blob))
            for ancestor in reversed(ran)
            for write in writes.get(ancestor.id, ())
            if write.channel == channel
        ]
    return history
