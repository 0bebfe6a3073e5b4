"""The one door for tool calls. `Gate` rules on each, and this carries the ruling out.

A `ToolNode`'s calls are met outside its middleware, since what the thread holds is what the middleware
made of a result. A tool that a node calls itself is met in `BaseTool.run`.
"""

import asyncio
import contextlib
import copy
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from langchain_core.runnables.config import ensure_config
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode

from forkpoint.graphs import code
from forkpoint.messages import calls, chat
from forkpoint.messages.chat import ToolCall
from forkpoint.pregel import hooks, layout, live_task, tool_nodes
from forkpoint.running import scope as scopes
from forkpoint.running.gate import Gate, Request, Ruling
from forkpoint.running.refitting import as_returned
from forkpoint.running.scope import Passage, Scope


def values_of(state: Any) -> Mapping[str, Any]:
    """A state of any form by key."""
    if isinstance(state, list):
        return {"messages": state}
    return state if isinstance(state, Mapping) else getattr(state, "__dict__", {})


def due_to(scope: Scope) -> list[ToolCall]:
    """The calls that are open in a task's input."""
    given = scope.task.input
    if sent := layout.sent_calls(given):
        return [ToolCall(call["name"], call["args"], call["id"]) for call in sent]
    return [each.call for each in calls.latest(values_of(given)) if each.is_open]


def _unpassed() -> Scope | None:
    """The task of a call that has not been ruled on."""
    return None if scopes.passage() else scopes.current()


