"""The user's compiled graph together with the graphs inside it, their pauses and their own types."""

import dataclasses
import typing
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from langgraph.channels import BaseChannel

from forkpoint.errors import ForkpointError
from forkpoint.graphs import code
from forkpoint.graphs.schema import hints_of
from forkpoint.pregel import checkpoints, layout
from forkpoint.values.codec import is_data_class

if TYPE_CHECKING:
    from langgraph.pregel import Pregel

    Graph: TypeAlias = Pregel[Any, Any, Any, Any]
else:
    # Reading without a graph must not import the runtime.
    Graph = Any
Path: TypeAlias = tuple[str, ...]

_DEEPEST = 8


def qualified(path: Path, node: str) -> str:
    """How users name a node inside subgraphs. LangGraph allows no colon in a node's own name."""
    return ":".join((*path, node))


def node_names(graph: Graph) -> list[str]:
    return [name for name in graph.nodes if name != layout.START]


def routers_after(graph: Graph | None, node: str) -> list[Any]:
    """The node's conditional edges, each with its `path` and `ends`. Only a `StateGraph` has any."""
    builder = getattr(graph, "builder", None)
    return [*builder.branches.get(node, {}).values()] if builder else []


def unknown(kind: str, name: object, known: Iterable[str]) -> ForkpointError:
    choices = ", ".join(f"`{choice}`" for choice in [*known][:30]) or "none"
    return ForkpointError(f"The graph has no {kind} `{name}`. It has: {choices}.")


def meant(name: object, known: Collection[str]) -> str | None:
    """The known name that was meant, whatever the letter case and stray spaces. A refusal names `listed`."""
    if name in known:
        return str(name)
    close = [choice for choice in known if choice.casefold() == str(name).strip().casefold()]
    return close[0] if len(close) == 1 else None


def pick(kind: str, name: object, known: Iterable[str], listed: Iterable[str] | None = None) -> str:
    """As `meant`, but a name that is not known is refused."""
    known = [*known]
    if (found := meant(name, known)) is None:
        raise unknown(kind, name, known if listed is None else listed)
    return found


def agent_name(graph: Graph) -> str | None:
    """The name that the graph leaves in its checkpoints' metadata, and in those of unnamed graphs in it."""
    name: str | None = (graph.config or {}).get("metadata", {}).get(layout.AGENT_NAME)
    return name


def fits(graph: Graph, checkpoint: Mapping[str, Any]) -> bool:
    """Whether the graph has every node and key that the checkpoint names."""
    nodes = {*layout.known_triggers(checkpoint)} - {layout.START}
    keys = {*filter(layout.is_state, checkpoints.versions(checkpoint))}
    return nodes <= graph.nodes.keys() and keys <= graph.channels.keys()


