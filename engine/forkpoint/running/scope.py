"""Where in a run some code is: which task of which agent, inside which other tasks."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from forkpoint.pregel import hooks
from forkpoint.pregel.live_task import LiveTask

if TYPE_CHECKING:
    from forkpoint.running.call_log import CallRecorder
    from forkpoint.running.calls import Calls
    from forkpoint.running.chat_calls import ChatCalls
    from forkpoint.running.gate import Ruling
    from forkpoint.running.model_calls import Script
    from forkpoint.running.nested import NestedGraphs
    from forkpoint.running.raw_calls import RawCall
    from forkpoint.running.tasks import Tasks


class Held(BaseException):
    """Ends a task without a result. It is no `Exception`, so a node's own error handling lets it pass."""


@dataclass
class Hooks:
    """What `pregel.hooks` calls during one run."""

    tasks: "Tasks"
    calls: "Calls"
    graphs: "NestedGraphs"
    models: "ChatCalls"
    script: "Script"
    recorder: "CallRecorder"
    holds: list[str] = field(default_factory=list)
    """Why tasks were held, each reason in a few words."""
    is_stopped: bool = False

    def check_not_stopped(self) -> None:
        """A sync node cannot be cancelled, so it is refused whatever it starts next."""
        if self.is_stopped:
            raise asyncio.CancelledError


@dataclass(frozen=True)
class Outside:
    """The scope of a run's own loop, around all tasks."""

    run: Hooks


@dataclass
class TaskCalls:
    """What one task's calls have in common."""

    under_way: list[asyncio.Event] = field(default_factory=list)
    """One for each async call of a `ToolNode`, set when it has ended."""
    rulings: dict[int, "Ruling"] = field(default_factory=dict)
    """Those on a `ToolNode`'s calls, by the id of each call's dict."""
    is_told_by_writes: bool = False
    """The task is a `ToolNode` with one call, so its writes are that call's outcome."""
    claimed: set[str | None] = field(default_factory=set)
    """The ids of the model's calls that the node has made with bare arguments."""
    messages: dict[str | None, Any] = field(default_factory=dict)
    """The recorded messages of calls whose return value had to be worked out from them."""
    stand_ins: dict[str | None, "Ruling"] = field(default_factory=dict)
    """The rulings on those calls."""


@dataclass(eq=False)
class Scope:
    """One task while it runs."""

    run: Hooks
    task: LiveTask
    parent: "Scope | None"
    is_stored: bool
    """Its checkpoint is one of the thread's. That of a subgraph with another saver, or none, is not."""
    within: "Passage | None" = None
    """The tool call that runs its graph."""
    work: set[asyncio.Task[Any]] = field(default_factory=set)
    """The asyncio tasks in which it runs graphs and tools."""
    is_held: bool = False
    calls: TaskCalls = field(default_factory=TaskCalls)
    raw_calls: list["RawCall"] = field(default_factory=list)
    """Its calls through a provider's own client that are not recorded yet."""

    @property
    def chain(self) -> Iterator["Scope"]:
        """This scope and those around it, innermost first."""
        yield self
        yield from self.parent.chain if self.parent else ()

    @property
    def owner(self) -> "Scope":
        """The innermost node's task that the thread will hold. Calls are recorded under it."""
        return next(each for each in self.chain if each.is_stored and not each.task.is_call)

    @property
    def name(self) -> str:
        """As users name the node: `outer:inner`."""
        return ":".join(reversed([each.task.node for each in self.chain if not each.task.is_call]))

    def hold(self, *reasons: str) -> Held:
        """To be raised. The run pauses once the other tasks of the step have finished."""
        for each in self.chain:
            each.is_held = True
            if each.within:
                each.within.is_held = True
        self.run.holds += [reason for reason in reasons if reason not in self.run.holds]
        return Held()


@dataclass
class Passage:
    """A call that is under way. The tools that it calls in turn are part of it."""

    scope: Scope
    ruling: "Ruling"
    outcome: Any = None
    is_held: bool = False
    """A task inside it was held, so what it returns is no result."""

    @property
    def run(self) -> Hooks:
        return self.scope.run


def note_work() -> None:
    with contextlib.suppress(RuntimeError):
        if (scope := current()) and (task := asyncio.current_task()):
            scope.work.add(task)


def passage() -> Passage | None:
    """The call that the current task is in."""
    place = hooks.current.get()
    return place if isinstance(place, Passage) else None


def current() -> Scope | None:
    place = hooks.current.get()
    scope = place.scope if isinstance(place, Passage) else place
    return scope if isinstance(scope, Scope) else None
