"""Finds out which graphs a command-line target names, without importing anything. Both processes use it."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from forkpoint.errors import ForkpointError

CONFIG = "langgraph.json"
_FORMS = "Give agent.py:graph, package.module:graph, a project folder or its langgraph.json."
_DEMOS = {
    "approval": "A search agent that pauses before each tool call",
    "report": "An agent with middleware, parallel subagents, todos and files",
    "counter": "Two nodes and a reducer, with no model",
    "research": "A chatbot made of prebuilt parts",
    "ask_human": "A chatbot that can hand over to a person",
    "memory": "A bare list of messages as the state",
    "support": "A refund agent with a planted bug",
    "refunds": "An unreliable model that refunds what it should not",
    "booking": "A node that asks with interrupt()",
}


@dataclass(frozen=True)
class Reference:
    """A Python object, by its file or module and its variable."""

    module: Path | str
    variable: str | None

    def __str__(self) -> str:
        return f"{self.module}:{self.variable}" if self.variable else str(self.module)


@dataclass(frozen=True)
class Target:
    """One graph and all that loading it needs."""

    name: str
    graph: Reference
    folders: tuple[Path, ...] = ()
    """Where its imports are looked up."""
    env: Path | Mapping[str, str] = field(default_factory=dict)
    checkpointer: Reference | None = None
    store: Reference | None = None
    description: str = ""
    index: Mapping[str, Any] | None = None
    """How the project's long-term store embeds its items."""
    project: Path | None = None
    """The `langgraph.json` that lists it."""


def targets(text: str | os.PathLike[str]) -> list[Target]:
    given = os.fspath(text).strip().strip("\"'")
    path = Path(os.path.expanduser(given))
    if path.is_dir() and not (path / CONFIG).is_file():
        raise ForkpointError(f"{path} has no {CONFIG}. {_FORMS}")
    if path.is_dir() or path.suffix.lower() == ".json":
        return _project(path / CONFIG if path.is_dir() else path)
    reference = _reference(given, Path.cwd())
    here = Path.cwd()
    beside = reference.module.parent / ".env" if isinstance(reference.module, Path) else here / ".env"
    env = beside if beside.is_file() else here / ".env"
    return [Target(name_of(reference), reference, (here, here / "src"), env)]


def name_of(reference: Reference) -> str:
    """What a graph is called when no project names it."""
    name = reference.module.stem if isinstance(reference.module, Path) else reference.module
    return name if reference.variable in (None, "graph") else f"{name}:{reference.variable}"


def target(text: str | os.PathLike[str]) -> Target:
    """A project's first graph."""
    return targets(text)[0]


def demo_targets() -> list[Target]:
    return [
        Target(name, Reference(f"forkpoint.demos.{name}", "graph"), env=Path.cwd() / ".env", description=text)
        for name, text in _DEMOS.items()
    ]


def listed_with(own: Target) -> list[Target]:
    """The graphs of the project that a target lies in, also when it was opened by its file."""
    module = own.graph.module
    folders = module.parents if isinstance(module, Path) else own.folders
    for file in [own.project] if own.project else (folder / CONFIG for folder in folders):
        if file.is_file():
            try:
                return _project(file)
            except ForkpointError:
                break
    return []


def _index(store: Any, folder: Path) -> dict[str, Any] | None:
    index = store.get("index") if isinstance(store, dict) else None
    if not isinstance(index, dict):
        return None
    embed = index.get("embed")
    is_file = isinstance(embed, str) and ".py:" in embed
    return index | {"embed": str(folder / str(embed).strip())} if is_file else index


def _reference(text: str, folder: Path) -> Reference:
    named = re.fullmatch(r"(.+?)\s*:\s*([^\W\d][\w.]*)", text.strip())
    module, variable = (named[1], named[2]) if named else (text.strip(), None)
    if module.lower().endswith(".py") or "/" in module or "\\" in module:
        file = (folder / Path(os.path.expanduser(module.replace("\\", "/")))).resolve()
        if not file.is_file():
            raise ForkpointError(f"There is no file at {file}. Check the path of the graph.")
        return Reference(file, variable)
    if not all(part.isidentifier() for part in module.split(".")):
        raise ForkpointError(f"`{text}` names no graph. {_FORMS}")
    return Reference(module, variable)


def _project(file: Path) -> list[Target]:
    try:
        config = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise ForkpointError(f"{file} cannot be read: {error}.") from error
    folder = file.resolve().parent
    graphs = config.get("graphs") if isinstance(config, dict) else None
    if not isinstance(graphs, dict) or not graphs:
        raise ForkpointError(f'{file} lists no graphs. Add "graphs": {{"agent": "./agent.py:graph"}}.')

    def reference(entry: Any, key: str) -> Reference:
        path = entry.get("path") if isinstance(entry, dict) else entry
        if not isinstance(path, str):
            raise ForkpointError(f'In {file}, `{key}` must be a path such as "./agent.py:graph".')
        return _reference(path, folder)

    def optional(key: str) -> Reference | None:
        entry = config.get(key)
        return reference(entry, key) if isinstance(entry, dict) and "path" in entry else None

    env, dependencies = config.get("env") or {}, config.get("dependencies") or []
    if not isinstance(env, str | dict) or not isinstance(dependencies, list):
        raise ForkpointError(f"In {file}, `env` must be a path or an object, and `dependencies` a list.")
    local = [(folder / str(name).strip()).resolve() for name in (".", *dependencies)]
    folders = tuple(dict.fromkeys(inner for outer in local for inner in (outer, outer / "src")))
    variables = folder / env.strip() if isinstance(env, str) else {k: str(v) for k, v in env.items()}
    return [
        Target(
            name.strip(),
            reference(entry, name),
            folders,
            variables,
            optional("checkpointer"),
            optional("store"),
            str(entry.get("description", "")) if isinstance(entry, dict) else "",
            index=_index(config.get("store"), folder),
            project=file.resolve(),
        )
        for name, entry in graphs.items()
    ]
