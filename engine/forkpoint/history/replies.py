"""The model replies among stored values. They are all that tells of the calls that the app made."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from forkpoint.history.tokens import Tokens, part, tokens_of
from forkpoint.messages import chat
from forkpoint.pregel.compat import Overwrite
from forkpoint.values.codec import Codec, Packed

_DEPTH = 4
_SIGNS_OF_A_MODEL = ("model_name", "model", "model_id", "model_provider", "finish_reason", "stop_reason")
_RUN_IDS = ("lc_run-", "run-")
"""How the ids begin that LangChain gives to replies."""


class Reply(NamedTuple):
    message: Any
    """Shared, so never to be changed."""
    id: str | None
    model: str
    provider: str
    tokens: Tokens
    is_cached: bool
    """LangChain's cache gave it, so no call was made."""

    @property
    def likeness(self) -> Hashable:
        """Stands in for the id of a reply that was stored before a reducer gave it one."""
        read = chat.read(self.message)
        return read and (read.text, tuple(call.id for call in read.calls), self.tokens)


def replies_in(value: Any, codec: Codec, depth: int = _DEPTH) -> Iterator[Reply]:
    """`value` may be packed. An AI message that code wrote, such as a handoff's, is no reply."""
    if type(value) is Packed:
        # Of LangChain's messages only the AI's have this field, so the others stay packed.
        if b"usage_metadata" not in value[1]:
            return
        value = codec.thaw(value)
    if fields := chat.fields_of(value):
        if reply := _reply(value, fields):
            yield reply
    elif isinstance(value, Overwrite):
        yield from replies_in(value.value, codec, depth)
    elif depth and isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, str | int | float):
                yield from replies_in(item, codec, depth - 1)


def _reply(message: Any, fields: Any) -> Reply | None:
    about, used = part(fields, "response_metadata"), part(fields, "usage_metadata")
    message_id = str(fields.get("id") or "")
    is_from_a_model = (
        used
        or "token_usage" in about
        or any(about.get(sign) for sign in _SIGNS_OF_A_MODEL)
        or message_id.startswith(_RUN_IDS)
    )
    read = chat.read(message) if is_from_a_model else None
    if read is None or read.role != "ai":
        return None
    return Reply(
        message,
        message_id or None,
        model=str(about.get("model_name") or about.get("model") or about.get("model_id") or "model"),
        provider=str(about.get("model_provider") or ("ollama" if "eval_count" in about else "")),
        tokens=tokens_of(message),
        is_cached=used.get("total_cost") == 0,
    )
