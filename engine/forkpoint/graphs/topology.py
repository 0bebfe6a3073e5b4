"""Which node leads to which: from the graph's definition, from recorded steps, or both."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from langgraph.pregel import Pregel

from forkpoint.graphs.program import Graph, Path, Program, node_names, qualified
from forkpoint.pregel.layout import END, START


@dataclass(frozen=True)
class Edge:
    start: str
    end: str
    kind: str
    """`edge`, `join`, `router`, `command`, or `seen` for one that only recorded steps show."""
    label: str = ""


@dataclass(frozen=True)
class Node:
    name: str
    """With the nodes that enclose it, as in `research:search`."""
    pauses_before: bool = False
    pauses_after: bool = False


@dataclass(frozen=True)
class Topology:
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]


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


def _drawn(path: Path, graph: Graph) -> Iterator[Node | Edge]:
    edges = edges_of(graph)
    leaving = {edge.start for edge in edges}
    edges += [Edge(node, END, "edge") for node in node_names(graph) if node not in leaving]
    for name in (START, *node_names(graph), END):
        before, after = (
            name not in (START, END) and (pauses == "*" or name in pauses)
            for pauses in (graph.interrupt_before_nodes, graph.interrupt_after_nodes)
        )
        yield Node(qualified(path, name), before, after)
        inner = graph.nodes[name].subgraphs if name in graph.nodes else ()
        if inner and isinstance(inner[0], Pregel) and inner[0] is not graph and len(path) < 4:
            yield from _drawn((*path, name), inner[0])
    for edge in edges:
        yield Edge(qualified(path, edge.start), qualified(path, edge.end), edge.kind, edge.label)


def topology(program: Program | None, seen: Iterable[tuple[tuple[str, ...], tuple[str, ...]]]) -> Topology:
    """`seen` pairs the nodes of a step with those of the next. It adds what a definition leaves open."""
    parts = [*_drawn((), program.graph)] if program else []
    nodes = {part.name: part for part in parts if isinstance(part, Node)}
    edges = [part for part in parts if isinstance(part, Edge)]
    known = {(edge.start, edge.end) for edge in edges}
    # Steps with one maker are certain, so they come first and explain the parallel ones.
    for starts, ends in sorted(set(seen), key=lambda pair: (len(pair[0]), pair)):
        for end in ends:
            if program and not {*starts, end} <= nodes.keys():
                continue
            if not any((start, end) in known for start in starts):
                known.update((start, end) for start in starts)
                edges += [Edge(start, end, "seen") for start in starts]
                nodes.update({name: Node(name) for name in (*starts, end) if name not in nodes})
    return Topology(tuple(nodes.values()), tuple(edges))
