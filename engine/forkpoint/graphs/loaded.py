"""What goes into loading a graph and what comes out. A debugger without a graph has these too."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.store.base import BaseStore

from forkpoint.errors import GraphLoadError
from forkpoint.graphs import import_log, loading, modules
from forkpoint.graphs.program import Graph, Program


@dataclass(frozen=True)
class Arguments:
    """What a factory may read: a run's config and context."""

    config: RunnableConfig = field(default_factory=lambda: RunnableConfig(configurable={}, metadata={}))
    context: Any = None

    def copy(self) -> Arguments:
        """Factories write into their config."""
        configurable, metadata = self.config["configurable"], self.config["metadata"]
        return Arguments({"configurable": {**configurable}, "metadata": {**metadata}}, self.context)


@dataclass(frozen=True)
class Stores:
    """Long-term stores from outside the graph's code."""

    given: BaseStore | None = None
    """Takes the place of the graph's own."""
    fallback: BaseStore | None = None
    """For a graph that has none."""


@dataclass
class Loaded:
    """The outcome of one attempt, and the files whose change calls for another."""

    program: Program | None = None
    saver: BaseCheckpointSaver[Any] | None = None
    error: GraphLoadError | None = None
    recipe: loading.Recipe | None = None
    factory: Callable[[Arguments], Loaded] | None = None
    """Builds the graph again, if it comes from a factory that reads a run's config or context."""
    lacks_arguments: bool = False
    """The factory failed as it would on a config or a context that lacks a value."""
    beside: dict[str, Graph] = field(default_factory=dict)
    """The other graphs of the same module, by variable."""
    watched: dict[Path, object] = field(default_factory=dict)
    variables: set[str] = field(default_factory=set)
    """The environment variables that its project names."""
    is_imported: bool = False
    """It came from files, so what its nodes import counts too."""
    resources: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def is_stale(self) -> bool:
        if self.is_imported and import_log.has_changed():
            return True
        return any(modules.stamp(file) != then for file, then in self.watched.items())
