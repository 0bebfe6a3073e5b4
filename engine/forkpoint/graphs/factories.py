"""Calls a factory of any kind that `langgraph.json` allows, with what an Agent Server would give it."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from forkpoint import background
from forkpoint.graphs.loaded import Arguments
from forkpoint.pregel import compat

_FINISHED = (Pregel, StateGraph, BaseCheckpointSaver, BaseStore)


class _Context(dict[str, Any]):
    """A server hands a factory the context as a dict, while the SDK's types promise attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"The context has no `{name}`") from None


def is_factory(value: Any) -> bool:
    is_manager = hasattr(value, "__enter__") or hasattr(value, "__aenter__")
    return callable(value) and not is_manager and not isinstance(value, _FINISHED)


def _takes_runtime(parameter: inspect.Parameter) -> bool:
    """A server goes by the annotation alone. Without one, the name is all there is."""
    annotation = parameter.annotation
    if annotation in (parameter.empty, Any, "Any"):
        return "runtime" in parameter.name.lower() and "config" not in parameter.name.lower()
    # The annotation may be text, and may name what exists only for type checkers.
    return "Runtime" in str(annotation) and "RuntimeConfig" not in str(annotation).partition("[")[0]


def parameters(factory: Callable[..., Any]) -> list[inspect.Parameter]:
    """Those that get the config or the runtime. Other optional ones keep their defaults."""
    return [
        parameter
        for parameter in inspect.signature(factory).parameters.values()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        and (
            parameter.default is parameter.empty
            or parameter.name == "config"
            or "RunnableConfig" in str(parameter.annotation)
            or _takes_runtime(parameter)
        )
    ]


def takes_only_config(factory: Callable[..., Any]) -> bool:
    return [_takes_runtime(parameter) for parameter in parameters(factory)] == [False]


def _runtime(context: Any, store: BaseStore | None) -> Any:
    return compat.execution_runtime(
        store=store or InMemoryStore(),
        context=_Context(context) if isinstance(context, Mapping) else context,
    )


def made(
    value: Any, resources: contextlib.ExitStack, arguments: Arguments, store: BaseStore | None = None
) -> Any:
    """What a factory, coroutine or context manager gives. `resources` gets what must be closed."""
    if is_factory(value):
        by_position, by_name = [], {}
        for parameter in parameters(value):
            given = _runtime(arguments.context, store) if _takes_runtime(parameter) else arguments.config
            if parameter.kind is parameter.POSITIONAL_ONLY:
                by_position.append(given)
            else:
                by_name[parameter.name] = given
        value = value(*by_position, **by_name)
    if inspect.iscoroutine(value):
        value = background.wait(value)
    if isinstance(value, _FINISHED):
        return value
    if hasattr(value, "__aenter__"):
        entered = background.wait(value.__aenter__())
        resources.callback(lambda: background.wait(value.__aexit__(None, None, None)))
        return entered
    return resources.enter_context(value) if hasattr(value, "__exit__") else value
