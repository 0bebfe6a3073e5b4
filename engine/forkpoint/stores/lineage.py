"""What belongs to one branch: its steps, its subgraphs' memory, and the history of its delta channels."""

from collections.abc import Iterator, Sequence
from typing import Any

from forkpoint.errors import DamagedError
from forkpoint.stores import layout
from forkpoint.stores.ledger import Entry, Ledger
from forkpoint.stores.records import Load

_NOT_A_STEP = frozenset({"update", "fork"})


def steps(
    ledger: Ledger, head: Entry, *, own_step: bool, to_last_fork: bool = False
) -> Iterator[tuple[Entry, bool]]:
    """Every checkpoint that leads to `head`, subgraphs included, newest first.

    With each comes whether the step that ran from it counts on this branch. It does not where the
    branch forked off instead. `own_step` says that for `head` itself.
    """
    by_enclosing: dict[str, dict[str, list[Entry]]] = {}
    for ns in ledger.namespaces():
        entries = ledger.entries(ns).values() if ns else ()
        ledger.read_metadata(entries)
        for entry in sorted(entries, key=lambda entry: (entry.ours, entry.id)):
            if outer := layout.enclosing(ledger.metadata(entry)):
                by_enclosing.setdefault(outer[1], {}).setdefault(ns, []).append(entry)
    seen: set[str] = set()

    def walk(start: Entry, ran: bool) -> Iterator[tuple[Entry, bool]]:
        counts, child = ran, None
        for entry in ledger.ancestry(start):
            if entry.id in seen:
                return
            seen.add(entry.id)
            if ran:
                for inner in by_enclosing.get(entry.id, {}).values():
                    # A source may have run this step twice. The child saw only what came before it.
                    before = [e for e in inner if child is None or child.ours or e.id < child.id]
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
    history: dict[str, Any] = {channel: {"writes": []} for channel in channels}
    open_channels = set(channels)
    child = entry
    for ancestor in ledger.ancestry(entry):
        if ancestor is entry:
            continue
        if not child.is_fork:
            for write in reversed(ledger.writes(ancestor)):
                if write.channel in open_channels:
                    history[write.channel]["writes"].append((write.task_id, write.channel, load(write.blob)))
        values = ledger.checkpoint(ancestor, load)["channel_values"]
        for channel in open_channels & values.keys():
            history[channel]["seed"] = values[channel]
        open_channels -= values.keys()
        child = ancestor
        if not open_channels:
            break
    if open_channels and child.parent_id and ledger.parent(child) is None:
        raise DamagedError(
            f"`{min(open_channels)}` is stored as changes, and the source has lost earlier ones. "
            "Pick another snapshot."
        )
    for found in history.values():
        found["writes"].reverse()
    return history
