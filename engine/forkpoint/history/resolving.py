"""Works out the delta channels of every snapshot, in the form that `history/resolved.py` reads."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.channels import BinaryOperatorAggregate

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.history import resolved, scanning, state
from forkpoint.history.point import History, Point
from forkpoint.history.tree import Entry
from forkpoint.pregel import layout
from forkpoint.pregel.compat import DeltaChannel
from forkpoint.sources.rows import Keys
from forkpoint.values import patches
from forkpoint.values.codec import Codec, Packed


class _Freezer:
    """`Codec.freeze` for the states of neighbouring snapshots, which encodes a message only once."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._known: dict[int, tuple[BaseMessage, dict[str, Any], Any]] = {}

    def __call__(self, values: dict[str, Any]) -> dict[str, Any]:
        earlier, self._known = self._known, {}

        def item(value: Any) -> Any:
            known = earlier.get(id(value))
            # A reducer may change a message in place.
            if known is None or vars(value) != known[1]:
                if type(value) is Packed:
                    return value
                known = value, copy.deepcopy(vars(value)), self._codec.freeze(value)
            self._known[id(value)] = known
            return known[2]

        def frozen(value: Any) -> Any:
            if type(value) is list and all(issubclass(k, BaseMessage | Packed) for k in {*map(type, value)}):
                return [*map(item, value)]
            return self._codec.freeze(value)

        return {key: frozen(value) for key, value in values.items()}


def frozen_states(
    history: History, entries: Sequence[Entry], keys: Keys = None
) -> Iterator[tuple[Entry, dict[str, Any]]]:
    """What `state.keyed` gives for each readable entry, for much less than reading each alone."""
    freeze = _Freezer(history.codec)
    for entry, values in scanning.scan(history, entries, history.codec.packed, keys):
        try:
            frozen = freeze(values)
        except ForkpointError:  # A reducer has made a value that no checkpoint can hold.
            continue
        yield entry, frozen


def _keys(history: History, entry: Entry) -> dict[str, bool]:
    """The keys with a reducer, and whether each is stored as changes. Empty if none is."""
    point = Point(history, entry)
    try:
        if not point.graph:
            return dict.fromkeys(resolved.values(point), True)
    except DamagedError:
        return {}
    keys = {
        layout.state_key(name): isinstance(spec, DeltaChannel)
        for name, spec in point.graph.channels.items()
        if isinstance(spec, DeltaChannel | BinaryOperatorAggregate)
    }
    return keys if any(keys.values()) else {}


def _may_be_unwritten(value: Any) -> bool:
    """Until its first write, a key with a reducer has an empty value that no checkpoint holds."""
    return type(value) in (list, dict, set, str, int, float) and not value


def patches_of(history: History, ns: str) -> Iterator[tuple[Entry, patches.Patch]]:
    """A patch for each snapshot whose delta channels are known exactly."""
    ledger = history.ledger
    keys = {entry: own for entry in ledger.ordered(ns) if (own := _keys(history, entry))}
    bases: dict[str | None, dict[str, Any]] = {}
    for entry, values in frozen_states(history, [*keys], {key for own in keys.values() for key in own}):
        bases[entry.id] = {
            key: values[key]
            for key, is_delta in keys[entry].items()
            if key in values and (is_delta or _may_be_unwritten(values[key]))
        }
        yield entry, patches.between(bases.get(entry.parent_id), bases[entry.id])
        if (parent := ledger.parent(entry)) and len(ledger.children(parent)) == 1:
            bases.pop(parent.id, None)


def unresolved(history: History) -> list[str]:
    """The keys that an export cannot carry exactly, since the graph that wrote them is not open."""
    found: set[str] = set()
    for ns in history.ledger.namespaces():
        # Now and then a checkpoint holds a delta channel in full, so the last one alone may not tell.
        for entry in history.ledger.ordered(ns)[-2:]:
            try:
                found.update(state.inexact(Point(history, entry)))
            except DamagedError:
                continue
    return sorted(found)
