"""Gives a server's JSON its types back: messages by their shape, and the rest by the local graph's hints."""

import base64
import binascii
import contextlib
import datetime
import functools
import pathlib
import typing
from collections import abc
from typing import Any

import typing_extensions
from langchain_core.documents import Document
from langchain_core.messages import messages_from_dict

from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.graphs.program import Graph
from forkpoint.pregel.compat import Overwrite
from forkpoint.values.codec import Codec
from forkpoint.values.conform import conform
from forkpoint.values.encoding import unreadable

_AS_IN_JSON = (Any, object, str, int, float, bool, type(None), typing.Literal)
_MASKED = "*" * 10
_BY_ARGUMENTS = (datetime.date, datetime.time, datetime.timedelta, pathlib.Path)
_CONTAINERS = (list, tuple, dict, abc.Sequence, abc.Mapping)
"""A checkpoint holds a tuple as a list too."""


def revived(value: Any) -> Any:
    if isinstance(value, list):
        return [revived(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("type")
    with contextlib.suppress(ValueError, KeyError, TypeError):
        if isinstance(kind, str) and {"content", "additional_kwargs"} <= value.keys():
            return messages_from_dict([{"type": kind, "data": value}])[0]
        if kind == "Document" and "page_content" in value:
            return Document(**value)
    return {key: revived(item) for key, item in value.items()}


def _is_lossless(hint: Any, seen: tuple[Any, ...] = ()) -> bool:
    """Whether JSON holds values of this type as they are. LangGraph checks no hint, so those stay."""
    for arm in schema.arms(hint):
        kind, inner = typing.get_origin(arm) or arm, typing.get_args(arm)
        if kind in _AS_IN_JSON or arm is ... or arm in seen or schema.is_message_hint(arm):
            continue
        if typing_extensions.is_typeddict(kind):
            inner = tuple(schema.hints_of(kind).values())
        elif kind not in _CONTAINERS or (
            kind in (dict, abc.Mapping) and inner and inner[0] not in (str, Any)
        ):
            return False
        if not all(_is_lossless(each, (*seen, arm)) for each in inner):
            return False
    return True


def _unflattened(value: Any, hint: Any) -> Any:
    """The server writes bytes as base64, and some objects as the arguments that make them."""
    arms = schema.arms(hint)
    if value == _MASKED and any(hasattr(arm, "get_secret_value") for arm in arms):
        return unreadable("the server does not give out this secret")
    if isinstance(value, str) and bytes in arms and str not in arms:
        with contextlib.suppress(binascii.Error):
            return base64.b64decode(value, validate=True)
    for arm in arms:
        if arm in _BY_ARGUMENTS and isinstance(value, list | dict):
            with contextlib.suppress(TypeError, ValueError):
                return arm(*value) if isinstance(value, list) else arm(**value)
        inner = [each for each in typing.get_args(arm) if each is not ...]
        if isinstance(value, list) and len(inner) == 1:
            return [_unflattened(item, inner[0]) for item in value]
        if isinstance(value, dict) and (fields := schema.hints_of(arm) or inner[1:]):
            hints = fields if isinstance(fields, dict) else dict.fromkeys(value, fields[0])
            return {key: _unflattened(item, hints.get(key, Any)) for key, item in value.items()}
    return value


@functools.lru_cache(1024)
def _lossy_hint(graph: Graph, channel: str) -> Any:
    hint = schema.state_hint(graph, channel) if channel in graph.channels else Any
    return None if _is_lossless(hint) else hint


def _is_overwrite(value: dict[str, Any], graph: Graph | None, channel: str) -> bool:
    if value.keys() == {"value"} and isinstance(value["value"], list) and graph and channel in graph.channels:
        # An older server does not name the type, but a list's reducer takes no other dict like this.
        hint = schema.bare(schema.state_hint(graph, channel))
        return (typing.get_origin(hint) or hint) is list and bool(
            schema.reducer_name(graph.channels[channel])
        )
    return value.keys() == {"type", "value"} and value["type"] == "__overwrite__"


def typed(value: Any, graph: Graph | None, channel: str, codec: Codec) -> Any:
    """A channel's value, or an update to it, packed. What does not fit the hint stays as it came."""
    if isinstance(value, dict) and _is_overwrite(value, graph, channel):
        return Overwrite(typed(value["value"], graph, channel, codec))
    value = revived(value)
    if graph and (hint := _lossy_hint(graph, channel)):
        with contextlib.suppress(ForkpointError):
            value = conform(_unflattened(value, hint), hint, schema.NOTHING, (channel,), codec)
    return codec.freeze(value)


def typed_after(value: Any, before: tuple[Any, Any], graph: Graph | None, channel: str, codec: Codec) -> Any:
    """`before` is the previous snapshot's JSON and what it became. A chat repeats nearly all of it."""
    old_json, old = before
    # Python holds 1, 1.0 and True equal, and they are cheap to convert again.
    holds_records = type(value) is type(old) is list and old_json and isinstance(old_json[0], dict)
    if holds_records and value[: len(old_json)] == old_json:
        return old + typed(value[len(old_json) :], graph, channel, codec)
    return typed(value, graph, channel, codec)
