"""Checks the values that a user hands in (an edit, a node's update, an input) against the graph's state."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.graphs.program import Graph, pick
from forkpoint.graphs.schema import NOTHING
from forkpoint.messages import chat_keys, revising
from forkpoint.pregel import layout
from forkpoint.pregel.compat import Overwrite
from forkpoint.values.codec import Codec, Packed
from forkpoint.values.conform import Misfit, conform, first_misfit, is_untouched, real_or_inert
from forkpoint.values.diff import common_start
from forkpoint.values.plain import brief, parts_of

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


def _combines(graph: Graph, name: str) -> bool:
    channel = graph.channels[name]
    return bool(schema.reducer_name(channel)) or type(channel).__name__ == "Topic"


def exact(graph: Graph, name: str, value: Any, old: Any, codec: Codec) -> Any:
    """A value that is to be the channel's whole content."""
    value = value.value if isinstance(value, Overwrite) else value
    if chat_keys.is_chat(graph, name, value, old, codec, adding=False):
        settled = chat_keys.settled(graph, name, value, old, codec, adding=False)
        start = common_start(old if type(old) is list else [], settled)
        settled = chat_keys.unchained(graph, settled, start, codec)
    else:
        settled = conform(value, schema.state_hint(graph, name), old, (layout.state_key(name),), codec)
    frozen = codec.freeze(settled)
    if len(codec.dump(frozen, tuples=True)[1]) > LARGEST:
        raise Misfit(
            (layout.state_key(name),), f"is larger than {LARGEST // 2**20} MB, the limit for one value"
        )
    return frozen


def _written(graph: Graph, name: str, value: Any, old: Any, codec: Codec) -> Any:
    if isinstance(value, Overwrite):
        whole = exact(graph, name, value, old, codec)
        return Overwrite(whole) if schema.reducer_name(graph.channels[name]) and old is not NOTHING else whole
    combines = _combines(graph, name)
    if chat_keys.is_chat(graph, name, value, old, codec, adding=combines):
        return chat_keys.settled(graph, name, value, old, codec, adding=combines)
    try:
        return conform(value, schema.state_hint(graph, name), old, (layout.state_key(name),), codec)
    except Misfit:
        # A reducer may take something else than it holds. What it makes of it is checked instead.
        if not combines or not isinstance(old, list | dict | set):
            raise
        return value


def update(graph: Graph, name: str, value: Any, old: Any, codec: Codec) -> Any:
    """A value that is to be written to the channel in a node's place, as the caller's own objects."""
    written = _written(graph, name, value, old, codec)
    if type(written) is list and chat_keys.is_chat(graph, name, written, old, codec, adding=True):
        is_whole = type(old) is list and not _combines(graph, name)
        written = chat_keys.unchained(graph, written, common_start(old, written) if is_whole else 0, codec)
    return codec.copy(written, runnable=True)


def new_input(graph: Graph, value: Any, state: Mapping[str, Any], codec: Codec) -> Any:
    """An input for a run. Plain text is a user's message, if the graph takes messages."""
    allowed = schema.input_channels(graph)
    if not allowed:
        hint = getattr(graph.channels.get(layout.START), "ValueType", Any)
        return codec.copy(conform(value, hint, NOTHING, ("input",), codec), runnable=True)
    if isinstance(value, str):
        chats = [field.name for field in schema.input_fields(graph) if field.kind == "messages"]
        if chats and not value.strip():
            raise ForkpointError("The message is blank. Type a message first.")
        value = {chats[0]: [revising.compose("human", value)]} if chats else value
    given = by_channel(graph, value, allowed)
    found = {
        name: _written(graph, name, item, state.get(name, NOTHING), codec) for name, item in given.items()
    }
    return codec.copy(found.get(layout.ROOT, found), runnable=True)


def waiting_input(graph: Graph, value: Any, waiting: Any, state: Mapping[str, Any], codec: Codec) -> Any:
    """The input that is to wait in place of `waiting`, packed. What was not touched stays as it is."""
    allowed = schema.input_channels(graph)

    def part(name: str, item: Any, old: Any) -> Any:
        if old is NOTHING:
            return _written(graph, name, item, state.get(name, NOTHING), codec)
        if is_untouched(item, old, codec):
            return old
        if not chat_keys.is_declared(graph, name):
            return _written(graph, name, item, old, codec)
        # An input may give its messages in any form, so they keep theirs, and are only checked.
        made = conform(item, Any, old, (layout.START, layout.state_key(name)), codec)
        _written(graph, name, made, state.get(name, NOTHING), codec)
        return made

    if layout.ROOT in allowed:
        made = part(layout.ROOT, by_channel(graph, value, allowed)[layout.ROOT], waiting)
    elif not allowed or (type(waiting) is Packed and not isinstance(value, str)):
        hint = Any if allowed else getattr(graph.channels.get(layout.START), "ValueType", Any)
        made = conform(value, hint, waiting, (layout.START,), codec)
    elif type(waiting) is dict and isinstance(value, Mapping):
        # LangGraph ignores an input's unknown keys. One that is already there may stay.
        given = by_channel(graph, value, [*allowed, *(key for key in waiting if type(key) is str)])
        made = {
            name: part(name, item, waiting.get(name, NOTHING))
            if name in allowed
            else conform(item, Any, waiting[name], (layout.START, name), codec)
            for name, item in given.items()
        }
    else:
        made = new_input(graph, value, state, codec)
    return codec.freeze(made)


def check_model(graph: Graph, before: Mapping[str, Any], after: Mapping[str, Any], codec: Codec) -> None:
    """Refuse values that a Pydantic state rejects, unless it rejected the same before the change."""
    model = getattr(getattr(graph, "builder", None), "state_schema", None)
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        return

    def failure(values: Mapping[str, Any]) -> ValidationError | None:
        known = {name: value for name, value in values.items() if name in model.model_fields}
        try:
            model.model_validate(real_or_inert(known, codec), by_name=True)
        except ValidationError as error:
            return error
        return None

    if now := failure(after):
        earlier = failure(before)
        old = {(problem["loc"], problem["type"]) for problem in earlier.errors()} if earlier else set()
        if any((problem["loc"], problem["type"]) not in old for problem in now.errors()):
            raise first_misfit(now, ignoring=old)
