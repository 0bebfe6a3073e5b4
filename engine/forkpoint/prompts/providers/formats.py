"""Recognises a model request, and goes between its bytes and prompts and replies, whatever its format."""

import contextlib
import copy
import dataclasses
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from langchain_core.messages import AIMessage

from forkpoint.errors import ForkpointError
from forkpoint.prompts.prompt import Prompt
from forkpoint.prompts.providers import anthropic_messages, chat_completions, responses
from forkpoint.prompts.providers.wire import MISSHAPEN, Format, Json, ordered_like, without
from forkpoint.values.plain import shorten

FORMATS: tuple[Format, ...] = (chat_completions, responses, anthropic_messages)
_EVENT_STREAM = "text/event-stream"
_LONGEST_ERROR = 1000


class ProviderError(ForkpointError):
    """The provider refused a request, or its answer was no whole reply."""


class Outcome(NamedTuple):
    reply: AIMessage | None
    """With an error, as much as had come."""
    error: ProviderError | None = None


@dataclass(frozen=True)
class ModelRequest:
    format: Format
    body: Json

    @property
    def is_streamed(self) -> bool:
        return bool(self.body.get("stream"))

    def prompt(self) -> Prompt:
        body = copy.deepcopy(self.body)
        try:
            read = self.format.read_prompt(body)
        except MISSHAPEN:
            # The provider will refuse it, and the user will want to see why.
            read = Prompt(str(body.get("model", "")), (), parameters=without(body, "model", "stream"))
        return dataclasses.replace(read, body=self.body, streamed=self.is_streamed)

    def changed_to(self, prompt: Prompt) -> "ModelRequest":
        """What the prompt leaves as it was stays the same JSON, in the same order."""
        try:
            written = self.format.write_prompt(prompt, self.body)
        except MISSHAPEN as error:
            raise ForkpointError(f"This prompt does not fit the provider's format: {error!r}.") from error
        # A `Prompt` does not tell an empty field, such as `tools: []`, from a missing one.
        removed = self.prompt().parameters.keys() - prompt.parameters.keys()
        kept = {name: value for name, value in self.body.items() if name == "stream" or not value}
        return ModelRequest(self.format, ordered_like(self.body, without(kept, *removed) | written))

    def answer(self, reply: AIMessage) -> tuple[str, bytes]:
        """The content type and the content of a response that gives this reply."""
        response = self.format.write_reply(reply, self.body)
        if not self.is_streamed:
            return "application/json", json.dumps(response).encode()
        return _EVENT_STREAM, "".join(map(_event_text, self.format.split(response, self.body))).encode()

    def outcome(self, status: int, content: bytes) -> Outcome:
        text = content.decode(errors="replace")
        if not 200 <= status < 300:
            return Outcome(None, ProviderError(f"The provider answered {status}: {_complaint(text)}"))
        try:
            # Some servers answer a streamed request in one piece.
            if self.is_streamed and not text.lstrip().startswith("{"):
                return self._streamed([*_events(text)])
            response = json.loads(text)
            if response.get("error"):
                return Outcome(None, ProviderError(f"The provider failed: {_complaint(text)}"))
            return Outcome(self.format.read_reply(response))
        except MISSHAPEN:
            return Outcome(None, ProviderError(f"The provider's answer is no reply: {_complaint(text)}"))

    def _streamed(self, events: list[Json]) -> Outcome:
        response, is_whole = self.format.join(events)
        failures = [each for each in (*events, response) if each.get("error") or each.get("type") == "error"]
        if is_whole and not failures:
            return Outcome(self.format.read_reply(response))
        error = ProviderError("The stream ended before the reply did.")
        if failures:
            error = ProviderError(f"The provider failed: {_complaint(json.dumps(failures[0]))}")
        with contextlib.suppress(*MISSHAPEN):
            return Outcome(self.format.read_reply(response), error)
        return Outcome(None, error)


def format_at(path: str) -> Format | None:
    return next((each for each in FORMATS if path.rstrip("/").endswith(each.PATH)), None)


def request_in(format: Format, content: bytes) -> ModelRequest | None:
    """None if the content is something else, as for another service that has such a path."""
    try:
        body = json.loads(content)
    except ValueError:
        return None
    return ModelRequest(format, body) if isinstance(body, dict) and format.is_request(body) else None


def _event_text(data: Json | str) -> str:
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def _events(text: str) -> Iterator[Json]:
    for event in re.sub(r"\r\n?", "\n", text).split("\n\n"):
        lines = [line.removeprefix("data:") for line in event.split("\n") if line.startswith("data:")]
        # Such as a comment, `[DONE]`, or an event that was cut off.
        with contextlib.suppress(ValueError):
            yield json.loads("\n".join(lines))


def _complaint(text: str) -> str:
    """The message in a provider's error."""
    with contextlib.suppress(*MISSHAPEN):
        data = json.loads(text)
        error = data.get("error") or data
        text = error if isinstance(error, str) else str(error["message"])
    return shorten(text, _LONGEST_ERROR) or "it gave no reason"
