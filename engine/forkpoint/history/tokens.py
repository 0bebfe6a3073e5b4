"""The tokens that a model's reply says it used."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from forkpoint.messages import chat


class Tokens(NamedTuple):
    """None is unknown. Cached and cache-write tokens are part of the input, reasoning of the output."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


def part(value: Any, key: str) -> Mapping[str, Any]:
    """The mapping under a key of stored data, which may hold anything. Empty if there is none."""
    found = value.get(key) if isinstance(value, Mapping) else None
    return found if isinstance(found, Mapping) else {}


def whole(count: Any) -> int | None:
    is_count = isinstance(count, int | float) and not isinstance(count, bool) and 0 <= count < 2**53
    return int(count) if is_count else None


def tokens_of(reply: Any) -> Tokens:
    """From a message's `usage_metadata`, or else from the provider's own figures beside it."""
    fields = chat.fields_of(reply)
    if used := part(fields, "usage_metadata"):
        read, written = part(used, "input_token_details"), part(used, "output_token_details")
        counts = [
            used.get("input_tokens"),
            used.get("output_tokens"),
            _detail(read, "cache_read"),
            # langchain-anthropic moves them to keys that name the cache's lifetime.
            _detail(read, "cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens"),
            _detail(written, "reasoning"),
        ]
    else:
        used = part(part(fields, "response_metadata"), "token_usage")
        counts = [
            used.get("prompt_tokens", used.get("input_tokens")),
            used.get("completion_tokens", used.get("output_tokens")),
            part(used, "prompt_tokens_details").get("cached_tokens"),
            None,
            part(used, "completion_tokens_details").get("reasoning_tokens"),
        ]
    tokens = Tokens(*map(whole, counts))
    # No request is empty, so zeros are a client's stand-in for figures that it never got.
    return tokens if tokens.input_tokens or tokens.output_tokens else Tokens()


def _detail(details: Mapping[str, Any], *names: str) -> int | None:
    """langchain-openai puts the service tier before a name, as in `flex_cache_read`."""
    counts = [whole(count) for key, count in details.items() if str(key).endswith(names)]
    known = [count for count in counts if count is not None]
    return (whole(details.get(names[0])) or sum(known)) if known else None
