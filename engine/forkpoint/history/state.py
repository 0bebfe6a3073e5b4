"""The values of a snapshot, exactly as LangGraph's `get_state` gives them for its id."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from langgraph.channels import BaseChannel, BinaryOperatorAggregate, LastValue

from forkpoint.errors import DamagedError
from forkpoint.graphs.program import Graph
from forkpoint.graphs.schema import state_channels
from forkpoint.history import lineage, resolved
from forkpoint.history.point import Point
from forkpoint.pregel import checkpoints, layout
from forkpoint.pregel.compat import MISSING, DeltaChannel, replayed
from forkpoint.sources.rows import Keys, Load, Write
from forkpoint.values import diff
from forkpoint.values.encoding import fingerprint, unreadable

Channels = dict[str, BaseChannel[Any, Any, Any]]
LASTING = (LastValue, BinaryOperatorAggregate, DeltaChannel)
"""The channels that change only when they are written to."""


def stored_as_changes(specs: Mapping[str, Any], checkpoint: Mapping[str, Any]) -> list[str]:
    """The channels whose value has to be rebuilt from their ancestors' writes."""
    return [
        name
        for name, spec in specs.items()
        if name not in checkpoints.values(checkpoint)
        and name in checkpoints.versions(checkpoint)
        and isinstance(spec, DeltaChannel | BinaryOperatorAggregate)
    ]


def caller_writes(writes: Iterable[Write]) -> list[Write]:
    """What a `Command` given as input left on a checkpoint. It counts as part of its state."""
    return [w for w in writes if w.task_id == layout.NULL_TASK and w.channel not in layout.CONTROL]


def restore(point: Point, specs: Channels, checkpoint: Mapping[str, Any], load: Load) -> Channels:
    """Live channels for a checkpoint. `load` must give objects that a reducer may change."""
    values = checkpoints.values(checkpoint)
    try:
        channels = {name: spec.from_checkpoint(values.get(name, MISSING)) for name, spec in specs.items()}
        if names := stored_as_changes(specs, checkpoint):
            for name, past in lineage.delta_history(point.ledger, point.entry, names, load).items():
                channels[name] = replayed(specs[name], past)
        given = caller_writes(point.writes)
        for name in {write.channel for write in given} & channels.keys():
            channels[name].update([load(write.blob) for write in given if write.channel == name])
    except DamagedError:
        raise
    except Exception as error:
        raise DamagedError(
            f"The graph's reducers fail on this snapshot: {error!r}. Has the state's schema changed?"
        ) from error
    return channels


@functools.lru_cache(32)
def _shown(graph: Graph) -> Channels:
    names, channels = graph.stream_channels_asis, state_channels(graph)
    return {
        name: channels[name] for name in ([names] if isinstance(names, str) else names) if name in channels
    }


def read(channels: Channels) -> dict[str, Any]:
    return {layout.state_key(name): c.get() for name, c in channels.items() if c.is_available()}


def _appended(start: Any, writes: Sequence[Any]) -> list[Any]:
    return [item for part in (start, *writes) for item in (part if isinstance(part, list) else [part])]


def specs_of(point: Point, checkpoint: Mapping[str, Any], keys: Keys = None) -> Channels:
    """The channels that show. Without the graph, only stand-ins for those that are stored as changes."""
    if point.graph:
        return {name: spec for name, spec in _shown(point.graph).items() if layout.is_among(name, keys)}
    if resolved.has_values(point.history, point.entry):
        return {}
    versions, stored = checkpoints.versions(checkpoint), checkpoints.values(checkpoint)
    absent = [
        name
        for name in versions
        if name not in stored and layout.is_state(name) and layout.is_among(name, keys)
    ]
    counted = point.ledger.metadata(point.entry).get(layout.DELTA_COUNTERS) if absent else None
    return {name: DeltaChannel(_appended) for name in absent if isinstance(counted, dict) and name in counted}


def inexact(point: Point) -> list[str]:
    """Keys that only the graph's reducer can rebuild. Without it they show their writes, appended."""
    return [] if point.graph else [*specs_of(point, point.checkpoint)]


