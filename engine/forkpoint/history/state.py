"""The values of a snapshot, exactly as LangGraph's `get_state` gives them for its id."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from langgraph._internal._typing import MISSING
from langgraph.channels import BaseChannel, BinaryOperatorAggregate, DeltaChannel, LastValue
from langgraph.pregel._checkpoint import _replay

from forkpoint.errors import DamagedError
from forkpoint.graphs.program import Graph
from forkpoint.graphs.schema import state_channels
from forkpoint.history.point import History, Point
from forkpoint.stores import layout, lineage
from forkpoint.stores.ledger import Entry
from forkpoint.stores.records import Load, Write
from forkpoint.stores.skimming import Skimmer

Channels = dict[str, BaseChannel[Any, Any, Any]]
LASTING = (LastValue, BinaryOperatorAggregate, DeltaChannel)
"""The channels that change only when they are written to."""


def stored_as_changes(specs: Mapping[str, Any], checkpoint: Mapping[str, Any]) -> list[str]:
    """The channels whose value has to be rebuilt from their ancestors' writes."""
    return [
        name
        for name, spec in specs.items()
        if name not in checkpoint["channel_values"]
        and name in checkpoint["channel_versions"]
        and isinstance(spec, DeltaChannel | BinaryOperatorAggregate)
    ]


def caller_writes(writes: Iterable[Write]) -> list[Write]:
    """What a `Command` given as input left on a checkpoint. It counts as part of its state."""
    return [w for w in writes if w.task_id == layout.NULL_TASK and w.channel not in layout.CONTROL]


def restore(point: Point, specs: Channels, checkpoint: Mapping[str, Any], load: Load) -> Channels:
    """Live channels for a checkpoint. `load` must give objects that a reducer may change."""
    values = checkpoint["channel_values"]
    try:
        channels = {name: spec.from_checkpoint(values.get(name, MISSING)) for name, spec in specs.items()}
        if rebuilt := stored_as_changes(specs, checkpoint):
            for name, past in lineage.delta_history(point.ledger, point.entry, rebuilt, load).items():
                channels[name] = _replay(specs[name], past)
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


def _read(channels: Channels) -> dict[str, Any]:
    return {layout.state_key(name): c.get() for name, c in channels.items() if c.is_available()}


def _without_graph(point: Point, checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    # Up to LangGraph 0.2, each node also had a channel of its own name.
    nodes = checkpoint["versions_seen"] if checkpoint["v"] < 3 else ()
    found = {
        layout.state_key(name): value.value if isinstance(value, layout.DeltaSnapshot) else value
        for name, value in checkpoint["channel_values"].items()
        if layout.is_state(name) and name not in nodes and name != layout.PREVIOUS
    }
    missing = inexact(point)
    for name, past in lineage.delta_history(point.ledger, point.entry, missing, point.codec.fresh).items():
        seed = past.get("seed", [])
        parts = [
            seed.value if isinstance(seed, layout.DeltaSnapshot) else seed,
            *(w[2] for w in past["writes"]),
        ]
        found[name] = [item for part in parts for item in (part if isinstance(part, list) else [part])]
    return found


def inexact(point: Point) -> list[str]:
    """Keys that only the graph's reducer can rebuild. Without it they show their writes, appended."""
    if point.graph:
        return []
    counted = point.ledger.metadata(point.entry).get(layout.DELTA_COUNTERS)
    stored, versions = point.checkpoint["channel_values"], point.checkpoint["channel_versions"]
    return (
        [name for name in counted if name in versions and name not in stored]
        if isinstance(counted, dict)
        else []
    )


def keyed(point: Point, load: Load | None = None) -> dict[str, Any]:
    """The values by key; a bare list goes by `messages`. With no `load`, objects may stay packed."""
    if load is None and "values" in point.cache:
        cached: dict[str, Any] = point.cache["values"]
        return cached
    checkpoint, graph = point.load(load) if load else point.checkpoint, point.graph
    if graph is None:
        found = _without_graph(point, checkpoint)
    elif stored_as_changes(specs := _shown(graph), checkpoint) or caller_writes(point.writes):
        found = _read(restore(point, specs, point.load(point.codec.fresh), point.codec.fresh))
        found = found if load else point.codec.freeze(found)
    else:
        found = _read(restore(point, specs, checkpoint, point.codec.fresh))
    if load is None:
        point.cache["values"] = found
    return found


def values(point: Point) -> Any:
    """The caller's own copy, in the state's own shape."""
    found = point.codec.copy(keyed(point))
    if point.graph:
        whole = point.graph.stream_channels_asis
    else:
        whole = next((n for n in (layout.ROOT, layout.END) if n in point.checkpoint["channel_versions"]), "")
    return found.get(layout.state_key(whole)) if whole and isinstance(whole, str) else found


def _is_input_only(point: Point, specs: Channels, parents_writes: Sequence[Write]) -> bool:
    """An input waits outside the state, so its checkpoint has its parent's values and need not be read."""
    writes = point.writes
    is_input = bool(writes) and all(write.task_path == layout.pull_path(layout.START) for write in writes)
    all_last = bool(specs) and all(type(spec) in LASTING for spec in specs.values())
    return is_input and all_last and not parents_writes and not point.entry.is_fork


def scan(history: History, entries: Sequence[Entry], load: Load) -> Iterator[tuple[Entry, dict[str, Any]]]:
    """Each readable entry of one namespace with its values, which hold only until the next is asked for."""
    ledger, codec = history.ledger, history.codec
    writes = (
        ledger.all_writes(entries[0].ns) if len(entries) > 3 else {e.id: ledger.writes(e) for e in entries}
    )
    load = Skimmer(codec, load)
    deltas: Channels = {}
    deltas_at = None
    last: tuple[str, dict[str, Any]] | None = None
    for entry in entries:
        point = Point(history, entry)
        vars(point)["writes"] = writes.get(entry.id, [])
        try:
            specs = _shown(point.graph) if point.graph else {}
            changing: Channels = {
                name: spec for name, spec in specs.items() if isinstance(spec, DeltaChannel)
            }
            if last and entry.parent_id == last[0] and _is_input_only(point, specs, writes.get(last[0], ())):
                found, deltas_at = last[1], entry.id if deltas_at == last[0] else None
            elif not changing or caller_writes(point.writes):
                found = keyed(point, load)
            else:
                checkpoint = point.load(load)
                rebuilt = stored_as_changes(changing, checkpoint)
                # One step on from the last entry needs only that step's writes, not the whole history.
                if entry.parent_id == deltas_at and not entry.is_fork and {*rebuilt} == changing.keys():
                    for name in rebuilt:
                        since = [w for w in writes.get(entry.parent_id or "", ()) if w.channel == name]
                        deltas[name].replay_writes([("", name, codec.fresh(w.blob)) for w in since])  # type: ignore[attr-defined]
                else:
                    deltas = restore(point, changing, point.load(codec.fresh), codec.fresh)
                deltas_at = entry.id
                others = {name: spec for name, spec in specs.items() if name not in changing}
                found = _read(restore(point, others, checkpoint, codec.fresh) | deltas)
        except DamagedError:
            continue
        last = entry.id, found
        yield entry, found
