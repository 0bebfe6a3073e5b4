"""A request that a step made of a model, and the replies that can take the place of the one it got."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage

from forkpoint import background
from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.messages import revising
from forkpoint.prompts import (
    changing,
    checking,
    decisions,
    other_models,
    rebuilding,
    sampling,
    steps,
    variants,
)
from forkpoint.prompts.chat_models import ChatSender
from forkpoint.prompts.continuing import Choice, Continuation
from forkpoint.prompts.prompt import ModelCall, Prompt, Tool
from forkpoint.prompts.retracing import KnownCalls
from forkpoint.prompts.sampling import Sampling
from forkpoint.prompts.storing import storable
from forkpoint.prompts.variants import Sample

if TYPE_CHECKING:
    from forkpoint.api.thread import Snapshot


class Request:
    def __init__(self, snapshot: "Snapshot", calls: Sequence[ModelCall], number: int) -> None:
        """`calls` are all those of the snapshot's step."""
        self._snapshot, self._number, self._call = snapshot, number, calls[number]
        self._prompt = storable(self._call.prompt)
        """Without keys."""
        own = [call for call in calls if call.task_id == self._call.task_id]
        self._rebuilt = (own, self._call) if self._call.rebuilt else None

    def __repr__(self) -> str:
        return f"Request({self.node!r}, model={self.model!r}, {len(self.messages)} messages)"

    @property
    def node(self) -> str:
        return self._call.node

    @property
    def model(self) -> str:
        return self._call.prompt.model

    @property
    def messages(self) -> list[BaseMessage]:
        """With the system prompt, as the caller's own copy."""
        return [message.model_copy(deep=True) for message in self._call.prompt.messages]

    @property
    def tools(self) -> list[Tool]:
        return copy.deepcopy([*self._prompt.tools])

    @property
    def response_format(self) -> Any:
        return copy.deepcopy(self._call.prompt.response_format)

    @property
    def parameters(self) -> dict[str, Any]:
        return copy.deepcopy({**self._prompt.parameters})

    @property
    def body(self) -> Mapping[str, Any] | None:
        """The JSON exactly as it is sent. None for a model whose HTTP requests Forkpoint does not see."""
        return copy.deepcopy(self._prompt.body)

    @property
    def streamed(self) -> bool | None:
        """None if the thread does not tell."""
        return self._call.prompt.streamed

    @property
    def reply(self) -> AIMessage | None:
        """What the model said then. None if the thread does not hold it."""
        return self._call.reply and self._call.reply.model_copy(deep=True)

    @property
    def rebuilt(self) -> bool:
        """It comes from running today's code up to the call, not from a record."""
        return self._call.rebuilt

    def sample(
        self,
        n: int = 1,
        *,
        system: str | None = None,
        messages: Iterable[Any] | None = None,
        tools: Iterable[Any] | None = None,
        model: str | BaseChatModel | None = None,
        response_format: Any = NOTHING,
        **parameters: Any,
    ) -> list["Reply"]:
        """Ask the model `n` times, with these parts changed. The variant is kept.

        The replies' tool calls are not run. A recorded request is first rebuilt, to reach the app's client.
        A parameter that is given as None is not sent. A sample that fails has its `error`.
        """
        sampling.check_count(n)
        name, sender = model if isinstance(model, str) else None, None
        prompt = changing.changed(
            self._prompt,
            system=system,
            messages=messages,
            tools=tools,
            model=name,
            response_format=response_format,
        )
        # The messages that were given are numbered as the caller has them.
        first = 1 if isinstance(messages, Sequence) and len(messages) > len(changing.chat_of(prompt)) else 0
        base = self._prompt
        if model is not None and name is None:
            checking.check(replace(base, parameters={}), replace(prompt, parameters={}), first=first)
            prompt, sender = other_models.moved(prompt, model)
            base = prompt
        prompt = changing.with_parameters(prompt, parameters)
        checking.check(base, prompt, first=first)
        begun = self._begin(n, prompt, sender)
        return self._replies(begun.wait(), begun.variant.changed, prompt)

    def variants(self) -> list["Variant"]:
        """What has been sampled here, in Python or in the page, oldest first."""
        point = self._snapshot._point
        return [
            Variant(
                each.changed,
                each.diff,
                self._replies(each.samples, each.changed, variants.prompt_of(point, each.id)),
                _id=each.id,
                _request=self,
            )
            for each in variants.of_call(point, self._number)
        ]

    def _begin(self, n: int, prompt: Prompt, other: ChatSender | None = None) -> Sampling:
        """Start sampling in the background. For the app's own sender, a recorded request is rebuilt."""
        sampling.check_count(n)
        point, settings = self._snapshot._ready_for_step()
        base_url = other.dry_run(streamed=False).base_url if other else self._call.base_url
        variant = variants.describe(self._number, self._prompt, storable(prompt), base_url)
        sender = other or self._live().sender
        if other is None:
            prompt = sampling.with_keys_of(self._as_rebuilt()[1].prompt, prompt)
        if sender is None:
            raise ForkpointError(f"Forkpoint cannot send requests through the client of `{self.node}`.")
        return Sampling(point, settings, variant, prompt, sender, n)

    def _replies(self, samples: Sequence[Sample], changed: str, prompt: Prompt) -> list["Reply"]:
        _, *named = decisions.named([self._call.reply, *(sample.message for sample in samples)])
        return [
            Reply(
                self,
                message and message.model_copy(deep=True),
                error,
                decision,
                _summary=changed,
                _prompt=prompt,
            )
            for (message, error), decision in zip(samples, named, strict=True)
        ]

    def answer(self, text: str | AIMessage = "", *, tool_calls: Iterable[Mapping[str, Any]] = ()) -> "Reply":
        """A reply of your own. Each of `tool_calls` has a `name` and `args`."""
        if isinstance(text, AIMessage):
            return Reply(self, text, _summary="typed reply")
        try:
            calls = [{"id": revising.new_call_id(), "args": {}, **call} for call in tool_calls]
            return Reply(self, AIMessage(text, tool_calls=calls), _summary="typed reply")
        except (TypeError, ValueError) as error:
            raise ForkpointError(
                "A reply is text, and each of its tool calls has a `name` and a dict of `args`."
            ) from error

    def _as_rebuilt(self) -> tuple[Sequence[ModelCall], ModelCall]:
        """Its task's calls with today's code, and which of them it is."""
        if self._rebuilt is None:
            point, settings = self._snapshot._ready_for_step()
            allowed = self._snapshot.thread._opened.allowed_tools()
            ran = steps.task_of(point, self._call)
            calls = rebuilding.rebuild_task(ran, settings, allowed, make_calls=False)
            same = KnownCalls(calls).take(self._call.prompt, self._call.order)
            if same is None:
                raise ForkpointError(f"With today's code, `{self.node}` does not come to this model call.")
            self._rebuilt = calls, same
        return self._rebuilt

    def _live(self) -> ModelCall:
        """With a sender. To get one, a recorded request's node runs up to its call."""
        return replace(self._call, sender=self._as_rebuilt()[1].sender)

    def _use(self, reply: AIMessage, summary: str, prompt: Prompt | None = None) -> "Snapshot":
        """`summary` is what the new branch says was changed, and `prompt` what the reply was sampled from."""
        calls, chosen = self._as_rebuilt()
        point, settings = self._snapshot._ready_for_step()
        thread = self._snapshot.thread
        choice = Choice(chosen, reply, summary, prompt)
        continuation = Continuation(steps.task_of(point, chosen), calls, choice, settings)
        with background.hosting():
            thread._run(continuation.order()).wait()
        made = thread.snapshot(continuation.made().id)
        variants.mark_used(made._point)
        return made


@dataclass(frozen=True)
class Reply:
    _request: Request = field(repr=False)
    message: AIMessage | None
    """None if the sample failed."""
    error: str = ""
    decision: str = ""
    """Of a sample: the tools that it calls, or else what tells it from the others."""
    _summary: str = field(default="", repr=False)
    _prompt: Prompt | None = field(default=None, repr=False)

    def use(self) -> "Snapshot":
        """The snapshot that the step makes with this reply, on a new branch. The node's code runs."""
        if self.message is None:
            raise ForkpointError(f"This sample failed, so it has no reply to use: {self.error}")
        return self._request._use(self.message, self._summary or "another reply", self._prompt)


@dataclass(frozen=True)
class Variant:
    """A request with changes, and every reply that was sampled from it."""

    changed: str
    """Such as `system prompt, temperature=0`. Empty for the request as it was."""
    diff: str = field(repr=False)
    replies: list[Reply] = field(repr=False)
    _id: str = field(repr=False)
    _request: Request = field(repr=False, compare=False)

    @property
    def summary(self) -> str:
        """Such as `14 refund, 6 lookup`."""
        return decisions.summary([reply.decision for reply in self.replies])
