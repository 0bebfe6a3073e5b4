"""Takes out of a stored join the nodes that arrived only later.

LangGraph saves in the background by default, and hands its saver the join's own set. If the next step ends
before that is encoded, the checkpoint holds that step's arrivals too. A run from it would pass the join
early, and then again.
"""

import itertools
from typing import Any

from forkpoint.history.ledger import Ledger
from forkpoint.history.tree import Entry
from forkpoint.pregel import checkpoints, layout


def drop_early_arrivals(checkpoint: dict[str, Any], ledger: Ledger, entry: Entry) -> bool:
    """Says whether the checkpoint had to change. Forkpoint's own runs save each step before the next."""
    values, changed = checkpoints.values(checkpoint), False
    for join in () if entry.ours else [*filter(layout.is_join, values)]:
        arrived, released = layout.unwrap_deferred(values[join])
        nodes = {*arrived} if isinstance(arrived, set | list) else set()
        if early := {node for node in nodes if _is_early(node, join, checkpoint, ledger, entry)}:
            values[join] = nodes - early if released is None else [nodes - early, released]
            changed = True
    return changed


def _passed_at(checkpoint: dict[str, Any], join: str) -> Any:
    """The version that the join had when its node last ran, if it has."""
    return checkpoints.seen(checkpoint).get(layout.target(join) or "", {}).get(join)


def _is_early(node: str, join: str, checkpoint: dict[str, Any], ledger: Ledger, entry: Entry) -> bool | None:
    """None if the history cannot tell."""
    triggers, passed = checkpoints.seen(checkpoint).get(node), _passed_at(checkpoint, join)
    if triggers is None:
        return True
    if passed is None or not triggers or any(version >= passed for version in triggers.values()):
        return False
    # No edge has started the node since the join's own node ran. A `Send` or an update shows only in writes.
    load, later = ledger.codec.packed, checkpoint
    for child, parent in itertools.pairwise(ledger.ancestry(entry)):
        earlier = ledger.checkpoint(parent, load, keys=())
        if checkpoints.versions(earlier).get(join) != checkpoints.versions(later).get(join):
            if ledger.kind(child) not in ("loop", "input") or ledger.step(child) != ledger.step(parent) + 1:
                return None
            if any(write.channel == join and load(write.blob) == node for write in ledger.writes(parent)):
                return False
        has_run = _passed_at(earlier, join) != _passed_at(later, join)
        # The join's node emptied it if it was full. Otherwise another edge had started that node.
        if has_run and layout.is_ready(join, checkpoints.values(earlier).get(join)):
            answers = {_is_early(each, join, earlier, ledger, parent) for each in layout.joined(join)}
            if True not in answers:
                return None if None in answers else True
        later = earlier
    return None
