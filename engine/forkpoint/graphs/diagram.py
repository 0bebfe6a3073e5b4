"""Draws a topology as Graphviz DOT. Names appear only as escaped labels, never as identifiers."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import graphviz

from forkpoint.graphs.middleware import hook_of
from forkpoint.graphs.topology import Edge, Topology, key_of, parts_of, reaches
from forkpoint.pregel.layout import END, START

_INK, _LINE, _FILL = "#1f2430", "#8a91a0", "#f3f4f8"
_FONT = {"fontname": "Helvetica", "fontsize": "12", "fontcolor": _INK}
_LONGEST_LABEL = 40
_NODES_THAT_FIT = 30
_STYLES = {"edge": "solid", "join": "bold", "seen": "dotted", "call": "dotted"}


def _label(*lines: str) -> str:
    plain = (" ".join(line.split()) for line in lines if line)
    cut = (line if len(line) <= _LONGEST_LABEL else f"{line[: _LONGEST_LABEL - 1]}…" for line in plain)
    # Graphviz reads backslashes, HTML and entities in labels.
    return str(graphviz.nohtml("\\n".join(graphviz.escape(line.replace("&", "&amp;")) for line in cut)))


def title_of(key: str) -> str:
    _, node, agent = parts_of(key)
    return agent or (node.strip("_") if _is_gate(key) else node)


def folded(keys: Collection[str]) -> dict[str, str]:
    """The node that each middleware node is drawn on."""
    found = {}
    for key in keys:
        box, node, agent = parts_of(key)
        if (hook := hook_of(node)) and not agent and key_of(box, hook.wrapped) in keys:
            found[key] = key_of(box, hook.wrapped)
    return found


def _is_gate(key: str) -> bool:
    return parts_of(key)[1] in (START, END)


def _is_tool_loop(keys: Iterable[str]) -> bool:
    return {parts_of(key)[1] for key in keys} - {START, END} in ({"model", "tools"}, {"agent", "tools"})


def _leads_back(edges: Collection[Edge], start: str, end: str) -> bool:
    """Whether the only way to `start` is through `end`."""
    entry = key_of(parts_of(start)[0], START)
    return start in reaches(edges, end, ()) and start not in reaches(edges, entry, [end])


class Diagram:
    def __init__(
        self,
        topology: Topology,
        entered: Collection[str] | None,
        chosen: Mapping[str, bool],
        *,
        is_roomy: bool = False,
    ) -> None:
        """`entered` are the boxes that the thread ran, and `chosen` those that the user opened or closed.

        A roomy diagram has space for a number on each edge.
        """
        self._nodes = {node.key: node for node in topology.nodes}
        self._folded = folded(self._nodes)
        self._inside: dict[str, list[str]] = {}
        for key in self._nodes:
            if key not in self._folded:
                self._inside.setdefault(parts_of(key)[0], []).append(key)
        self.boxes = {*self._inside} - {""}
        self._loops = {box for box in self.boxes if _is_tool_loop(self._inside[box])}
        """These are so familiar that they are drawn as two nodes, with no start or end."""
        for box in self._loops:
            self._inside[box] = [key for key in self._inside[box] if not _is_gate(key)]
        by_default = self._open_by_default(entered)
        self.open = {box for box in self.boxes if chosen.get(box, box in by_default)}
        self._elements = {key: f"fp-n{number}" for number, key in enumerate(self._nodes)}
        self.shown = {key: self._shown_as(key) for key in self._nodes}
        """For each key, that of the shape which stands for it."""
        self.ids = {key: self._elements[shape] for key, shape in self.shown.items() if shape in self._nodes}
        """The SVG element id of that shape."""
        self.middleware = Counter(self._folded.values())
        self.edge_ids: dict[tuple[str, str], str] = {}
        """By the element ids of their ends."""
        self.dot = self._draw(topology.edges, is_roomy)

    def drawn_for(self, start: str, end: str) -> list[str]:
        """The ids of the lines drawn for a move between two nodes. A subagent's first is its call too."""
        box, node, _ = parts_of(start)
        outer, caller, agent = parts_of(box)
        is_seen = (
            self.shown.get(start) == start if start == end else self.shown.get(start) != self.shown.get(end)
        )
        pairs = [(start, end)] if is_seen else []
        if agent and node == START:
            pairs.append((key_of(outer, caller), box))
        found = (
            self.edge_ids.get((self.ids.get(left, ""), self.ids.get(right, ""))) for left, right in pairs
        )
        return [edge for edge in found if edge]

    def _open_by_default(self, entered: Collection[str] | None) -> set[str]:
        """Level by level, while all that is wanted fits. With no thread, subagents are not wanted."""
        wanted = {box for box in self.boxes if (not parts_of(box)[2] if entered is None else box in entered)}
        found: set[str] = set()
        level = self._inside.get("", [])
        count = len(level)
        while opening := wanted.intersection(level):
            level = [key for box in opening for key in self._inside[box]]
            count += len(level)
            if count > _NODES_THAT_FIT:
                break
            found |= opening
        return found

    def _shown_as(self, key: str) -> str:
        shape = box = self._folded.get(key, key)
        if _is_gate(shape) and parts_of(shape)[0] in self._loops:
            shape = parts_of(shape)[0]
        while box := parts_of(box)[0]:
            if box not in self.open:
                shape = self._folded.get(box, box)
        return shape

    def _text(self, key: str) -> str:
        own = [self._nodes[each] for each in (key, *(h for h, on in self._folded.items() if on == key))]
        before = "‖ " if any(node.pauses_before for node in own) else ""
        after = " ‖" if any(node.pauses_after for node in own) else ""
        below = f"{self.middleware[key]} middleware" if self.middleware[key] else ""
        return _label(before + title_of(key) + after, below)

    def _place(self, canvas: graphviz.Digraph, box: str) -> None:
        for key in self._inside.get(box, ()):
            element = self.ids[key]
            if key in self.open:
                with canvas.subgraph(name=f"cluster_{element}") as cluster:
                    cluster.attr(label=self._text(key), id=element, style="rounded", color=_LINE, margin="10")
                    self._place(cluster, key)
            elif _is_gate(key) and box:
                width = "0.17" if self.middleware[key] else "0.11"
                canvas.node(element, "", id=element, shape="circle", width=width, height=width, margin="0")
            elif _is_gate(key):
                canvas.node(element, self._text(key), id=element, width="0.5", **{"class": "gate"})
            else:
                canvas.node(element, self._text(key), id=element)

    def _anchor(self, key: str, gate: str) -> str:
        """Graphviz joins only nodes, so an edge to an open box ends inside and is cut at the border."""
        while key in self.open:
            inside = [each for each in self._inside[key] if not parts_of(each)[2]] or self._inside[key]
            key = key_of(key, gate) if key_of(key, gate) in inside else inside[0 if gate == START else -1]
        return self.ids[key]

    def _joined(self, edges: Iterable[Edge]) -> dict[tuple[str, str], list[Edge]]:
        """By the shapes at their ends. Those within one shape are left out, unless a node leads to itself."""
        found: dict[tuple[str, str], list[Edge]] = {}
        for edge in edges:
            if edge.start in self.ids and edge.end in self.ids:
                start, end = self.shown[edge.start], self.shown[edge.end]
                if parts_of(edge.start)[0] in self._loops and edge.start == edge.end:
                    continue
                if start == parts_of(end)[0] or end == parts_of(start)[0]:
                    continue
                if start != end or edge.start == edge.end == start:
                    found.setdefault((start, end), []).append(edge)
        return found

    def _draw(self, edges: Iterable[Edge], is_roomy: bool) -> str:
        dot = graphviz.Digraph(
            graph_attr={"rankdir": "LR", "bgcolor": "transparent", "compound": "true", **_FONT},
            node_attr={
                "shape": "box",
                "style": "rounded,filled",
                "fillcolor": _FILL,
                "color": _LINE,
                **_FONT,
            },
            edge_attr={"color": _LINE, "arrowsize": "0.6", **_FONT},
        )
        dot.attr(nodesep="0.2", ranksep="0.34", pad="0.16", labeljust="l")
        if is_roomy:
            dot.attr(nodesep="0.42", ranksep="1")
        dot.node_attr.update(height="0.38", margin="0.13,0.05")
        self._place(dot, "")
        joined = self._joined(edges)
        outline = [Edge(start, end, "edge") for start, end in joined]
        for (start, end), twins in joined.items():
            element = self.edge_ids[self.ids[start], self.ids[end]] = f"fp-e{len(self.edge_ids)}"
            style = {"id": element, "style": _STYLES.get(twins[0].kind, "dashed")}
            if style["style"] == "dotted":
                style["penwidth"] = "1.5"
            left, right = start, end
            if start != end and self.open.intersection((start, end)):
                # Graphviz would cut a loop through a box anywhere, and put that box before its start.
                if _leads_back(outline, start, end):
                    left, right, style["dir"] = end, start, "back"
                for side, key in (("ltail", left), ("lhead", right)):
                    if key in self.open:
                        style[side] = f"cluster_{self.ids[key]}"
                if self.open.issuperset((start, end)):
                    style["minlen"] = "2"
            label = " / ".join(dict.fromkeys(edge.label for edge in twins if edge.label))
            dot.edge(self._anchor(left, END), self._anchor(right, START), _label(label) or None, **style)
        return str(dot.source)
