"""What is wrong with a model's message: a malformed call, a reply that was cut off, a call with no result.

Messages may be given encoded. One whose bytes show no flaw of its own is not decoded to look for one.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from forkpoint.messages import chat
from forkpoint.messages.chat import ToolCall
from forkpoint.values.encoding import Packed
from forkpoint.values.plain import Thaw, shorten, untouched

Kind = Literal["malformed call", "cut off", "no result", "closing call"]

_REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "reason")
"""OpenAI, Gemini, Mistral and Cohere; Anthropic; Bedrock; Ollama; OpenAI's Responses."""
_CAUSES = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), "at the limit of output tokens"),
    **dict.fromkeys(("model_length", "model_context_window_exceeded"), "at the end of the context window"),
    **dict.fromkeys(
        (
            "content_filter",
            "content_filtered",
            "guardrail_intervened",
            "refusal",
            "safety",
            "recitation",
            "blocklist",
            "prohibited_content",
            "spii",
        ),
        "by the provider's filter",
    ),
}
_DROPPED_CALL = ("malformed_function_call", "malformed_tool_use")
"""Gemini and Bedrock keep nothing of a call that they cannot parse."""

# In msgpack one byte stands between a key and its short text, and \x90 is an empty list.
_ODD_REASON = re.compile(rb"eason.(?i:%b)" % "|".join([*_CAUSES, *_DROPPED_CALL]).encode(), re.DOTALL)
_INVALID_CALLS = re.compile(rb"invalid_tool_calls[^\x90]")


class Flaw(NamedTuple):
    kind: Kind
    """Also its label."""
    text: str
    """A sentence that says what happened. It quotes the agent, so it must be escaped."""
    call_id: str | None = None

    @property
    def is_fault(self) -> bool:
        """Many agents end by calling a tool such as `Done`, which by design is never run."""
        return self.kind != "closing call"


def of_message(value: Any, thaw: Thaw = untouched) -> list[Flaw]:
    """The flaws that a message shows by itself. A value that is no message has none."""
    if type(value) is Packed and not (_ODD_REASON.search(value.data) or _INVALID_CALLS.search(value.data)):
        return []
    fields = chat.fields_of(thaw(value))
    return [*_malformed(fields), *_ended_early(fields)] if fields else []


def of_chat(messages: list[Any], thaw: Thaw = untouched, *, ended: bool = False) -> dict[int, list[Flaw]]:
    """All flaws, by the message's position. This decodes every message that it is given.

    The last calls are only waiting for their results, unless the run has `ended` with nothing left to run.
    """
    thawed = [thaw(each) for each in messages]
    read = chat.read_all(thawed)
    found = {position: flaws for position, each in enumerate(thawed) if (flaws := of_message(each))}
    last_said = chat.last_said(read)
    for position, call in chat.unanswered(read):
        is_malformed = any(flaw.call_id == call.id for flaw in found.get(position, ()) if flaw.call_id)
        if (ended or position < last_said) and not is_malformed:
            is_closing = position == len(messages) - 1
            found.setdefault(position, []).append(_closing(call) if is_closing else no_result(call))
    return found


def no_result(call: ToolCall) -> Flaw:
    return Flaw("no result", f"No result follows the call of {call.name}.", call.id)


def _closing(call: ToolCall) -> Flaw:
    return Flaw("closing call", f"The run ended at this call of {call.name}, without running it.", call.id)


def _malformed(fields: Mapping[str, Any]) -> Iterator[Flaw]:
    invalid = fields.get("invalid_tool_calls")
    for call in chat.calls_in({"invalid_tool_calls": invalid}):
        text = f"The arguments for {call.name} are not a JSON object: {shorten(str(call.args), 120)}"
        yield Flaw("malformed call", text, call.id)


def _ended_early(fields: Mapping[str, Any]) -> Iterator[Flaw]:
    about = fields.get("response_metadata")
    if not isinstance(about, dict):
        return
    details = about.get("incomplete_details")
    about = about | details if isinstance(details, dict) else about
    for key in _REASON_KEYS:
        reason = str(about.get(key))
        if cause := _CAUSES.get(reason.lower()):
            yield Flaw("cut off", f"The reply was cut off {cause} ({key}: {reason}).")
            return
        if reason.lower() in _DROPPED_CALL:
            yield Flaw("malformed call", f"The provider could not parse the model's call ({key}: {reason}).")
            return
