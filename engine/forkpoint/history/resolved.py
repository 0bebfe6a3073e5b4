"""The values of delta channels that came with an export, for a reader without the graph's reducers.

Each snapshot has one event, which holds a patch to its parent's values.
"""

from typing import Any

from forkpoint.errors import DamagedError
from forkpoint.history.point import History, Point
from forkpoint.history.tree import Entry
from forkpoint.sources.rows import Blob
from forkpoint.values import patches

EVENT = "resolved"


class _Resolved:
    def __init__(self, history: History) -> None:
        self._ledger = ledger = history.ledger
        events = ledger.layers[0].events(ledger.thread, [EVENT])
        self.blobs: dict[str, Blob] = {event.checkpoint_id: event.blob for event in events}
        self._last: tuple[str, dict[str, Any]] = "", {}
        """Neighbours are mostly read in a row."""

    def at(self, entry: Entry) -> dict[str, Any]:
        (known_id, known), found, pending = self._last, {}, []
        for each in self._ledger.ancestry(entry):
            if each.id == known_id:
                found = known
                break
            if each.id not in self.blobs:
                raise ValueError("an earlier snapshot is missing")
            pending.append(patch := self._ledger.codec.packed(self.blobs[each.id]))
            if "value" in patch:
                break
        for patch in reversed(pending):
            found = patches.applied(found, patch)
        self._last = entry.id, found
        return {**found}


def _of(history: History) -> _Resolved:
    return history.derived(EVENT, lambda: _Resolved(history))


def has_values(history: History, entry: Entry) -> bool:
    return entry.id in _of(history).blobs


def values(point: Point) -> dict[str, Any]:
    """By key, with their objects still packed and never to be changed. Empty if none came."""
    try:
        return _of(point.history).at(point.entry) if has_values(point.history, point.entry) else {}
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise DamagedError(f"This snapshot's export is damaged ({error}). Ask for a new one.") from error
