"""The values of many snapshots in a row, for much less than reading each alone would cost."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from forkpoint.errors import DamagedError
from forkpoint.history import state
from forkpoint.history.point import History, Point
from forkpoint.history.state import Channels
from forkpoint.history.tree import Entry
from forkpoint.pregel import layout
from forkpoint.pregel.compat import DeltaChannel
from forkpoint.sources.rows import Keys, Load, Write
from forkpoint.values.skimming import Skimmer


def scan(
    history: History, entries: Sequence[Entry], load: Load, keys: Keys
) -> Iterator[tuple[Entry, dict[str, Any]]]:
    """Each readable entry with the values of at least these keys. They hold until the next is asked for."""
    ledger = history.ledger
    reading = _Reading(ledger.writes_of(entries), Skimmer(history.codec, load), keys)
    for entry, decode in zip(entries, ledger.checkpoints(entries, keys), strict=True):
        try:
            found = reading.values(Point(history, entry, decode))
        except DamagedError:
            continue
        yield entry, history.codec.masked(found)


class _Reading:
    def __init__(self, writes: Mapping[str, list[Write]], load: Load, keys: Keys) -> None:
        self._writes, self._load, self._keys = writes, load, keys
        self._last_id = ""
        """The entry that the next three belong to."""
        self._specs: Channels = {}
        self._values: dict[str, Any] = {}
        self._deltas: Channels = {}

    def values(self, point: Point) -> dict[str, Any]:
        entry = point.entry
        vars(point)["writes"] = self._writes.get(entry.id, [])
        follows = entry.parent_id == self._last_id and not entry.is_fork
        since = self._writes.get(self._last_id, []) if follows else None
        self._last_id = ""
        if since != [] or not self._is_input_only(point):
            self._read(point, since)
        self._last_id = entry.id
        return self._values

    def _is_input_only(self, point: Point) -> bool:
        """An input waits outside the state, so its checkpoint has its parent's values."""
        start = layout.pull_path(layout.START)
        is_input = bool(point.writes) and all(write.task_path == start for write in point.writes)
        return is_input and bool(point.graph) and all(type(s) in state.LASTING for s in self._specs.values())

    def _read(self, point: Point, since: list[Write] | None) -> None:
        """`since` are the writes that lead here from the last entry, if any do."""
        checkpoint, fresh = point.load(self._load), point.codec.fresh
        self._specs = specs = state.specs_of(point, checkpoint, self._keys)
        changing = state.stored_as_changes(specs, checkpoint)
        is_given = bool(state.caller_writes(point.writes))
        if changing and since is not None and not is_given and self._deltas.keys() >= {*changing}:
            # One step on from the last entry needs only that step's writes, not the whole history.
            live = {name: self._deltas[name] for name in changing}
            try:
                for name, channel in live.items():
                    channel.replay_writes([("", name, fresh(w.blob)) for w in since if w.channel == name])  # type: ignore[attr-defined]
            except Exception:  # The user's reducer. Reading this entry alone tells which key it spoils.
                return self._read(point, None)
        else:
            needed = specs if is_given else {name: specs[name] for name in changing}
            live = state.rebuilt(point, needed, checkpoint) or {}
        # A caller's writes count for this snapshot alone. The next one has them as its parent's.
        self._deltas = {n: c for n, c in live.items() if isinstance(c, DeltaChannel) and not is_given}
        others = {name: spec for name, spec in specs.items() if name not in live}
        channels = state.readable(point, others, checkpoint) | live
        self._values = state.as_stored(point, checkpoint, self._load) | state.read(
            {name: channels[name] for name in specs}
        )
