"""Turns whatever the user points at (graph, builder or factory) into a compiled graph."""

import functools
import inspect
import re
import sys
import sysconfig
import traceback
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from forkpoint import project
from forkpoint.errors import ForkpointError, GraphLoadError
from forkpoint.graphs import factories, modules
from forkpoint.graphs.code import is_installed
from forkpoint.graphs.loaded import Arguments, Loaded, Stores
from forkpoint.graphs.program import Program
from forkpoint.graphs.tracebacks import users_traceback
from forkpoint.project import Reference, Target
from forkpoint.values.secrets import scrub, secrets_in

_WITH_NO_CONFIG = '({"configurable": {}})'


@dataclass(frozen=True)
class Recipe:
    """How other code can get the same graph."""

    folder: Path | None
    module: str
    variable: str
    call: str = ""
    """What turns the variable into the graph."""

    @property
    def expression(self) -> str:
        return self.variable + self.call

    def with_config(self, config: RunnableConfig) -> "Recipe":
        """A factory that takes a config gets this one, which must be plain data."""
        return replace(self, call=f"({config!r})") if self.call == _WITH_NO_CONFIG else self


def recipe_for(module: ModuleType, value: Any) -> Recipe | None:
    name = next((name for name, each in vars(module).items() if each is value), None)
    if name is None or module.__name__ == "__main__":
        return None
    function = inspect.unwrap(value)
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        return None
    call = ".compile()" if isinstance(value, StateGraph) else ""
    if factories.is_factory(value):
        call = _WITH_NO_CONFIG if factories.takes_only_config(value) else "()"
    file = Path(module.__file__ or "")
    dotted = file.stem if module.__name__.startswith(modules.ALIAS) else module.__name__
    depth = dotted.count(".") + (file.stem == "__init__")
    is_ours = dotted.startswith("forkpoint.") or is_installed(str(file))
    return Recipe(None if is_ours else file.parents[depth], dotted, name, call)


def recipe_among_modules(value: Any) -> Recipe | None:
    """For a graph that was given as an object: from the first imported module that holds it."""
    imported = [*sys.modules.values()]
    holders = (m for m in imported if any(each is value for each in getattr(m, "__dict__", {}).values()))
    return next(filter(None, (recipe_for(module, value) for module in holders)), None)


def located_again(given: Any) -> Any:
    """A `Target` as the files describe it now. Refuses if they no longer do."""
    if not isinstance(given, Target):
        return given
    if given.project:
        listed = {each.name: each for each in project.targets(given.project)}
        if given.name not in listed:
            raise ForkpointError(f"{given.project} no longer has the graph `{given.name}`. Pick another.")
        return listed[given.name]
    module = given.graph.module
    if isinstance(module, Path) and not module.is_file():
        raise ForkpointError(f"There is no file at {module}. Put it back, or open the graph by its new path.")
    beside = _env_beside(given)
    return replace(given, env=beside) if beside and beside.is_file() else given


def _env_beside(target: Target) -> Path | None:
    """The file that takes the place of the current folder's `.env`, if it is there."""
    module = target.graph.module
    return module.parent / ".env" if isinstance(module, Path) and not target.project else None


def load(given: Any, arguments: Arguments, stores: Stores) -> Loaded:
    """Load a `Target` or a live object. A failure is part of the outcome, so history stays open."""
    loaded = Loaded()
    name = f"`{given.graph}`" if isinstance(given, Target) else "The graph"
    try:
        if isinstance(given, Target):
            given, own_store = _from_target(given, loaded)
            stores = Stores(stores.given or own_store, stores.fallback)
        if factories.is_factory(given) and factories.parameters(given):
            loaded.factory = lambda arguments: _build(given, name, arguments, stores, Loaded())
    except (Exception, SystemExit) as error:
        return _failed(loaded, name, error, _remedy(error))
    return _build(given, name, arguments, stores, loaded)


def _build(value: Any, name: str, arguments: Arguments, stores: Stores, loaded: Loaded) -> Loaded:
    try:
        made = factories.made(value, loaded.resources, arguments, stores.given or stores.fallback)
        graph = made.compile() if isinstance(made, StateGraph) else made
        if not isinstance(graph, Pregel):
            raise ForkpointError(
                f"{name} is a {type(made).__name__}. Give a graph, a StateGraph or a function that makes one."
            )
    except (Exception, SystemExit) as error:
        remedy = _remedy(error)
        is_lookup = isinstance(error, LookupError | AttributeError | TypeError | ValueError)
        if is_lookup and factories.is_factory(value) and factories.parameters(value):
            loaded.lacks_arguments = True
            remedy = (
                "If the factory lacks a value, give it with --configurable or --context "
                f"(in Python, configurable= or context=). Otherwise: {remedy}"
            )
        return _failed(
            loaded, name, error, remedy, [*secrets_in(arguments.config), *secrets_in(arguments.context)]
        )
    store = stores.given or (None if graph.store else stores.fallback)
    loaded.program = Program(graph.copy({"store": store}) if store else graph)
    if loaded.saver is None and isinstance(graph.checkpointer, BaseCheckpointSaver):
        loaded.saver = graph.checkpointer
    return loaded


def _failed(
    loaded: Loaded, name: str, error: BaseException, remedy: str, secrets: Collection[str] = ()
) -> Loaded:
    if isinstance(error, ForkpointError):
        loaded.error = GraphLoadError(str(error))
        return loaded
    if loaded.is_imported:
        for file in _files_involved(error):
            loaded.watched.setdefault(file, modules.stamp(file))
    cause = f"{type(error).__name__}: {' '.join(str(error).split())}".rstrip(".")
    message = f"{name} failed to load. {cause}. {remedy}"
    loaded.error = GraphLoadError(scrub(message, secrets), scrub(users_traceback(error), secrets))
    return loaded


def _files_involved(error: BaseException) -> list[Path]:
    """Those whose change, or whose coming, may mend the error."""
    frames = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    files = [file for file in frames if file.endswith(".py") and not is_installed(file)]
    if isinstance(error, SyntaxError | FileNotFoundError) and isinstance(error.filename, str):
        files.append(error.filename)
    if isinstance(error, ImportError):
        files.append(sysconfig.get_path("purelib"))
    return [Path(file).absolute() for file in files]


def _remedy(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return (
            f"Install the package that provides `{error.name}` for {sys.executable}. "
            "If your agent runs on another Python, name that with --python."
        )
    if key := re.search(r"\b[A-Z][A-Z0-9_]*_(KEY|TOKEN|URL|URI)\b", str(error)):
        return f"Set {key[0]} in the environment or in the project's .env file."
    return "Fix the code and save it."


def _from_target(target: Target, loaded: Loaded) -> tuple[Any, BaseStore | None]:
    """The object that the target names as its graph, and the project's long-term store."""
    loaded.is_imported = True
    for file in (target.env, _env_beside(target), target.project):
        if isinstance(file, Path):
            loaded.watched[file] = modules.stamp(file)
    loaded.variables = modules.read_env(target.env)

    def opened(reference: Reference | None) -> Any:
        if reference is None:
            return None
        module = modules.load(reference.module, target, loaded.watched)
        return factories.made(_variable(module, reference), loaded.resources, Arguments())

    # The saver comes first, so that its threads stay browsable when the graph is broken.
    loaded.saver = opened(target.checkpointer)
    store = opened(target.store)
    module = modules.load(target.graph.module, target, loaded.watched)
    value = _variable(module, target.graph)
    loaded.recipe = recipe_for(module, value)
    loaded.beside = {n: v for n, v in vars(module).items() if isinstance(v, Pregel) and v is not value}
    return value, store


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
