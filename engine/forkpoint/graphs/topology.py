"""Which node leads to which: from the graph's definition, from recorded steps, or both.

A subgraph or subagent is a box. A key names a node with the boxes around it: `research:search` is a node
of the subgraph `research`, and `tools|ops:model` is one of the subagent `ops` that the node `tools` calls.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias
from urllib.parse import quote, unquote

from forkpoint.graphs.callees import callees
from forkpoint.graphs.program import Graph, Program, node_names
from forkpoint.pregel.layout import END, START

Succession: TypeAlias = tuple[tuple[str, ...], tuple[str, ...]]
"""The nodes of a step, and those of the next."""

_DEEPEST = 5


@dataclass(frozen=True)
class Edge:
    start: str
    end: str
    kind: str
    """`edge`, `join`, `router`, `command`, `call` to a subagent, or `seen` if only recorded steps show it."""
    label: str = ""


@dataclass(frozen=True)
class Node:
    key: str
    pauses_before: bool = False
    pauses_after: bool = False


@dataclass(frozen=True)
class Topology:
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]


def key_of(box: str, node: str, agent: str = "") -> str:
    """With `agent`, the key of that subagent's box. LangGraph allows no `:` or `|` in a node's name."""
    own = f"{node}|{quote(agent, errors='replace')}" if agent else node
    return f"{box}:{own}" if box else own


def parts_of(key: str) -> tuple[str, str, str]:
    """What `key_of` was given."""
    box, _, own = key.rpartition(":")
    node, _, agent = own.partition("|")
    return box, node, unquote(agent)


def name_of(key: str) -> str:
    """The node's name for a breakpoint, which holds for every subagent that has such a node."""
    return re.sub(r"\|[^:]*", "", key)


def edges_of(graph: Graph) -> list[Edge]:
    builder = getattr(graph, "builder", None)
    if builder is None:
        return [Edge(*pair, "edge") for n in node_names(graph) for pair in ((START, n), (n, END))]
    edges = [Edge(start, end, "edge") for start, end in sorted(builder.edges)]
    edges += [Edge(start, end, "join") for starts, end in sorted(builder.waiting_edges) for start in starts]
    for start, branches in builder.branches.items():
        for branch in branches.values():
            ends = (branch.ends or {}).items()
            edges += [Edge(start, end, "router", "" if label == end else str(label)) for label, end in ends]
    for start, spec in builder.nodes.items():
        labels = spec.ends if isinstance(spec.ends, dict) else dict.fromkeys(spec.ends or (), "")
        edges += [Edge(start, end, "command", label or "") for end, label in labels.items()]
    return edges


def reaches(edges: Iterable[Edge], start: str, avoiding: Collection[str]) -> set[str]:
    """The nodes that can run after `start` without passing through `avoiding`."""
    onward: dict[str, list[str]] = {}
    for edge in edges:
        onward.setdefault(edge.start, []).append(edge.end)
    found, waiting = set(), [start]
    while waiting:
        for node in onward.get(waiting.pop(), ()):
            if node not in found and node not in avoiding:
                found.add(node)
                waiting.append(node)
    return found


def boxes(program: Program, entered: Collection[str]) -> dict[str, Graph]:
    """The root graph and all that its code shows it can run, by key. `entered` are known to have run."""

    def walk(box: str, chain: list[Graph]) -> Iterator[tuple[str, Graph]]:
        yield box, chain[-1]
        for node in node_names(chain[-1]) if len(chain) < _DEEPEST else ():
            for name, inner, only_offered in callees(program, chain[-1], node):
                key = key_of(box, node, name)
                if (key in entered or not only_offered) and not any(inner is outer for outer in chain):
                    yield from walk(key, [*chain, inner])

    return dict(walk("", [program.graph]))


def _defined(box: str, graph: Graph) -> tuple[list[Node], list[Edge]]:
    edges, nodes = edges_of(graph), [Node(key_of(box, START))]
    routed = getattr(getattr(graph, "builder", None), "branches", {})
    leaving = {edge.start for edge in edges} | {node for node, routers in routed.items() if routers}
    edges += [Edge(node, END, "edge") for node in node_names(graph) if node not in leaving]
    for name in node_names(graph):
        before, after = (
            pauses == "*" or name in pauses
            for pauses in (graph.interrupt_before_nodes, graph.interrupt_after_nodes)
        )
        nodes.append(Node(key_of(box, name), before, after))
    nodes.append(Node(key_of(box, END)))
    return nodes, [Edge(key_of(box, e.start), key_of(box, e.end), e.kind, e.label) for e in edges]


def topology(program: Program | None, seen: Mapping[str, Iterable[Succession]]) -> Topology:
    """`seen` holds a thread's steps by box. It adds the edges and the boxes that the code leaves open."""
    defined = boxes(program, seen) if program else {}
    nodes: dict[str, Node] = {}
    edges: list[Edge] = []
    for box, graph in defined.items():
        own_nodes, own_edges = _defined(box, graph)
        nodes |= {node.key: node for node in own_nodes}
        edges += own_edges
    known = {(edge.start, edge.end) for edge in edges}
    for box in sorted({*defined, *seen}, key=len):
        outer, caller, agent = parts_of(box)
        if box and outer in defined and key_of(outer, caller) not in nodes:
            continue
        # A node that has not finished yet is known only by the subgraph that it runs.
        for key in filter(None, (key_of(outer, caller), box)):
            nodes.setdefault(key, Node(key))
        if agent:
            edges.append(Edge(key_of(outer, caller), box, "call"))
        # Steps with one maker are certain, so they come first and explain the parallel ones.
        for before, after in sorted({*seen.get(box, ())}, key=lambda pair: (len(pair[0]), pair)):
            starts = [key_of(box, node) for node in before]
            for end in (key_of(box, node) for node in after):
                if box in defined and not {*starts, end} <= nodes.keys():
                    continue
                if not any((start, end) in known for start in starts):
                    known.update((start, end) for start in starts)
                    edges += [Edge(start, end, "seen") for start in starts]
                    nodes.update({key: Node(key) for key in (*starts, end) if key not in nodes})
    return Topology(tuple(nodes.values()), tuple(edges))
