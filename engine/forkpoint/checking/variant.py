"""A playground variant as changes that can be made to the requests of other threads."""

import threading
from collections.abc import Sequence
from contextvars import Context
from dataclasses import dataclass, replace

from langchain_core.messages import AIMessage

from forkpoint.checking.forecast import Likely
from forkpoint.checking.patching import patched
from forkpoint.errors import ForkpointError
from forkpoint.history.tokens import Tokens
from forkpoint.prompts import changing, difference
from forkpoint.prompts.prompt import Prompt, Sender, Tool
from forkpoint.running.model_calls import Describe, Script
from forkpoint.running.scope import Scope
from forkpoint.travel.settings import Settings

_CHARACTERS_IN_A_TOKEN = 4


@dataclass(frozen=True)
class Carried:
    original: Prompt
    varied: Prompt
    node: str
    agents: tuple[str, ...]
    """The subagents that its step lies in. Others may share its node's name."""
    order: int
    """Which of a task's calls it changes."""

    def __post_init__(self) -> None:
        if self._parts == ["messages"]:
            raise ForkpointError(
                "This variant changes only its own thread's messages, which other threads do not have. "
                "Try one that changes the system prompt, the tools, the model or a parameter."
            )

    @property
    def _parts(self) -> list[str]:
        return [each.part for each in difference.between(self.original, self.varied)]

    @property
    def notes(self) -> list[str]:
        found = [each for each in difference.between(self.original, self.varied) if each.part != "messages"]
        changed = difference.summary(found)
        notes = [f"The variant changes: {changed}." if changed else "The variant changes nothing."]
        if "system prompt" in self._parts:
            notes.append(
                "Where a thread has another system prompt, the same edits are made to that one. "
                "A task whose prompt lacks the edited text is skipped."
            )
        if "messages" in self._parts:
            notes.append("Its changes to the messages are left out, since each thread has its own.")
        return notes

    def likely(self, recorded: Likely) -> Likely:
        """With the variant's model, and an input that grows or shrinks as the request does."""
        sizes = [difference.size(changing.with_chat(each, [])) for each in (self.original, self.varied)]
        uses = [*recorded.uses]
        for use in uses[self.order : self.order + 1]:
            read = use.tokens.input_tokens
            more = (sizes[1] - sizes[0]) // _CHARACTERS_IN_A_TOKEN
            use = replace(use, tokens=Tokens(read and max(read + more, 1), use.tokens.output_tokens))
            if self.varied.model != self.original.model:
                use = replace(use, model=self.varied.model, provider=self.varied.provider or use.provider)
            uses[self.order] = use
        return replace(recorded, uses=uses)

    def applied(self, prompt: Prompt) -> Prompt | None:
        """None if its system prompt has no place for the edits."""
        old, new = self.original, self.varied
        system = patched(*map(changing.system_text, (old, new, prompt)))
        if system is None:
            return None
        prompt = changing.with_system(prompt, system)
        names = {**old.parameters, **new.parameters}
        changed = {n: new.parameters.get(n) for n in names if old.parameters.get(n) != new.parameters.get(n)}
        is_same_format = old.response_format == new.response_format
        return replace(
            changing.with_parameters(prompt, changed),
            model=prompt.model if old.model == new.model else new.model,
            tools=self._tools(prompt.tools),
            response_format=prompt.response_format if is_same_format else new.response_format,
        )

    def _tools(self, own: Sequence[Tool]) -> tuple[Tool, ...]:
        old, new, tools = (
            {t.name: t for t in each} for each in (self.original.tools, self.varied.tools, own)
        )
        for name in old | new:
            if name not in new:
                tools.pop(name, None)
            elif name not in old or (name in tools and old[name] != new[name]):
                tools[name] = new[name]
        order = new if "order of tools" in self._parts else {}
        return tuple(tools[name] for name in order | tools if name in tools)

    def script(self, settings: Settings) -> Script:
        return _Varying(self, settings)


class _Varying(Script):
    """Sends one of a task's requests with the changes, and gives the node that reply."""

    may_wait = True

    def __init__(self, variant: Carried, settings: Settings) -> None:
        self._variant, self._settings = variant, settings
        self._count, self._lock = 0, threading.Lock()
        self.is_in_order = variant.order > 0
        self.unmet = "it does not come to the model call that the variant changes"

    def rule(self, scope: Scope, describe: Describe) -> AIMessage | None:
        with self._lock:
            order, self._count = self._count, self._count + 1
        if order != self._variant.order:
            return None
        prompt, sender = describe()
        changed = self._variant.applied(prompt)
        if changed is None:
            raise scope.hold("its system prompt lacks the text that the variant edits")
        try:
            # Outside the run, or the call would come to this door again.
            reply = Context().run(self._send, sender, changed)
        except Exception:
            # The node may try again, and must not get the request without the changes.
            self._count = order
            raise
        self.unmet = ""
        return reply

    def _send(self, sender: Sender, prompt: Prompt) -> AIMessage:
        with self._settings.tracing():
            return sender.send(prompt)
