"""Runs a node again on a new branch, with one of its model calls answered by a chosen reply."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from langchain_core.messages import AIMessage

from forkpoint.history.tree import Entry
from forkpoint.prompts.prompt import ModelCall, Prompt
from forkpoint.prompts.rebuilding import asking_tools
from forkpoint.prompts.retracing import KnownCalls, Retracing
from forkpoint.prompts.steps import Ran
from forkpoint.running import given_replies
from forkpoint.running.model_calls import Describe
from forkpoint.running.options import RunOptions
from forkpoint.running.scope import Scope
from forkpoint.running.starting import Order
from forkpoint.travel import actions
from forkpoint.travel.fork_request import Redo
from forkpoint.travel.settings import Settings
from forkpoint.workspace.redacting import redacted


class Choice(NamedTuple):
    call: ModelCall
    """As rebuilt."""
    reply: AIMessage
    summary: str
    """What the new branch says was changed."""
    prompt: Prompt | None = None
    """The changed request that the reply was sampled from, which the new step shows as its own."""


class Continuation(Retracing):
    """Earlier calls get the replies that they had. A later one is made, unless it asks what it asked then."""

    def __init__(self, ran: Ran, calls: Sequence[ModelCall], choice: Choice, settings: Settings) -> None:
        """`calls` are the task's, and the chosen one is among them."""
        super().__init__(ran)
        self._ran, self._settings, self._asked = ran, settings, choice.prompt
        reply = choice.reply.model_copy(update={"id": choice.reply.id or f"lc_run--{uuid.uuid4()}"})
        self._chosen = replace(choice.call, answer=reply)
        self._known = KnownCalls(self._chosen if call is choice.call else call for call in calls)
        self._fork = actions.redo(ran.start, Redo(ran.task.id, choice.call.asked, choice.summary), settings)
        self._seen = 0
        self.is_used = False

    def order(self) -> Order:
        start = self._ran.start
        assert start.history.program
        options = RunOptions(single_step=True, allow=asking_tools(self._ran))
        order = Order(start.history, start.history.program, start, None, options, self._settings, self._fork)
        return replace(order, is_unattended=True, script=self)

    def made(self) -> Entry:
        """After the run: the step's snapshot, or else the one at which the node failed or waits."""
        history = self._ran.start.history
        history.refresh()
        fork = history.entry(self._fork.id)
        return next(iter(history.ledger.children(fork)), fork)

    def _is_in_task(self, scope: Scope | None) -> bool:
        place = self._fork.id, self._ran.task.path
        return any(
            (each.task.checkpoint[1], each.task.path) == place for each in (scope.chain if scope else ())
        )

    def stands_in(self, scope: Scope) -> bool:
        return (
            not self.is_used
            and scope.is_stored
            and self._is_in_task(scope.parent)
            and self.give_stored(scope)
        )

    def rule(self, scope: Scope, describe: Describe) -> AIMessage | None:
        if not self._is_in_task(scope):
            return None
        prompt, _ = describe()
        with self._lock:
            known = self._known.take(prompt, None if self.is_used else self._seen)
            self._seen += 1
            self.is_used = self.is_used or known is self._chosen
        if known is None or known.answer is None:
            return None
        shown = replace(self._asked, body=None) if known is self._chosen and self._asked else prompt
        ledger, event = self._ran.start.ledger, given_replies.answered(scope, prompt, shown, known.answer)
        given_replies.note(ledger, scope, redacted(ledger.codec, event, self._settings.secrets))
        return known.answer
