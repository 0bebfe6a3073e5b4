"""Tells whether a graph wrote a thread, since LangGraph stores no graph's identity with a checkpoint.

A checkpoint does hold the names of its nodes and keys. Code that has changed still knows most of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from forkpoint.graphs.middleware import hook_of
from forkpoint.graphs.program import Graph, node_names
from forkpoint.pregel import checkpoints, layout


@dataclass(frozen=True)
class Shape:
    """The nodes that a thread has reached, the keys that it has written and the tools that it has called."""

    nodes: frozenset[str]
    keys: frozenset[str]
    tools: frozenset[str] = frozenset()

    @classmethod
    def of(cls, checkpoint: Mapping[str, Any]) -> "Shape":
        # A name without triggers may be that of a `@task`.
        nodes = {name for name, triggers in layout.known_triggers(checkpoint).items() if triggers}
        nodes -= {layout.START, layout.END}
        nodes |= {send.node for send in layout.sends(checkpoint)}
        keys = {*filter(layout.is_state, checkpoints.versions(checkpoint))}
        if checkpoints.format_of(checkpoint) < 3:
            # Up to LangGraph 0.2, each node also had a channel of its own name.
            keys -= nodes
        return cls(frozenset(nodes), frozenset(keys))

    @classmethod
    def on_server(cls, snapshots: Sequence[Mapping[str, Any]], *, has_keys: bool) -> "Shape":
        """From an Agent Server's history. It gives an `@entrypoint`'s result as if that were the state."""
        nodes = {task["name"] for snapshot in snapshots for task in snapshot["tasks"]} - {layout.START}
        values = snapshots[-1]["values"]
        return cls(frozenset(nodes), frozenset(values if has_keys and isinstance(values, dict) else ()))

    def unknown_to(self, graph: Graph) -> "Shape":
        tools = self.tools and self.tools - tool_names(graph)
        return Shape(self.nodes.difference(graph.nodes), self.keys.difference(graph.channels), tools)

    def __len__(self) -> int:
        return len(self.nodes) + len(self.keys) + len(self.tools)

    def __str__(self) -> str:
        parts = [
            f"the {kind}{'s' if len(names) > 1 else ''} {_listed(names)}"
            for kind, names in (("node", self.nodes), ("key", self.keys), ("tool", self.tools))
            if names
        ]
        return " and ".join(parts)


def _listed(names: frozenset[str]) -> str:
    shown = ", ".join(f"`{name}`" for name in sorted(names)[:5])
    return f"{shown} and {len(names) - 5} more" if len(names) > 5 else shown


def could_have_written(graph: Graph, shape: Shape) -> bool:
    """Whether the differences are few enough to be changes to this graph's code."""
    unknown = shape.unknown_to(graph)
    # Middleware comes and goes without making an agent another one.
    nodes = {node for node in shape.nodes if not hook_of(node)}
    lost_nodes = nodes & unknown.nodes
    if nodes and lost_nodes == nodes:
        return len(nodes) == len(node_names(graph)) == 1 and not unknown.keys
    if shape.tools and shape.tools == unknown.tools and (unknown.nodes or unknown.keys):
        return False
    has_lost_middleware = bool(unknown.nodes and not lost_nodes and shape.tools)
    if has_lost_middleware or len(lost_nodes) + len(unknown.keys) <= 1:
        return True
    lost_shares = len(lost_nodes) / max(len(nodes), 1), len(unknown.keys) / max(len(shape.keys), 1)
    return max(lost_shares) <= 0.5 and min(lost_shares) < 0.5


def tool_names(graph: Graph) -> set[str]:
    return {name for node in graph.nodes.values() for name in getattr(node.bound, "tools_by_name", ())}
