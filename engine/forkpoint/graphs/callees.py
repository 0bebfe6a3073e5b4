"""The graphs that a node can run, each with the name that it goes by."""

from typing import NamedTuple

from forkpoint.graphs import code
from forkpoint.graphs.program import Graph, Program, agent_name

_DEFAULT_NAME = "LangGraph"
UNNAMED = "subgraph"


class Callee(NamedTuple):
    name: str
    """Empty for the graph that is all the node runs. That one goes by the node's name."""
    graph: Graph
    only_offered: bool = False
    """The node shows a model the tool that runs it, and probably does not run that tool itself."""


def same_code(graph: Graph) -> tuple[int, ...]:
    """Equal for a graph and the copy that `with_config` makes of it."""
    return tuple(id(node.bound) for node in graph.nodes.values())


def callees(program: Program, graph: Graph, node: str) -> list[Callee]:
    """One without a name takes that of the tool or `@task` which alone leads to it."""
    bound = graph.nodes[node].bound if node in graph.nodes else None
    inside = sorted(program.inside(graph, node), key=lambda inner: inner is not bound)
    # A copy that was given a name stands for its original.
    found = [*{same_code(g): g for g in sorted(inside, key=lambda g: bool(agent_name(g)))}.values()]
    if not found or inside[0] is bound:
        return [Callee("", inner) for inner in inside[:1]]
    through: dict[tuple[int, ...], set[str]] = {}
    for item in program.mentions(graph, node):
        if name := code.callee_name(item):
            for inner in program.graphs_in(item):
                through.setdefault(same_code(inner), set()).add(name)
    if len(found) == 1 and not through:
        return [Callee("", found[0])]
    offers = program.offers_tools(graph, node)
    named: dict[str, Callee] = {}
    for inner in found:
        callers = through.get(same_code(inner), set())
        own = agent_name(inner) or ("" if inner.name == _DEFAULT_NAME else inner.name)
        name = own or (min(callers) if len(callers) == 1 else UNNAMED)
        free = (each for n in range(len(found)) if (each := f"{name} {n + 1}" if n else name) not in named)
        name = next(free)
        named[name] = Callee(name, inner, only_offered=offers and bool(callers))
    return [*named.values()]
