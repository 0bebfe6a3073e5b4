"""The fields of a graph's state, input and context, read from type hints.

LangGraph's own JSON schemas raise on a `typing.TypedDict` under Python 3.11.
"""

import dataclasses
import enum
import functools
import types
import typing
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, Required

import typing_extensions
from langchain_core.messages import BaseMessage
from langgraph.channels import BaseChannel, UntrackedValue
from pydantic import BaseModel

from forkpoint.pregel import layout

if TYPE_CHECKING:
    from forkpoint.graphs.program import Graph

NOTHING: Any = type("Nothing", (), {"__repr__": lambda _: "nothing", "__bool__": lambda _: False})()
"""Stands for a value that is absent, where None is a value like any other."""


@dataclasses.dataclass(frozen=True)
class Field:
    name: str
    kind: str
    """`messages`, `text`, `integer`, `number`, `boolean`, `choice`, `secret` or `json`."""
    type_name: str
    choices: tuple[Any, ...] = ()
    reducer: str = ""
    default: Any = NOTHING
    channel: str = ""
    """The channel's class, for a key of the state."""
    is_optional: bool = False
    """Its type names None."""


def bare(hint: Any) -> Any:
    """The hint without `Annotated`, `Required` and the like."""
    while typing.get_origin(hint) in (Annotated, Required, NotRequired, typing_extensions.ReadOnly):
        hint = typing.get_args(hint)[0]
    return hint


def arms(hint: Any) -> tuple[Any, ...]:
    hint = bare(hint)
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        return tuple(arm for inner in typing.get_args(hint) for arm in arms(inner))
    return (hint,)


def hints_of(schema: Any) -> dict[str, Any]:
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return {name: field.annotation for name, field in schema.model_fields.items()}
    try:
        return typing.get_type_hints(schema, include_extras=True) if isinstance(schema, type) else {}
    except Exception:
        # Hints that name what exists only for type checkers.
        return dict.fromkeys(getattr(schema, "__annotations__", ()), Any)


def is_message_hint(hint: Any) -> bool:
    return any(isinstance(arm, type) and issubclass(arm, BaseMessage) for arm in arms(hint))


def reducer_name(channel: Any) -> str:
    reducer = getattr(channel, "operator", None) or getattr(channel, "reducer", None)
    name = getattr(getattr(reducer, "func", reducer), "__name__", "reducer") if reducer else ""
    return "add_messages" if name == "_add_messages" else name


def is_deferred(channel: Any) -> bool:
    """Whether a trigger or join channel holds its node back until all other work has ended."""
    return type(channel).__name__.endswith("AfterFinish")


def holds_messages(hint: Any, channel: Any = None) -> bool:
    items = [item for arm in arms(hint) for item in typing.get_args(arm)]
    return any(map(is_message_hint, items)) or "messages" in reducer_name(channel)


def type_name(hint: Any) -> str:
    hint = bare(hint)
    if is_message_hint(hint):
        return "message"
    if len(arms(hint)) > 1:
        return " | ".join(map(type_name, arms(hint)))
    if typing.get_origin(hint) and typing.get_args(hint):
        return f"{type_name(typing.get_origin(hint))}[{', '.join(map(type_name, typing.get_args(hint)))}]"
    return "None" if hint is type(None) else str(getattr(hint, "__name__", repr(hint)))


def field(name: str, hint: Any, channel: Any = None, default: Any = NOTHING) -> Field:
    options = [arm for arm in arms(hint) if arm is not type(None)]
    only = options[0] if len(options) == 1 else None
    choices: tuple[Any, ...] = ()
    if typing.get_origin(only) is Literal:
        choices = typing.get_args(only)
    elif isinstance(only, type) and issubclass(only, enum.Enum):
        choices = tuple(member.value for member in only)
    simple = {str: "text", int: "integer", float: "number", bool: "boolean"}
    kind = "choice" if choices else simple.get(only, "json") if isinstance(only, type) else "json"
    if hasattr(only, "get_secret_value"):
        kind = "secret"
    if holds_messages(hint, channel) or (name == "messages" and kind == "json"):
        kind = "messages"
    label = type(channel).__name__ if channel else ""
    is_optional = type(None) in arms(hint)
    return Field(name, kind, type_name(hint), choices, reducer_name(channel), default, label, is_optional)


def state_channels(graph: "Graph") -> dict[str, BaseChannel[Any, Any, Any]]:
    """The channels that hold state, under LangGraph's names for them."""
    return {n: c for n, c in graph.channels.items() if isinstance(c, BaseChannel) and layout.is_state(n)}


@functools.lru_cache(1024)
def state_hint(graph: "Graph", channel: str) -> Any:
    """A `DeltaChannel` forgets what its list holds, so the schemas are asked first."""
    for schema in getattr(getattr(graph, "builder", None), "schemas", ()):
        if channel in (hints := hints_of(schema)):
            return hints[channel]
    return getattr(graph.channels[channel], "ValueType", Any)


def state_fields(graph: "Graph") -> list[Field]:
    channels = state_channels(graph).items()
    return [field(layout.state_key(name), state_hint(graph, name), channel) for name, channel in channels]


def input_channels(graph: "Graph") -> list[str]:
    """The state channels that an input may set. An `@entrypoint` takes its input whole, and has none."""
    builder = getattr(graph, "builder", None)
    names = builder.schemas[builder.input_schema] if builder else ()
    return [name for name in names if name in state_channels(graph)]


@functools.lru_cache(32)
def input_fields(graph: "Graph") -> list[Field]:
    names = [layout.state_key(name) for name in input_channels(graph)]
    whole = field(layout.START, getattr(graph.channels.get(layout.START), "ValueType", Any))
    return [found for found in state_fields(graph) if found.name in names] or [whole]


def context_fields(graph: "Graph") -> list[Field]:
    schema = graph.context_schema
    defaults: Mapping[str, Any] = {}
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        defaults = {n: f.default for n, f in schema.model_fields.items() if not f.is_required()}
    elif dataclasses.is_dataclass(schema):
        defaults = {
            f.name: f.default for f in dataclasses.fields(schema) if f.default is not dataclasses.MISSING
        }
    return [field(name, hint, default=defaults.get(name, NOTHING)) for name, hint in hints_of(schema).items()]


def untracked_keys(graph: "Graph") -> list[str]:
    return [name for name, channel in graph.channels.items() if isinstance(channel, UntrackedValue)]
