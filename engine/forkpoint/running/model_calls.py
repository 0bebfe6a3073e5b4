"""The one door for model calls. LangChain's models and raw clients both ask here what to do."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain_core.messages import AIMessage

from forkpoint.prompts.prompt import Prompt, Sender
from forkpoint.running import scope as scopes
from forkpoint.running.scope import Scope

T = TypeVar("T")
Describe = Callable[[], tuple[Prompt, Sender]]
"""Works out a call's request, which most runs have no need of."""


class NotSent(BaseException):
    """Ends a dry call at the HTTP layer. It is no `Exception`, so the client does not try again."""


@dataclass
class Outgoing:
    """A call that has passed the door. The HTTP requests made inside it are part of it."""

    is_dry: bool = False
    """Nothing may leave. The HTTP layer notes the body, and raises `NotSent`."""
    body: dict[str, Any] | None = None
    base_url: str = ""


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


class Script:
    """What a run does with its model calls. This one lets them all go."""

    is_in_order = False
    """The calls of a `batch` are to come one by one, so that each is known by its order."""
    may_wait = False
    """`rule` may wait for a model, so async code has to ask it from another thread."""
    unmet = ""
    """What it is there to do, for as long as the run has not come to that."""

    def rule(self, scope: Scope, describe: Describe) -> AIMessage | None:
        return None

    def stands_in(self, scope: Scope) -> bool:
        """Whether it has given a node's task its output, so that the node does not run."""
        return False

    def note_hold(self, error: BaseException) -> None:
        """A task was held, and this is how it ended."""

    def note_failure(self, error: BaseException) -> None:
        """A task raised this. One inside another is told first."""

    def admit_completion(self, scope: Scope) -> None:
        """A text completion model is about to be called. Its calls can be held, but not answered."""


def rule(describe: Describe) -> AIMessage | None:
    """The reply that answers the current task's next call, or None to let it go. Raises `Held` to hold it."""
    scope = scopes.current()
    return scope.run.script.rule(scope, describe) if scope else None


async def at_the_door(ask: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """For async code, in place of calling `ask`, which comes to `rule`."""
    scope = scopes.current()
    if scope is None or not scope.run.script.may_wait:
        return ask(*args, **kwargs)
    # Not one of the loop's own threads, which the model may need in order to answer.
    own = ThreadPoolExecutor(1, "forkpoint-door")
    try:
        return await asyncio.wrap_future(own.submit(copy_context().run, ask, *args, **kwargs))
    finally:
        own.shutdown(wait=False)
