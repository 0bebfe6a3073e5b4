"""Which graph a thread belongs to, where one store holds the threads of several."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from forkpoint import project
from forkpoint.graphs import loading
from forkpoint.graphs.likeness import Shape, could_have_written, tool_names
from forkpoint.graphs.loaded import Arguments, Loaded, Stores
from forkpoint.graphs.program import Graph, agent_name
from forkpoint.project import Target


@dataclass(frozen=True)
class OtherGraph:
    """Says that a thread is not the open graph's."""

    name: str | None
    """The graph that it belongs to, if that is known."""
    reason: str

    def __str__(self) -> str:
        return f"belongs to {f'the graph `{self.name}`' if self.name else 'another graph'}: {self.reason}"


class Ownership:
    """Compares threads with the open graph and its neighbours: those of its module and its project."""

    def __init__(self, given: Any, loaded: Loaded) -> None:
        self._loaded = loaded
        self._target = given if isinstance(given, Target) else None
        self._imported: dict[str, Graph | None] = {}

    @cached_property
    def _listed(self) -> list[Target]:
        return project.listed_with(self._target) if self._target else []

    def _is_own(self, listed: Target) -> bool:
        own, recipe = self._target, self._loaded.recipe
        if own is None or listed.graph == own.graph:
            return own is not None
        # One may name the file and the other the module, or leave the variable to be found.
        module = listed.graph.module
        is_same_module = module == own.graph.module or (
            recipe is not None
            and isinstance(module, Path)
            and module.with_suffix("").as_posix().endswith("/" + recipe.module.replace(".", "/"))
        )
        return is_same_module and recipe is not None and listed.graph.variable == recipe.variable

    @cached_property
    def names(self) -> list[str]:
        """What the open graph is called; first by its project, as an Agent Server calls it."""
        listed = [each.name for each in self._listed if self._is_own(each)]
        return [*listed, self._target.name] if self._target else []

    @cached_property
    def _others(self) -> dict[str, Target]:
        return {each.name: each for each in self._listed if not self._is_own(each)}

    @cached_property
    def _beside(self) -> dict[str, Graph]:
        """The other graphs of the module, under the names that opening them would give."""
        if self._target is None:
            return {}
        module = self._target.graph.module
        listed = {each.graph.variable: each.name for each in self._listed if each.graph.module == module}
        return {
            listed.get(variable) or project.name_of(project.Reference(module, variable)): graph
            for variable, graph in self._loaded.beside.items()
        }

    def _neighbours(self) -> Iterator[tuple[str, Graph]]:
        yield from self._beside.items()
        for name, target in self._others.items():
            if name not in self._beside and name not in self._imported:
                other = loading.load(replace(target, checkpointer=None, store=None), Arguments(), Stores())
                # Only its names are needed, so what a factory opened is closed at once.
                with contextlib.closing(other.resources):
                    self._imported[name] = other.program.graph if other.program else None
            if graph := self._imported.get(name):
                yield name, graph

    def is_named(self, name: str) -> bool:
        """Whether the name is that of the open graph or of a neighbour, and so settles the matter."""
        return name in self.names or name in self._others or name in self._beside

    def by_name(self, name: str) -> OtherGraph | None:
        return None if name in self.names else OtherGraph(name, "it was started there")

    def by_content(
        self, graph: Graph, shape: Shape, agent: object, called: Callable[[], set[str]]
    ) -> OtherGraph | None:
        """`agent` is the name that the thread's metadata gives, and `called` reads the tools it called."""
        own_agent = agent_name(graph)
        if agent and own_agent and agent != own_agent:
            name = next((name for name, other in self._neighbours() if agent_name(other) == agent), None)
            return OtherGraph(name, f"its agent is called `{agent}`, and this one `{own_agent}`")
        # Agents from one factory, such as `create_agent`, differ only in their tools.
        has_neighbours = bool(self._others or self._beside)
        if (has_neighbours or shape.unknown_to(graph)) and tool_names(graph):
            shape = replace(shape, tools=frozenset(called()))
        unknown = shape.unknown_to(graph)
        if not unknown:
            return None
        reason = f"it has {unknown}, which this graph lacks"
        closer = [
            (len(shape.unknown_to(other)), name)
            for name, other in self._neighbours()
            if len(shape.unknown_to(other)) < len(unknown) and could_have_written(other, shape)
        ]
        if closer:
            return OtherGraph(min(closer)[1], reason)
        return None if could_have_written(graph, shape) else OtherGraph(None, reason)
