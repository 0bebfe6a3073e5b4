"""One run of a task for a rebuild: each model call is noted, and given a stored reply or stopped at."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import AIMessage

from forkpoint.graphs import code, later_calls
from forkpoint.graphs.program import routers_after
from forkpoint.pregel import layout
from forkpoint.prompts import changing, steps
from forkpoint.prompts.chat_models import ChatSender
from forkpoint.prompts.prompt import ModelCall, Prompt, Sender
from forkpoint.prompts.providers.sender import HttpSender
from forkpoint.prompts.retracing import KnownCalls, Retracing
from forkpoint.prompts.steps import Lane, Ran
from forkpoint.running.model_calls import Describe
from forkpoint.running.raw_calls import base_url_of
from forkpoint.running.scope import Held, Scope


def _router_may_call(ran: Ran) -> bool:
    """A node's routers run in its task."""
    routers = [each.path for each in routers_after(ran.start.graph, ran.task.node)]
    return any(later_calls.may_call_model(router) for router in routers if not is_a_librarys(router))


def is_a_librarys(runnable: object) -> bool:
    body = getattr(code.function_of(runnable), "__code__", None)
    return body is not None and code.is_installed(body.co_filename)


def _base_url(sender: Sender) -> str:
    if isinstance(sender, ChatSender):
        return sender.dry_run(streamed=False).base_url
    return base_url_of(sender) if isinstance(sender, HttpSender) else ""


def _fits(reply: AIMessage, prompt: Prompt) -> bool:
    """Whether the request could have had this reply."""
    offered, called = {tool.name for tool in prompt.tools}, {call["name"] for call in reply.tool_calls}
    choice = changing.kind_of_choice(prompt)
    if called:
        is_forced = choice not in (None, "auto") and len(offered) == 1
        return called <= offered if is_forced else bool(offered) or prompt.body is None
    if choice not in (None, "auto", "none"):
        return bool(reply.invalid_tool_calls)
    if prompt.response_format in (None, {"type": "text"}):
        return True
    try:
        json.loads(reply.text)
    except ValueError:
        return False
    return True


class Capture(Retracing):
    """One run of the task. No call goes out."""

    def __init__(
        self, ran: Ran, stored: Sequence[tuple[Lane, AIMessage]], known: Sequence[ModelCall], *, goes_on: bool
    ) -> None:
        """With `goes_on`, the node is not stopped at the last call that there is an answer to."""
        super().__init__(ran)
        self._ran, self._goes_on, self._known = ran, goes_on, KnownCalls(known)
        placed = [call.reply for call in known]
        self.unused = [(lane, reply) for lane, reply in stored if not any(reply is each for each in placed)]
        self._paired: list[tuple[Lane, ModelCall]] = []
        self.calls: list[ModelCall] = []
        self._lanes: list[Lane] = []
        self.doubted: ModelCall | None = None
        """The first call that was given a stored reply which may be a later call's."""
        self.has_stopped = self.may_follow = self.is_over = False

    def rule(self, scope: Scope, describe: Describe) -> AIMessage | None:
        if isinstance(sys.exception(), Held):
            # A bare `except` took the stop for a failure, so this is a call that the app did not make.
            raise scope.hold()
        prompt, sender = describe()
        base_url = _base_url(sender)
        lane = tuple(steps.position(each.task.path) for each in scope.chain if each.task.is_call)[::-1]
        written = [channel for channel, _ in scope.owner.task.writes]
        asked, is_routers = written.count(layout.RESUME), bool({*written} - {*layout.CONTROL})
        with self._lock:
            call = self._ran.call(len(self.calls), prompt, rebuilt=True, sender=sender, asked=asked)
            call = replace(call, base_url=base_url)
            if known := self._known.take(prompt, call.order):
                call = replace(call, reply=known.reply, answer=known.answer)
            elif not is_routers:
                call = self._with_stored(call, lane)
            if isinstance(sender, ChatSender) and call.reply:
                call = replace(call, prompt=sender.prompt(call.reply))
            self.calls.append(call)
            self._lanes.append(lane)
            if call.answer and (self._goes_on or self.has_more):
                return call.answer
            self.has_stopped = True
            self.may_follow = self.may_follow or (not is_routers and _router_may_call(self._ran))
        raise scope.hold()

    @property
    def has_more(self) -> bool:
        return bool(self.unused or self._known.left)

    def in_order(self, calls: list[ModelCall]) -> list[ModelCall]:
        """`@task`s may come to their calls in any order, but are begun in the same one each time."""
        if not all(self._lanes):
            return calls
        ordered = sorted(calls, key=lambda call: self._lanes[call.order])
        return [replace(call, order=order) for order, call in enumerate(ordered)]

    def _with_stored(self, call: ModelCall, lane: Lane) -> ModelCall:
        for n, (place, reply) in enumerate(self.unused):
            if place == lane[: len(place)] and _fits(reply, call.prompt):
                del self.unused[n]
                self._paired.append((place, call := replace(call, reply=reply, answer=reply)))
                return call
        rivals = (
            c
            for place, c in self._paired
            if place == lane[: len(place)] and c.reply and _fits(c.reply, call.prompt)
        )
        self.doubted = self.doubted or next(rivals, None)
        return call

    def stands_in(self, scope: Scope) -> bool:
        if scope.parent is None:
            return False
        if not scope.is_stored:
            # The frames of a graph do not show what it would run next.
            self.may_follow = True
            return False
        if not self.give_stored(scope):
            self.is_over = True
            raise scope.hold()
        return True

    def note_hold(self, error: BaseException) -> None:
        self.may_follow = self.may_follow or later_calls.may_call_later(error)

    def admit_completion(self, scope: Scope) -> None:
        raise scope.hold("calls a text completion model, which is no chat model")
