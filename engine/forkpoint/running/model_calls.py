"""The one door for model calls. LangChain's models and raw clients both ask here what to do."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage

from forkpoint.prompts.prompt import Prompt, Sender


class NotSent(BaseException):
    """Ends a dry call at the HTTP layer. It is no `Exception`, so the client does not try again."""


@dataclass
class Outgoing:
    """A call that has passed the door. The HTTP requests made inside it are part of it."""

    is_dry: bool = False
    """Nothing may leave. The HTTP layer notes the body, and raises `NotSent`."""
    body: dict[str, Any] | None = None


_outgoing: ContextVar[Outgoing | None] = ContextVar("forkpoint_model_call", default=None)


def outgoing() -> Outgoing | None:
    return _outgoing.get()


@contextlib.contextmanager
def going_out(call: Outgoing) -> Iterator[Outgoing]:
    token = _outgoing.set(call)
    try:
        yield call
    finally:
        _outgoing.reset(token)


def rule(describe: Callable[[], tuple[Prompt, Sender]]) -> AIMessage | None:
    """The reply that answers the current task's next call, or None to let it go. Raises `Held` to hold it."""
    return None