class Program:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._mentions: dict[int, list[Any]] = {}
        self._used: dict[int, list[Any]] = {}
        self._names: dict[int, set[str]] = {}
        self._inside: dict[tuple[int, str, frozenset[str]], tuple[Graph, list[Graph]]] = {}
        self.manners: dict[tuple[int, ...], Any] = {}
        """What runs have found out about how each node has to be called."""

    def mentions(self, graph: Graph, node: str) -> list[Any]:
        return self.mentioned_by(graph.nodes[node].bound)

    def mentioned_by(self, runnable: Any) -> list[Any]:
        if id(runnable) not in self._mentions:
            self._mentions[id(runnable)] = code.mentioned(runnable)
        return self._mentions[id(runnable)]

    def used_by(self, runnable: Any) -> list[Any]:
        if id(runnable) not in self._used:
            self._used[id(runnable)] = code.used(runnable)
        return self._used[id(runnable)]

    def graphs_in(self, callee: Any) -> list[Graph]:
        """The graphs that a tool or a `@task` can run."""
        return [item for item in self.mentioned_by(callee) if code.is_graph(item)]

    def inside(self, graph: Graph, node: str, through: Collection[str] = ()) -> list[Graph]:
        """The graphs that a node can run. `through` names the tools or `@task`s that it called."""
        key = id(graph), node, frozenset(through)
        if key not in self._inside:
            # The graph is kept so that its id is not used again.
            self._inside[key] = graph, self._find_inside(graph, node, through) if node in graph.nodes else []
        return [*self._inside[key][1]]

    def _find_inside(self, graph: Graph, node: str, through: Collection[str]) -> list[Graph]:
        mentions = self.mentions(graph, node)
        callees = [(name, item) for item in mentions if (name := code.callee_name(item))] if through else []
        used = [callee for name, callee in callees if name in through]
        found = [*graph.nodes[node].subgraphs, *mentions]
        if used:
            unused = [callee for name, callee in callees if name not in through]
            found = code.mentioned(graph.nodes[node].bound, avoiding=unused)
            found += [item for callee in used for item in self.graphs_in(callee)]
        return [*{id(inner): inner for inner in found if code.is_graph(inner)}.values()]

    @cached_property
    def graphs(self) -> list[tuple[Path, Graph]]:
        """The root graph and every graph that a node runs, each with the nodes that lead to it."""

        def walk(path: Path, chain: list[Graph]) -> Iterator[tuple[Path, Graph]]:
            yield path, chain[-1]
            for node in node_names(chain[-1]) if len(path) < _DEEPEST else ():
                for inner in self.inside(chain[-1], node):
                    if not any(inner is outer for outer in chain):
                        yield from walk((*path, node), [*chain, inner])

        return [*walk((), [self.graph])]

    def at(self, ns: str, checkpoint: Mapping[str, Any]) -> Graph | None:
        """A graph with the checkpoint's nodes and keys, or None if the code reveals none.

        Several may have them. To run a graph's code, take `Point.graph`, which tells them apart.
        """
        if not ns:
            return self.graph
        path = layout.node_path(ns)
        here = [graph for place, graph in self.graphs if place == path]
        for graph in here:
            if fits(graph, checkpoint):
                return graph
        # The code may have changed since. That is certain to be the same graph only if it is the node.
        parents = [graph.nodes.get(path[-1]) for place, graph in self.graphs if place == path[:-1]]
        return next((graph for graph in here for node in parents if node and node.bound is graph), None)

    @cached_property
    def nodes(self) -> list[str]:
        return [*dict.fromkeys(qualified(path, n) for path, graph in self.graphs for n in node_names(graph))]

    def offers_tools(self, graph: Graph, node: str) -> bool:
        """The node shows its tools to a model, and probably does not run them itself."""
        has_tools = hasattr(graph.nodes[node].bound, "tools_by_name")
        return not has_tools and "bind_tools" in self.names_in(graph, node)

    @cached_property
    def listed_nodes(self) -> list[str]:
        """`nodes`, without those of a subagent under the node that only offers the tool which runs it."""
        offering = tuple(
            qualified((*path, node), "")
            for path, graph in self.graphs
            for node in node_names(graph)
            if self.offers_tools(graph, node)
            and any(self.graphs_in(item) for item in self.mentions(graph, node) if code.callee_name(item))
        )
        return [node for node in self.nodes if not node.startswith(offering)]

    @cached_property
    def unsaved_nodes(self) -> dict[str, str]:
        """The nodes of subgraphs that keep no checkpoints, each with the nearest node that has some."""
        unsaved = {path for path, graph in self.graphs if path and graph.checkpointer is False}
        unsaved -= {path for path, graph in self.graphs if graph.checkpointer is not False}
        return {
            qualified(path, node): ":".join(outer)
            for path, graph in self.graphs
            if (outer := next((path[:n] for n in range(len(path) + 1) if path[:n] in unsaved), None))
            for node in node_names(graph)
        }

    def without_task_names(self, path: Path) -> Path:
        """A namespace also names each `@task` that leads to it, which users do not."""
        kept: Path = ()
        for part in path:
            kept = (*kept, part) if qualified(kept, part) in self.nodes else kept
        return kept if any(place == kept for place, _ in self.graphs) and bool(kept) == bool(path) else path

    @cached_property
    def gates(self) -> frozenset[str]:
        """The nodes that the graph was compiled to pause before."""
        return frozenset(
            qualified(path, node)
            for path, graph in self.graphs
            for node in (
                node_names(graph) if graph.interrupt_before_nodes == "*" else graph.interrupt_before_nodes
            )
        )

    def resolve(self, names: str | Iterable[str]) -> frozenset[str]:
        """Full names for those a user gave. A subgraph's node may go by its own name alone."""
        found: set[str] = set()
        for name in [names] if isinstance(names, str) else names:
            inner = [node for node in self.nodes if node.rpartition(":")[2] == name]
            if name == "*":
                found.update(node_names(self.graph))
            elif inner and name not in self.nodes:
                found.update(inner)
            else:
                found.add(pick("node", name, self.nodes, self.listed_nodes))
        return frozenset(found)

    def _all_mentions(self) -> Iterator[Any]:
        for _, graph in self.graphs:
            for node in node_names(graph):
                yield from self.mentions(graph, node)

    @cached_property
    def task_names(self) -> set[str]:
        """The names of `@task` functions, which are part of their calls' ids and are stored nowhere."""
        tasks = [item for item in self._all_mentions() if type(item).__name__ == "_TaskFunction"]
        return {getattr(task.func, "__name__", "") for task in tasks}

    def tools_that_ask(self, graph: Graph, node: str) -> set[str]:
        """The tools of a `ToolNode` whose code names `interrupt`."""
        tools = getattr(graph.nodes[node].bound, "tools_by_name", {}) if node in graph.nodes else {}
        return {
            name
            for name, tool in tools.items()
            if any("interrupt" in code.names_of(item) for item in self.mentioned_by(tool))
        }

    def names_in(self, graph: Graph, node: str) -> set[str]:
        """All that a `@task` may be called which the node makes while it runs."""
        if (key := id(graph.nodes[node].bound)) not in self._names:
            self._names[key] = {name for item in self.mentions(graph, node) for name in code.names_of(item)}
        return self._names[key]

    @cached_property
    def types(self) -> set[type]:
        """The data classes that the schemas or the nodes name: all that a stored row may build."""
        waiting = [item for item in self._all_mentions() if is_data_class(item) and _is_users(item)]
        for _, graph in self.graphs:
            waiting += [c.ValueType for c in graph.channels.values() if isinstance(c, BaseChannel)]
            waiting += getattr(getattr(graph, "builder", None), "schemas", ())
        seen: dict[int, Any] = {}
        while waiting:
            hint = waiting.pop()
            if id(hint) not in seen:
                seen[id(hint)] = hint
                waiting += typing.get_args(hint)
                if isinstance(hint, type) and not hint.__module__.startswith("langchain_core."):
                    waiting += hints_of(hint).values()
                    waiting += hint.__subclasses__() if is_data_class(hint) and _is_users(hint) else ()
                elif dataclasses.is_dataclass(origin := typing.get_origin(hint)):
                    waiting.append(origin)
        return {hint for hint in seen.values() if is_data_class(hint)}


def _is_users(cls: type) -> bool:
    return cls.__module__.partition(".")[0] not in ("langgraph", "pydantic", "enum", "streamlit")
