"""Draws a topology as Graphviz DOT. Names appear only as escaped labels, never as identifiers."""

from collections.abc import Mapping
from dataclasses import dataclass

import graphviz

from forkpoint.graphs.topology import Topology
from forkpoint.pregel.layout import END, START

_INK, _LINE, _FILL = "#1f2430", "#8a91a0", "#f3f4f8"
_FONT = "Helvetica"


@dataclass(frozen=True)
class Diagram:
    dot: str
    ids: Mapping[str, str]
    """The SVG element id of each node, by its full name."""
    edge_ids: Mapping[tuple[str, str], str]


def _label(text: str) -> str:
    # Graphviz reads backslashes, HTML and entities in labels.
    return str(graphviz.escape(" ".join(text.split())[:60].replace("&", "&amp;")))


def draw(topology: Topology) -> Diagram:
    ids = {node.name: f"fp-n{number}" for number, node in enumerate(topology.nodes)}
    inside: dict[str, list[str]] = {}
    for name in ids:
        inside.setdefault(name.rpartition(":")[0], []).append(name)
    nodes = {node.name: node for node in topology.nodes}

    def place(canvas: graphviz.Digraph, owner: str) -> None:
        for name in inside.get(owner, ()):
            node, own = nodes[name], name.rpartition(":")[2]
            label = _label("‖ " * node.pauses_before + own + " ‖" * node.pauses_after)
            if name in inside and name:
                with canvas.subgraph(name=f"cluster_{ids[name]}") as cluster:
                    cluster.attr(label=label, id=ids[name], style="rounded", color=_LINE, margin="10")
                    place(cluster, name)
            elif own in (START, END) and owner:
                canvas.node(ids[name], "", id=ids[name], shape="point", width="0.09", fillcolor=_LINE)
            elif own in (START, END):
                canvas.node(ids[name], own.strip("_"), id=ids[name], shape="oval", fontsize="10", width="0.5")
            else:
                canvas.node(ids[name], label, id=ids[name])

    dot = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "bgcolor": "transparent", "compound": "true", "fontname": _FONT},
        node_attr={"shape": "box", "style": "rounded,filled", "fillcolor": _FILL, "height": "0.36"},
        edge_attr={"color": _LINE, "fontname": _FONT, "fontsize": "9", "arrowsize": "0.6"},
    )
    dot.attr(nodesep="0.22", ranksep="0.34", fontsize="11", pad="0.08")
    dot.node_attr.update(fontname=_FONT, fontsize="12", color=_LINE, fontcolor=_INK)
    place(dot, "")
    edge_ids: dict[tuple[str, str], str] = {}
    for edge in topology.edges:
        if edge.start not in ids or edge.end not in ids or (edge.start, edge.end) in edge_ids:
            continue
        edge_ids[edge.start, edge.end] = f"fp-e{len(edge_ids)}"
        twins = [e.label for e in topology.edges if (e.start, e.end) == (edge.start, edge.end) and e.label]
        style = {"edge": "solid", "join": "bold", "seen": "dotted"}.get(edge.kind, "dashed")
        attributes = {"id": edge_ids[edge.start, edge.end], "style": style}
        tail, head = ids.get(f"{edge.start}:{END}"), ids.get(f"{edge.end}:{START}")
        attributes |= {"ltail": f"cluster_{ids[edge.start]}"} if tail else {}
        attributes |= {"lhead": f"cluster_{ids[edge.end]}"} if head else {}
        label = _label(" / ".join(twins)) if twins else None
        dot.edge(tail or ids[edge.start], head or ids[edge.end], label, **attributes)
    return Diagram(dot.source, ids, edge_ids)
