"""The user's compiled graph together with the graphs inside it, their pauses and their own types."""

import dataclasses
import typing
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeAlias

from langgraph.channels import BaseChannel
from langgraph.pregel import Pregel

from forkpoint.errors import ForkpointError
from forkpoint.graphs import code
from forkpoint.graphs.schema import hints_of
from forkpoint.stores import layout
from forkpoint.stores.codec import is_data_class

Graph: TypeAlias = Pregel[Any, Any, Any, Any]
Path: TypeAlias = tuple[str, ...]

_DEEPEST = 8


def qualified(path: Path, node: str) -> str:
    """How users name a node inside subgraphs. LangGraph allows no colon in a node's own name."""
    return ":".join((*path, node))


def node_names(graph: Graph) -> list[str]:
    return [name for name in graph.nodes if name != layout.START]


def unknown(kind: str, name: object, known: Iterable[str]) -> ForkpointError:
    choices = ", ".join(f"`{choice}`" for choice in [*known][:30]) or "none"
    return ForkpointError(f"The graph has no {kind} `{name}`. It has: {choices}.")


def pick(kind: str, name: object, known: Iterable[str]) -> str:
    """The known name that was meant, whatever the letter case and stray spaces."""
    known = [*known]
    close = [choice for choice in known if choice.casefold() == str(name).strip().casefold()]
    if name in known or len(close) == 1:
        return str(name) if name in known else close[0]
    raise unknown(kind, name, known)


class Program:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._mentions: dict[int, list[Any]] = {}

    def mentions(self, graph: Graph, node: str) -> list[Any]:
        bound = graph.nodes[node].bound
        if id(bound) not in self._mentions:
            self._mentions[id(bound)] = code.mentioned(bound)
        return self._mentions[id(bound)]

    def _inside(self, graph: Graph, node: str) -> list[Graph]:
        if node not in graph.nodes:
            return []
        candidates = [*graph.nodes[node].subgraphs, *self.mentions(graph, node)]
        return [*{id(inner): inner for inner in candidates if isinstance(inner, Pregel)}.values()]

    @cached_property
    def graphs(self) -> list[tuple[Path, Graph]]:
        """The root graph and every graph that a node runs, each with the nodes that lead to it."""

        def walk(path: Path, chain: list[Graph]) -> Iterator[tuple[Path, Graph]]:
            yield path, chain[-1]
            for node in node_names(chain[-1]) if len(path) < _DEEPEST else ():
                for inner in self._inside(chain[-1], node):
                    if not any(inner is outer for outer in chain):
                        yield from walk((*path, node), [*chain, inner])

        return [*walk((), [self.graph])]

    def at(self, ns: str, checkpoint: Mapping[str, Any]) -> Graph | None:
        """The graph that wrote a checkpoint, or None for a subgraph that the code does not reveal."""
        if not ns:
            return self.graph
        path = layout.node_path(ns)
        nodes = {*layout.known_triggers(checkpoint)} - {layout.START}
        keys = {*filter(layout.is_state, checkpoint["channel_versions"])}
        here = [graph for place, graph in self.graphs if place == path]
        for graph in here:
            if nodes <= graph.nodes.keys() and keys <= graph.channels.keys():
                return graph
        # The code may have changed since. That is certain to be the same graph only if it is the node.
        parents = [graph.nodes.get(path[-1]) for place, graph in self.graphs if place == path[:-1]]
        return next((graph for graph in here for node in parents if node and node.bound is graph), None)

    @cached_property
    def nodes(self) -> list[str]:
        return [*dict.fromkeys(qualified(path, n) for path, graph in self.graphs for n in node_names(graph))]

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
            else:
                found.update(inner if inner and name not in self.nodes else [pick("node", name, self.nodes)])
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
