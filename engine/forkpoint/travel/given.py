"""Checks the values that a user hands in (an edit, a node's update, an input) against the graph's state."""

import functools
from collections.abc import Mapping
from typing import Any

from langgraph.types import Overwrite
from pydantic import BaseModel, ValidationError

from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.graphs.program import Graph, pick
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import chat
from forkpoint.history.plain import brief, parts_of
from forkpoint.stores import layout
from forkpoint.stores.codec import Codec, Packed
from forkpoint.travel import messages
from forkpoint.travel.conform import Misfit, conform, first_misfit

LARGEST = 256 * 2**20


def by_channel(graph: Graph, values: Any, allowed: list[str]) -> dict[str, Any]:
    """The values under LangGraph's names for their keys."""
    names = {layout.state_key(name): name for name in allowed}
    if layout.ROOT in allowed and not (isinstance(values, Mapping) and values.keys() & {*names, layout.ROOT}):
        return {layout.ROOT: values}
    if isinstance(values, BaseModel):
        values = {name: getattr(values, name) for name in values.model_fields_set}
    fields = values if isinstance(values, Mapping) else parts_of(values)
    if not isinstance(fields, Mapping):
        raise ForkpointError(f"Give a dict of state keys, not {brief(values)}. The keys: {', '.join(names)}.")
    return {
        key if key in allowed else names[pick("state key", key, names)]: value
        for key, value in fields.items()
    }


@functools.lru_cache(1024)
def _is_declared_chat(graph: Graph, name: str) -> bool:
    return schema.holds_messages(schema.state_hint(graph, name), graph.channels[name])


def _is_chat(graph: Graph, name: str, value: Any, old: Any, codec: Codec) -> bool:
    if _is_declared_chat(graph, name):
        return True
    items = [*(old if type(old) is list else ()), *(value if type(value) is list else [value])]
    return bool(items) and all(chat.fields_of(codec.thaw(item)) for item in (items[0], items[-1]))


def _chat(graph: Graph, name: str, value: Any, old: Any, codec: Codec, *, adding: bool) -> Any:
    at, before = (layout.state_key(name),), old if type(old) is list else []
    is_one = not isinstance(value, list | tuple) or bool(isinstance(value, tuple) and chat.fields_of(value))
    if is_one and not adding:
        raise Misfit(at, f"must be a list of messages, not {brief(value)}")
    declared = _is_declared_chat(graph, name)
    converts = "messages" in schema.reducer_name(graph.channels[name])
    as_objects = converts or (type(before[-1]) not in (dict, list) if before else declared)
    listed = [value] if is_one else [*value]
    # Decoding a changed message would read its old tool calls back in from their other copies.
    known = {item for item in before if type(item) is Packed}
    items = [
        frozen if type(frozen) is not Packed or frozen in known else item
        for item, frozen in zip(listed, codec.freeze(listed), strict=True)
    ]
    settled = messages.settle(items, before, at, codec, as_objects=as_objects, adding=adding)
    # A bare list's reducer may want one message rather than a list of one.
    return settled[0] if is_one and name == layout.ROOT and not converts else settled


def exact(graph: Graph, name: str, value: Any, old: Any, codec: Codec) -> Any:
    """A value that is to be the channel's whole content."""
    value = value.value if isinstance(value, Overwrite) else value
    if _is_chat(graph, name, value, old, codec) and value is not None:
        settled = _chat(graph, name, value, old, codec, adding=False)
    else:
        settled = conform(value, schema.state_hint(graph, name), old, (layout.state_key(name),), codec)
    frozen = codec.freeze(settled)
    if len(codec.dump(frozen, tuples=True)[1]) > LARGEST:
        raise Misfit(
            (layout.state_key(name),), f"is larger than {LARGEST // 2**20} MB, the limit for one value"
        )
    return frozen


def update(graph: Graph, name: str, value: Any, old: Any, codec: Codec) -> Any:
    """A value that is to be written to the channel, as the caller's own objects."""
    if isinstance(value, Overwrite):
        whole = codec.copy(exact(graph, name, value, old, codec), runnable=True)
        return Overwrite(whole) if schema.reducer_name(graph.channels[name]) and old is not NOTHING else whole
    channel = graph.channels[name]
    combines = bool(schema.reducer_name(channel)) or type(channel).__name__ == "Topic"
    if _is_chat(graph, name, value, old, codec) and value is not None:
        value = _chat(graph, name, value, old, codec, adding=combines)
    else:
        try:
            value = conform(value, schema.state_hint(graph, name), old, (layout.state_key(name),), codec)
        except Misfit:
            # A reducer may take something else than it holds. What it makes of it is checked instead.
            if not combines or not isinstance(old, list | dict | set):
                raise
    return codec.copy(value, runnable=True)


def new_input(graph: Graph, value: Any, state: Mapping[str, Any], codec: Codec) -> Any:
    """An input for a run. Plain text is a user's message, if the graph takes messages."""
    allowed = schema.input_channels(graph)
    if not allowed:
        hint = getattr(graph.channels.get(layout.START), "ValueType", Any)
        return codec.copy(conform(value, hint, NOTHING, ("input",), codec), runnable=True)
    if isinstance(value, str):
        chats = [field.name for field in schema.input_fields(graph) if field.kind == "messages"]
        value = {chats[0]: [messages.compose("human", value)]} if chats else value
    given = by_channel(graph, value, allowed)
    found = {name: update(graph, name, item, state.get(name, NOTHING), codec) for name, item in given.items()}
    return found.get(layout.ROOT, found)


def check_model(graph: Graph, before: Mapping[str, Any], after: Mapping[str, Any], codec: Codec) -> None:
    """Refuse values that a Pydantic state rejects, unless it rejected the same before the change."""
    model = getattr(getattr(graph, "builder", None), "state_schema", None)
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        return

    def failure(values: Mapping[str, Any]) -> ValidationError | None:
        known = {name: value for name, value in values.items() if name in model.model_fields}
        try:
            model.model_validate(codec.copy(known, runnable=True), by_name=True)
        except ValidationError as error:
            return error
        return None

    if now := failure(after):
        earlier = failure(before)
        old = {(problem["loc"], problem["type"]) for problem in earlier.errors()} if earlier else set()
        if any((problem["loc"], problem["type"]) not in old for problem in now.errors()):
            raise first_misfit(now, ignoring=old)
