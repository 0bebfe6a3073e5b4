"""What the wire formats have in common."""

import json
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import UsageMetadata

from forkpoint.prompts.prompt import Prompt, Tool

Json = dict[str, Any]
Part = TypeVar("Part", bound=BaseMessage | Tool)

MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)
"""What reading raises for JSON that is not of the shape that its format promises."""


class Format(Protocol):
    """What each format's module has."""

    PATH: str
    """How its endpoint's path ends."""

    def is_request(self, body: Json) -> bool: ...

    def is_response(self, data: Json) -> bool: ...

    def read_prompt(self, body: Json) -> Prompt: ...

    def write_prompt(self, prompt: Prompt, sent: Json) -> Json:
        """`sent` is the app's own request. What the prompt has not changed is taken from it."""

    def read_reply(self, response: Json) -> AIMessage: ...

    def read_kept(self, items: list[Json]) -> list[AIMessage]:
        """The turns among a chat's items that bear a mark which only a provider leaves."""

    def write_reply(self, reply: AIMessage, request: Json) -> Json: ...

    def join(self, events: list[Json]) -> tuple[Json, bool]:
        """The response that a stream adds up to, and whether the stream reached its end."""

    def split(self, response: Json, request: Json) -> list[Json | str]:
        """The data of the events that would stream this response."""


def without(data: Mapping[str, Any], *names: str) -> Json:
    return {name: value for name, value in data.items() if name not in names}


def present(**fields: Any) -> Json:
    """The fields that are not empty."""
    return {name: value for name, value in fields.items() if value}


def ordered_like(sent: Json | None, fields: Json) -> Json:
    return {name: fields[name] for name in (*(sent or ()), *fields) if name in fields}


def new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:24]


def _content_of(part: BaseMessage | Tool) -> str:
    fields = without(vars(part), "id", "response_metadata", "usage_metadata", "artifact")
    return json.dumps(fields, default=repr)


def rewritten(
    parts: Sequence[Part],
    originals: Iterable[tuple[Sequence[Part], Sequence[Json]]],
    write: Callable[[Sequence[Part]], Iterable[Json]],
) -> list[Json]:
    """Messages or tools as JSON. `originals` pairs those that were read with the JSON they were read from.

    Such JSON is used again wherever its parts still stand together. `write` gets each stretch of others.
    """
    known: defaultdict[str, deque[tuple[list[str], Sequence[Json]]]] = defaultdict(deque)
    for read, items in originals:
        known[_content_of(read[0])].append(([*map(_content_of, read)], items))
    contents = [*map(_content_of, parts)]
    written: list[Json] = []
    done = at = 0
    while at < len(parts):
        candidates = known[contents[at]]
        match = next((each for each in candidates if contents[at : at + len(each[0])] == each[0]), None)
        if match is None:
            at += 1
            continue
        candidates.remove(match)
        written += [*write(parts[done:at]), *match[1]]
        done = at = at + len(match[0])
    return [*written, *write(parts[done:])]


def read_calls(calls: Iterable[tuple[str | None, str, str | None]]) -> Json:
    """`AIMessage`'s two lists of calls, from each call's id, name and arguments as JSON text."""
    valid, invalid = [], []
    for call_id, name, text in calls:
        try:
            args = json.loads(text or "{}")
        except ValueError:
            args = None
        if isinstance(args, dict):
            valid.append({"id": call_id, "name": name, "args": args})
        else:
            error = "The arguments are not a JSON object."
            invalid.append({"id": call_id, "name": name, "args": text, "error": error})
    return {"tool_calls": valid, "invalid_tool_calls": invalid}


def calls_of(message: BaseMessage) -> list[tuple[str, str, str]]:
    """Each call's id, name and arguments as JSON text."""
    if not isinstance(message, AIMessage):
        return []
    calls = [(c["id"], c["name"], json.dumps(c["args"], ensure_ascii=False)) for c in message.tool_calls]
    calls += [(c["id"], c["name"] or "", c["args"] or "") for c in message.invalid_tool_calls]
    return [(call_id or new_id("call_"), name, text) for call_id, name, text in calls]


def blocks_of(message: BaseMessage) -> list[Json]:
    """Its content as blocks, without tool calls: `tool_calls` has the last word on those."""
    content = message.content if isinstance(message.content, list) else [message.content]
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content if each]
    return [each for each in blocks if each.get("type") not in ("tool_use", "tool_call", "function_call")]


def content_from(blocks: list[Json]) -> str | list[str | Json]:
    """A message's content. It is plain text where that loses nothing."""
    if (
        len(blocks) == 1
        and blocks[0].get("type") == "text"
        and not present(**without(blocks[0], "type", "text"))
    ):
        return str(blocks[0]["text"])
    return [*blocks] or ""


def extras_of(message: BaseMessage) -> Json:
    """The fields of its JSON that LangChain's message has no place for."""
    extras = without(message.additional_kwargs, "tool_calls", "parsed")
    return {name: value for name, value in extras.items() if not name.startswith("__")}


def read_usage(
    given: int | None,
    made: int | None,
    *,
    cached: int | None,
    stored: int | None = None,
    reasoning: int | None,
) -> UsageMetadata | None:
    """`given` includes the tokens that were read from the cache or stored in it."""
    if given is None or made is None:
        return None
    usage = UsageMetadata(input_tokens=given, output_tokens=made, total_tokens=given + made)
    if cached is not None:
        usage.setdefault("input_token_details", {})["cache_read"] = cached
    if stored is not None:
        usage.setdefault("input_token_details", {})["cache_creation"] = stored
    if reasoning is not None:
        usage["output_token_details"] = {"reasoning": reasoning}
    return usage


class Counts:
    """A reply's tokens, for a response that must state them. A typed reply took none."""

    def __init__(self, reply: AIMessage) -> None:
        usage: Mapping[str, Any] = reply.usage_metadata or {}
        self.given: int = usage.get("input_tokens", 0)
        self.made: int = usage.get("output_tokens", 0)
        self.cached: int = usage.get("input_token_details", {}).get("cache_read", 0)
        self.stored: int = usage.get("input_token_details", {}).get("cache_creation", 0)
        self.reasoning: int = usage.get("output_token_details", {}).get("reasoning", 0)


def id_of(reply: AIMessage, prefix: str) -> str:
    return str(reply.response_metadata.get("id") or reply.id or new_id(prefix))


def model_of(reply: AIMessage, request: Json) -> str:
    return str(reply.response_metadata.get("model_name") or request.get("model", ""))
