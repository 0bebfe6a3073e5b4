"""Fits an Agent Server's JSON snapshots to the local graph: its types, joins and deferred nodes."""

from collections.abc import Mapping
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.graphs.program import Program
from forkpoint.stores import layout
from forkpoint.stores.codec import Codec
from forkpoint.travel.conform import conform


def adopt(
    program: Program | None,
    codec: Codec,
    ns: str,
    values: dict[str, Any],
    ran: list[str],
    before: Mapping[str, Any] | None,
) -> dict[str, Any]:
    graph = program.at(ns, {"channel_versions": values, "versions_seen": {}}) if program else None
    builder = getattr(graph, "builder", None)
    if graph is None or builder is None:
        return values
    for name in values.keys() & schema.state_channels(graph).keys():
        hint = schema.state_hint(graph, name)
        if not schema.holds_messages(hint, graph.channels[name]):
            try:
                values[name] = codec.freeze(conform(values[name], hint, schema.NOTHING, (name,), codec))
            except ForkpointError:
                continue
    for name, channel in graph.channels.items():
        node, is_deferred = layout.target(name), schema.is_deferred(channel)
        earlier = None if node in ran else (before or {}).get(name)
        if node and layout.is_join(name):
            arrived = {
                *((earlier[0] if is_deferred else earlier) if earlier else ()),
                *({*name.split(":")[1].split("+")} & {*ran}),
            }
            values[name] = [arrived, layout.trigger(node) in values] if is_deferred else arrived
        elif (
            node
            and is_deferred
            and (name in values or earlier or any((n, node) in builder.edges for n in ran))
        ):
            values[name] = [None, name in values]
    return values
