"""Keeps routers from calling tools in an unattended edit. They are asked outside any run and its gate."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from forkpoint.errors import ForkpointError
from forkpoint.running.permission import covers


class _Guard(BaseCallbackHandler):
    raise_error = True

    def __init__(self, allowed: frozenset[str]) -> None:
        self._allowed = allowed
        self.refusal: ForkpointError | None = None

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **_: Any) -> None:
        if not covers(self._allowed, name := serialized["name"]):
            self.refusal = ForkpointError(
                f"A router calls the tool `{name}`, which is not allowed, so this edit was not made."
            )
            raise self.refusal


_guard: ContextVar[BaseCallbackHandler | None] = ContextVar("forkpoint_router_tools", default=None)
register_configure_hook(_guard, inheritable=True)


@contextlib.contextmanager
def only(allowed: frozenset[str]) -> Iterator[None]:
    """The refusal is raised even if the router catches it, since its choice would then not be the app's."""
    guard = _Guard(allowed)
    token = _guard.set(guard)
    try:
        yield
    finally:
        _guard.reset(token)
        if guard.refusal:
            raise guard.refusal
