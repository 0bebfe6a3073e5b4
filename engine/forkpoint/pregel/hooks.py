"""Lets a run stand between LangGraph and each task, tool call, model call and nested graph.

The hooks are in the libraries' classes, and do something only where `current` is set, which is inside a
run. Each hook gets the original function first, and then its arguments.
"""

import functools
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel, _runner
from langgraph.pregel._loop import PregelLoop
from langgraph.store.base import BaseStore
from langgraph.store.base.batch import AsyncBatchedBaseStore

from forkpoint.errors import ForkpointError
from forkpoint.pregel import draining, minimum

current: ContextVar[Any] = ContextVar("forkpoint_run", default=None)
"""The scope of the code that is running. Its `run` has the hooks."""

_HOOKS: list[tuple[Any, str, str, str]] = [
    (_runner, "run_with_retry", "tasks", "run"),
    (_runner, "arun_with_retry", "tasks", "arun"),
    (ToolNode, "_parse_input", "calls", "admit_all"),
    (ToolNode, "_run_one", "calls", "through_node"),
    (ToolNode, "_arun_one", "calls", "athrough_node"),
    (ToolNode, "_combine_tool_outputs", "calls", "combine"),
    (BaseTool, "run", "calls", "direct"),
    (BaseTool, "arun", "calls", "adirect"),
    (BaseChatModel, "_generate_with_cache", "models", "generate"),
    (BaseChatModel, "_agenerate_with_cache", "models", "agenerate"),
    (BaseChatModel, "agenerate", "models", "keep_hold"),
    (BaseChatModel, "stream", "models", "stream"),
    (BaseChatModel, "astream", "models", "astream"),
    (BaseChatModel, "batch", "models", "batch"),
    (BaseChatModel, "abatch", "models", "abatch"),
    # `stream_events` came with a later langchain-core.
    *(
        (BaseChatModel, method, "models", name)
        for method, name in (("_iter_v2_events", "events"), ("_aiter_v2_events", "aevents"))
        if hasattr(BaseChatModel, method)
    ),
    *((BaseLLM, method, "models", "complete") for method in ("generate", "agenerate", "stream", "astream")),
    (Pregel, "_defaults", "graphs", "defaults"),
    (PregelLoop, "_first", "graphs", "begin"),
    *(
        (kind, start + verb, "graphs", "use_store")
        for kind in (BaseStore, AsyncBatchedBaseStore)
        for start in ("", "a")
        for verb in ("get", "search", "put", "delete", "list_namespaces")
    ),
]
_installing = threading.Lock()


def _hooked(original: Callable[..., Any], part: str, name: str) -> Callable[..., Any]:
    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        scope = current.get()
        if scope is None:
            return original(*args, **kwargs)
        scope.run.check_not_stopped()
        return getattr(getattr(scope.run, part), name)(original, *args, **kwargs)

    @functools.wraps(original)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    return acall if inspect.iscoroutinefunction(original) else call


def within(scope: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = current.set(scope)
    try:
        return function(*args, **kwargs)
    finally:
        current.reset(token)


def _follow_into_threads() -> None:
    """Python gives a new thread no context, so a tool that a node calls there would pass no hook."""
    submit: Callable[..., Any] = ThreadPoolExecutor.submit
    start = threading.Thread.start

    @functools.wraps(submit)
    def submit_within(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope = current.get()
        if scope is None:
            return submit(pool, function, *args, **kwargs)
        # The pool's worker outlives the run, and must not take its scope.
        return within(None, submit, pool, within, scope, function, *args, **kwargs)

    @functools.wraps(start)
    def start_within(thread: Any) -> None:
        if (scope := current.get()) is not None:
            thread.run = functools.partial(within, scope, thread.run)
        start(thread)

    ThreadPoolExecutor.submit = submit_within  # type: ignore[method-assign]
    threading.Thread.start = start_within  # type: ignore[assignment, method-assign]


def _lend_savers() -> None:
    """Every method of a graph that uses its saver gets the one that the run lends it."""
    if hasattr(Pregel, "_resolve_checkpointer"):
        resolve = _hooked(Pregel._resolve_checkpointer, "graphs", "saver")
        Pregel._resolve_checkpointer = resolve  # type: ignore[method-assign]
        return
    # In older versions each of those methods reads the attribute.
    lent = _hooked(lambda graph, _: vars(graph).get("checkpointer"), "graphs", "saver")
    Pregel.checkpointer = property(  # type: ignore[assignment]
        lambda graph: lent(graph, None), lambda graph, saver: vars(graph).update(checkpointer=saver)
    )


@functools.cache
def _install() -> None:
    PregelLoop.tick = functools.partialmethod(draining.tick, PregelLoop.tick)  # type: ignore[assignment, method-assign]
    _lend_savers()
    for owner, attribute, part, name in _HOOKS:
        setattr(owner, attribute, _hooked(getattr(owner, attribute), part, name))
    _follow_into_threads()


def install() -> None:
    if reason := minimum.why_too_old():
        raise ForkpointError(reason)
    with _installing:
        _install()
