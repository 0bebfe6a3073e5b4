"""Tells which keys of a state hold a chat, and fits the messages that a user gives for one."""

import functools
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, convert_to_openai_messages

from forkpoint.graphs import schema
from forkpoint.graphs.program import Graph, Program, node_names
from forkpoint.graphs.schema import NOTHING
from forkpoint.messages import chat, revising
from forkpoint.pregel import layout
from forkpoint.values import paths
from forkpoint.values.codec import Codec, Packed
from forkpoint.values.conform import Misfit, conform, with_types_of
from forkpoint.values.matching import counterparts
from forkpoint.values.plain import brief


@functools.lru_cache(1024)
def is_declared(graph: Graph, name: str) -> bool:
    return schema.holds_messages(schema.state_hint(graph, name), graph.channels[name])


@functools.lru_cache(32)
def _may_chain_responses(graph: Graph) -> bool:
    """Whether a model may have `use_previous_response_id`. Only seeing its models can rule that out."""
    program = Program(graph)
    named = [
        item for _, inner in program.graphs for n in node_names(inner) for item in program.mentions(inner, n)
    ]
    models = [item for item in named if isinstance(item, BaseChatModel)]
    flags = [getattr(model, "use_previous_response_id", None) for model in models]
    return any(flags) or False not in flags


def is_chat(graph: Graph, name: str, value: Any, old: Any, codec: Codec, *, adding: bool) -> bool:
    if value is None or is_declared(graph, name):
        return value is not None
    if type(value) is not list and not (adding and type(old) is not dict):
        return False
    items = [*(old if type(old) is list else ()), *(value if type(value) is list else [value])]
    # What is written is converted, so both ends must be messages.
    return chat.is_chat(items[:1], codec.thaw) and chat.is_chat(items, codec.thaw)


def _replaced(items: list[Any], before: list[Any], codec: Codec, *, adding: bool) -> list[Any]:
    """The old message that each new one replaces, or `NOTHING`. Two with other ids are never the same."""
    if adding:
        ids = [paths.id_of(codec.thaw(item)) for item in items]
        by_id = {paths.id_of(codec.thaw(each)): each for each in before} if any(ids) else {}
        return [by_id.get(key, NOTHING) if key else NOTHING for key in ids]

    def is_same_message(item: Any, was: Any) -> bool:
        return (type(item) is Packed and item == was) or paths.id_of(codec.thaw(item)) in (
            None,
            paths.id_of(codec.thaw(was)),
        )

    pairs = zip(items, counterparts(items, before, codec.thaw), strict=True)
    return [was if is_same_message(item, was) else NOTHING for item, was in pairs]


def settled(graph: Graph, name: str, value: Any, old: Any, codec: Codec, *, adding: bool) -> Any:
    """The messages as they are to be stored in place of `old`, or written after it if `adding`."""
    at, before = (layout.state_key(name),), old if type(old) is list else []
    is_one = not isinstance(value, list | tuple) or bool(isinstance(value, tuple) and chat.fields_of(value))
    if is_one and not adding:
        raise Misfit(at, f"must be a list of messages, not {brief(value)}")
    declared = is_declared(graph, name)
    converts = "messages" in schema.reducer_name(graph.channels[name])
    as_objects = converts or (type(before[-1]) not in (dict, list, tuple) if before else declared)
    listed = [value] if is_one else [*value]
    may_be_data = not declared and not as_objects
    if may_be_data and not is_one and not before:
        listed = conform(listed, schema.state_hint(graph, name), NOTHING, at, codec)
    # Decoding a changed message would read its old tool calls back in from their other copies.
    known = {item for item in before if type(item) is Packed}
    items = [
        frozen if type(frozen) is not Packed or frozen in known else item
        for item, frozen in zip(listed, codec.freeze(listed), strict=True)
    ]
    olds = _replaced(items, before, codec, adding=adding)
    items = [
        was if type(item) is Packed and item == was else with_types_of(item, was, (*at, position), codec)
        for position, (item, was) in enumerate(zip(items, olds, strict=True))
    ]
    earlier = before if adding else []
    made = revising.settle(items, olds, earlier, at, codec, as_objects=as_objects, may_be_data=may_be_data)
    if not as_objects and before and all(type(item) is dict for item in before):
        made = [convert_to_openai_messages(m) if isinstance(m, BaseMessage) else m for m in made]
    # A reducer of the user's own may want one message rather than a list of one.
    return made[0] if is_one and not converts and (name == layout.ROOT or may_be_data) else made


def unchained(graph: Graph, new: Any, start: int, codec: Codec) -> Any:
    """With `use_previous_response_id`, the model gets only what follows its last reply with such an id."""
    if type(new) is not list:
        return new
    tail = [revising.unchained(item, codec) for item in new[start:]]
    is_chained = any(item is not was for item, was in zip(tail, new[start:], strict=True))
    return [*new[:start], *tail] if is_chained and _may_chain_responses(graph) else new