def as_stored(point: Point, checkpoint: Mapping[str, Any], load: Load | None = None) -> dict[str, Any]:
    """The values that need no graph. With one there are none, since its channels give them all.

    `load` is the one that decoded the checkpoint, unless its objects are still packed.
    """
    if point.graph:
        return {}
    exported = {
        key: load(("msgpack", fingerprint(value))) if load else value
        for key, value in resolved.values(point).items()
    }
    # Up to LangGraph 0.2, each node also had a channel of its own name.
    nodes = checkpoints.seen(checkpoint) if checkpoints.format_of(checkpoint) < 3 else ()
    return {
        layout.state_key(name): value.value if isinstance(value, layout.DeltaSnapshot) else value
        for name, value in checkpoints.values(checkpoint).items()
        if layout.is_state(name) and name not in nodes and name != layout.PREVIOUS
    } | exported


def rebuilt(point: Point, specs: Channels, checkpoint: Mapping[str, Any]) -> Channels | None:
    """Live channels with objects of their own, if reducers have to run to give the values."""
    if not specs or not (stored_as_changes(specs, checkpoint) or caller_writes(point.writes)):
        return None
    return readable(point, specs, point.load(point.codec.fresh))


def whole(point: Point, specs: Channels) -> Channels:
    """As `restore`, for storing again. A value that a run would lack stays as it is, to be edited."""
    codec, stored = point.codec, checkpoints.values(point.checkpoint)
    own = {name: stored[name] for name in specs.keys() & stored.keys()}
    try:
        values = codec.copy(own, runnable=True)
        return restore(point, specs, checkpoints.with_values(point.checkpoint, values), codec.runnable)
    except DamagedError:
        return restore(point, specs, checkpoints.with_values(point.checkpoint, codec.copy(own)), codec.fresh)


def readable(point: Point, specs: Channels, checkpoint: Mapping[str, Any]) -> Channels:
    """As `restore`, for reading: a key that cannot be rebuilt holds the reason, and spoils no other."""
    try:
        return restore(point, specs, checkpoint, point.codec.fresh)
    except DamagedError as error:
        if len(specs) == 1:
            return {name: LastValue[Any](object).from_checkpoint(unreadable(str(error))) for name in specs}
    return {name: readable(point, {name: spec}, checkpoint)[name] for name, spec in specs.items()}


def keyed(point: Point, load: Load | None = None) -> dict[str, Any]:
    """The values by key, for showing; a bare list goes by `messages`. With no `load`, objects stay packed."""
    shown: dict[str, Any] = point.codec.masked(_keyed(point, load))
    return shown


def _keyed(point: Point, load: Load | None = None) -> dict[str, Any]:
    if load is None and "values" in point.cache:
        cached: dict[str, Any] = point.cache["values"]
        return cached
    checkpoint = point.load(load) if load else point.checkpoint
    specs = specs_of(point, checkpoint)
    if live := rebuilt(point, specs, checkpoint):
        found = read(live) if load else point.codec.freeze(read(live))
    else:
        found = read(readable(point, specs, checkpoint))
    found = as_stored(point, checkpoint, load) | found
    if load is None:
        point.cache["values"] = found
    return found


def editable(point: Point) -> dict[str, Any]:
    """The values by key, and the input that waits here, if one does."""
    stored = checkpoints.values(point.checkpoint)
    return keyed(point) | (
        {layout.START: point.codec.masked(stored[layout.START])} if layout.START in stored else {}
    )


def changes(before: Point | None, after: Point) -> Iterator[diff.Change]:
    """A waiting input counts only if both have one. Otherwise it has just arrived, or is in the values."""
    old, new = editable(before) if before else {}, editable(after)
    if layout.START not in old or layout.START not in new:
        old.pop(layout.START, None)
        new.pop(layout.START, None)
    return diff.changes(old, new, after.codec)


def values(point: Point) -> Any:
    """The caller's own copy, in the state's own shape."""
    found = point.codec.copy(_keyed(point))
    if point.graph:
        whole = point.graph.stream_channels_asis
    else:
        whole = next(
            (n for n in (layout.ROOT, layout.END) if n in checkpoints.versions(point.checkpoint)), ""
        )
    return found.get(layout.state_key(whole)) if whole and isinstance(whole, str) else found