class Calls:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    combine = staticmethod(tool_nodes.combine)

    def admit_all(self, original: Callable[..., Any], node: ToolNode, input: Any) -> Any:
        wanted, form = original(node, input)
        if scope := _unpassed():
            config = ensure_config()
            values = values_of(tool_nodes.state_in(node, input, config))
            is_wrapped = tool_nodes.is_wrapped(node)
            requests = {}
            for raw in wanted:
                call = calls.as_edited(ToolCall(raw["name"], raw["args"], raw["id"]), values)
                tool = node.tools_by_name.get(call.name)
                # With no such tool, the node only says so.
                if tool or is_wrapped:
                    may_ask = len(wanted) == 1 or is_wrapped or _names_interrupt(tool)
                    requests[id(raw)] = Request(call, tool, may_ask)
            rulings = self._gate.rule(scope, [*requests.values()], live_task.attempt(config), whole=True)
            scope.calls.rulings |= dict(zip(requests, rulings, strict=True))
            scope.calls.is_told_by_writes = (
                scope is scope.owner and scope.task.is_only(node) and len(wanted) == 1
            )
        return wanted, form

    def through_node(self, original: Callable[..., Any], node: ToolNode, *args: Any) -> Any:
        with self._node_call(node, *args) as (passage, runs):
            return self._ended(passage, original(node, *args) if runs else None)

    async def athrough_node(self, original: Callable[..., Any], node: ToolNode, *args: Any) -> Any:
        async with _beside_the_others():
            with self._node_call(node, *args) as (passage, runs):
                return self._ended(passage, await original(node, *args) if runs else None)

    @contextlib.contextmanager
    def _node_call(self, node: ToolNode, raw: Any, form: str, runtime: Any) -> Iterator[tuple[Any, bool]]:
        scope = _unpassed()
        ruling = scope.calls.rulings.pop(id(raw), None) if scope else None
        if scope is None or ruling is None:
            yield None, True
            return
        passage = Passage(scope, ruling)
        if ruling.result:
            passage.outcome, message = self._gate.refit(ruling, lambda: values_of(runtime.state))
            if message is not None and scope is scope.owner and not scope.task.is_only(node):
                _keep_stand_in(scope, ruling, message)
        # Middleware that asked for approval asks again. If it goes on, the tool gives what it gave.
        was_asked = ruling.result and ruling.result.answers and not scope.task.answers
        with _passing(passage):
            yield (
                passage,
                not ruling.result or bool(was_asked and tool_nodes.is_wrapped(node)),
            )

    def direct(self, original: Callable[..., Any], tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
        with self._direct_call(tool, *args, **kwargs) as (passage, stand_in):
            return stand_in() if stand_in else self._ended(passage, original(tool, *args, **kwargs))

    async def adirect(self, original: Callable[..., Any], tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
        scopes.note_work()
        with self._direct_call(tool, *args, **kwargs) as (passage, stand_in):
            return stand_in() if stand_in else self._ended(passage, await original(tool, *args, **kwargs))

    @contextlib.contextmanager
    def _direct_call(
        self, tool: BaseTool, tool_input: Any, *_: Any, tool_call_id: str | None = None, **__: Any
    ) -> Iterator[tuple[Passage | None, Callable[[], Any] | None]]:
        scope, outer = _unpassed(), scopes.passage()
        if scope is None:
            yield None, (lambda: copy.deepcopy(outer.outcome)) if outer and outer.ruling.result else None
            return
        call = ToolCall(tool.name, _arguments(tool, tool_input), tool_call_id)
        call = call if tool_call_id else _with_models_id(scope, call)
        attempt = live_task.attempt(ensure_config())
        (ruling,) = self._gate.rule(
            scope, [Request(call, tool, beside=due_to(scope.owner))], attempt, whole=False
        )
        passage = Passage(scope, ruling)
        with _passing(passage):
            yield (
                passage,
                (lambda: self._stand_in(passage, tool, not tool_call_id)) if ruling.result else None,
            )

    def _stand_in(self, passage: Passage, tool: BaseTool, is_bare: bool) -> Any:
        scope, ruling = passage.scope, passage.ruling
        outcome, message = self._gate.refit(ruling, lambda: values_of(scope.owner.task.input))
        if message is None:
            passage.outcome = outcome
            return self._ended(passage, None)
        _keep_stand_in(scope, ruling, message)
        self._gate.mark(scope)
        return as_returned(tool, outcome, message, is_bare=is_bare)

    def _ended(self, passage: Passage | None, returned: Any) -> Any:
        if passage is None:
            return returned
        scope, ruling = passage.scope, passage.ruling
        outcome = passage.outcome if ruling.result else returned
        if ruling.result:
            self._gate.mark(scope)
        is_whole = not (ruling.result and (ruling.result.together or ruling.call.id in scope.calls.stand_ins))
        if is_whole and not scope.calls.is_told_by_writes and not passage.is_held:
            self._gate.note_result(scope, ruling, outcome)
        return outcome

    def settle(self, scope: Scope) -> None:
        """The node has wrapped each stand-in once more. Put back the messages that were recorded."""
        recorded, writes = scope.calls.messages, scope.task.writes

        def original(item: Any) -> Any:
            read = chat.read(item)
            return recorded.get(read.call_id, item) if read and read.role == "tool" else item

        for position, (channel, value) in enumerate([*writes]) if recorded else ():
            writes[position] = channel, [*map(original, value)] if type(value) is list else original(value)


@contextlib.asynccontextmanager
async def _beside_the_others() -> AsyncIterator[None]:
    """A call that asks or fails waits for the node's other calls, which would act after the run's end."""
    scope, ended = _unpassed(), asyncio.Event()
    under_way = scope.calls.under_way if scope else []
    under_way.append(ended)
    try:
        yield
    except Exception:
        ended.set()
        # The later calls may not have begun yet.
        await asyncio.sleep(0)
        for other in under_way:
            await other.wait()
        raise
    finally:
        ended.set()


def _keep_stand_in(scope: Scope, ruling: Ruling, message: Any) -> None:
    scope.owner.calls.messages[ruling.call.id] = copy.deepcopy(message)
    scope.owner.calls.stand_ins[ruling.call.id] = ruling


@contextlib.contextmanager
def _passing(passage: Passage) -> Iterator[None]:
    token = hooks.current.set(passage)
    try:
        yield
    finally:
        hooks.current.reset(token)


def _arguments(tool: BaseTool, given: Any) -> Any:
    """As a model would have written them."""
    if isinstance(given, dict):
        return tool_nodes.without_injected(tool, given)
    return {next(iter(tool.args), "input"): given}


def _with_models_id(scope: Scope, call: ToolCall) -> ToolCall:
    """A node that passes on a model's call as bare arguments writes the result under that call's id."""
    owner, signature = scope.owner, calls.signature(call)
    for asked in calls.latest(values_of(owner.task.input)):
        if asked.call.id not in owner.calls.claimed and calls.signature(asked.call) == signature:
            owner.calls.claimed.add(asked.call.id)
            return replace(call, id=asked.call.id)
    return call


def _names_interrupt(tool: BaseTool | None) -> bool:
    return any("interrupt" in code.names_of(item) for item in code.mentioned(tool))
