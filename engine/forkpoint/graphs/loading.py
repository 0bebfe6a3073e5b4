"""Turns whatever the user points at (graph, builder or factory) into a compiled graph."""

import contextlib
import functools
import inspect
import re
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from forkpoint import background
from forkpoint.errors import ForkpointError, GraphLoadError
from forkpoint.graphs import modules
from forkpoint.graphs.code import is_installed
from forkpoint.graphs.program import Graph, Program
from forkpoint.graphs.project import Reference, Target
from forkpoint.stores.secrets import scrub


@dataclass(frozen=True)
class Recipe:
    """How other code can get the same graph."""

    folder: Path | None
    module: str
    expression: str


def recipe_for(module: ModuleType, value: Any) -> Recipe | None:
    name = next((name for name, each in vars(module).items() if each is value), None)
    if name is None or module.__name__ == "__main__" or inspect.iscoroutinefunction(inspect.unwrap(value)):
        return None
    call = ".compile()" if isinstance(value, StateGraph) else ""
    if not isinstance(value, Pregel | StateGraph):
        call = '({"configurable": {}})' if "config" in inspect.signature(value).parameters else "()"
    file = Path(module.__file__ or "")
    dotted = file.stem if module.__name__.startswith(modules.ALIAS) else module.__name__
    depth = dotted.count(".") + (file.stem == "__init__")
    is_ours = dotted.startswith("forkpoint.") or is_installed(str(file))
    return Recipe(None if is_ours else file.parents[depth], dotted, name + call)


@dataclass
class Loaded:
    """The outcome of one attempt, and the files whose change calls for another."""

    program: Program | None = None
    saver: BaseCheckpointSaver[Any] | None = None
    error: GraphLoadError | None = None
    recipe: Recipe | None = None
    watched: dict[Path, object] = field(default_factory=dict)
    resources: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def is_stale(self) -> bool:
        return any(modules.stamp(file) != then for file, then in self.watched.items())


def load(given: Any) -> Loaded:
    """Load a `Target` or a live object. A failure is part of the outcome, so history stays open."""
    loaded = Loaded()
    try:
        if isinstance(given, Target):
            graph = _from_target(given, loaded)
        else:
            graph = _compiled(_made(given, loaded), "That object")
        loaded.program = Program(graph)
        if loaded.saver is None and isinstance(graph.checkpointer, BaseCheckpointSaver):
            loaded.saver = graph.checkpointer
    except ForkpointError as error:
        loaded.error = GraphLoadError(str(error))
    except (Exception, SystemExit) as error:
        files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
        for file in (*files, getattr(error, "filename", None)):
            if isinstance(file, str) and file.endswith(".py") and not is_installed(file):
                loaded.watched[Path(file)] = modules.stamp(Path(file))
        name = given.graph if isinstance(given, Target) else "The graph"
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}".rstrip(".")
        message = f"{name} failed to load. {cause}. {_remedy(error)}"
        loaded.error = GraphLoadError(scrub(message), scrub(users_traceback(error)))
    return loaded


def users_traceback(error: BaseException) -> str:
    """The traceback from the first frame of the user's own code."""
    frame = error.__traceback__
    while frame and (
        is_installed(file := frame.tb_frame.f_code.co_filename)
        or file.startswith("<frozen")
        or re.match(r"forkpoint\.(?!demos)", frame.tb_frame.f_globals.get("__name__", ""))
    ):
        frame = frame.tb_next
    shown = frame or (None if isinstance(error, SyntaxError) else error.__traceback__)
    return "".join(traceback.format_exception(type(error), error, shown))


def _remedy(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"Install the package that provides `{error.name}` in the environment that runs Forkpoint."
    if key := re.search(r"\b[A-Z][A-Z0-9_]*_(KEY|TOKEN|URL|URI)\b", str(error)):
        return f"Set {key[0]} in the environment or in the project's .env file."
    return "Fix the code and save it."


def _from_target(target: Target, loaded: Loaded) -> Graph:
    if isinstance(target.env, Path):
        loaded.watched[target.env] = modules.stamp(target.env)
    modules.read_env(target.env)

    def resolve(reference: Reference, store: BaseStore | None = None) -> Any:
        module = modules.load(reference.module, target, loaded.watched)
        value = _variable(module, reference)
        made = _made(value, loaded, store)
        loaded.recipe = recipe_for(module, value) if isinstance(made, Pregel | StateGraph) else None
        return made

    # The saver comes first, so that its threads stay browsable when the graph is broken.
    loaded.saver = resolve(target.checkpointer) if target.checkpointer else None
    store = resolve(target.store) if target.store else None
    graph = _compiled(resolve(target.graph, store), f"`{target.graph}`")
    return graph.copy({"store": store}) if store else graph


def _variable(module: ModuleType, reference: Reference) -> Any:
    found: dict[str, Any] = {n: v for n, v in vars(module).items() if isinstance(v, Pregel)}
    found = found or {n: v for n, v in vars(module).items() if isinstance(v, StateGraph)}
    listing = ", ".join(f"`{name}`" for name in found) or "none"
    if reference.variable:
        try:
            return functools.reduce(getattr, reference.variable.split("."), module)
        except AttributeError:
            raise ForkpointError(
                f"{reference.module} has no `{reference.variable}`. Its graphs: {listing}."
            ) from None
    compiled = [graph for graph in found.values() if isinstance(graph, Pregel)]
    inner = {id(sub) for graph in compiled for path, sub in Program(graph).graphs if path}
    outermost = {id(graph): graph for graph in found.values() if id(graph) not in inner}
    if len(outermost) != 1:
        raise ForkpointError(f"Name the graph, as in {reference.module}:graph. Its graphs: {listing}.")
    return next(iter(outermost.values()))


def _made(value: Any, loaded: Loaded, store: BaseStore | None = None) -> Any:
    """Call a factory, of any kind that `langgraph.json` allows."""
    if isinstance(value, Pregel | StateGraph | BaseCheckpointSaver | BaseStore):
        return value
    if callable(value) and not hasattr(value, "__enter__") and not hasattr(value, "__aenter__"):
        arguments: dict[str, Any] = {
            name: _server_runtime(store)
            if "runtime" in f"{name} {p.annotation}".lower()
            else {"configurable": {}}
            for name, p in inspect.signature(value).parameters.items()
            if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
            and (p.default is p.empty or name in ("config", "runtime"))
        }
        value = value(**arguments)
    if inspect.iscoroutine(value):
        value = background.wait(value)
    if isinstance(value, BaseCheckpointSaver | BaseStore):
        return value
    if hasattr(value, "__aenter__"):
        manager = value
        value = background.wait(manager.__aenter__())
        loaded.resources.callback(lambda: background.wait(manager.__aexit__(None, None, None)))
    return (
        loaded.resources.enter_context(value)
        if hasattr(value, "__exit__") and not _is_final(value)
        else value
    )


def _is_final(value: Any) -> bool:
    return isinstance(value, BaseCheckpointSaver | BaseStore)


def _server_runtime(store: BaseStore | None) -> Any:
    from langgraph.store.memory import InMemoryStore
    from langgraph_sdk.runtime import _ExecutionRuntime

    return _ExecutionRuntime(
        access_context="threads.create_run", store=store or InMemoryStore(), context=None
    )


def _compiled(value: Any, name: str) -> Graph:
    graph = value.compile() if isinstance(value, StateGraph) else value
    if not isinstance(graph, Pregel):
        raise ForkpointError(
            f"{name} is a {type(value).__name__}. Give a graph, a StateGraph or a function that makes one."
        )
    return graph
