"""Makes a given value fit its place in the state: the schema's type, or that of the value it replaces."""

import base64
import collections
import dataclasses
import typing
from collections import abc
from collections.abc import Mapping
from typing import Any

import typing_extensions
from pydantic import BaseModel, PydanticSchemaGenerationError, TypeAdapter, ValidationError

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING, arms, bare, hints_of, is_message_hint, type_name
from forkpoint.history import chat, paths
from forkpoint.history.diff import same
from forkpoint.history.plain import BYTES_PREFIX, DEEPEST, brief, parts_of, plain
from forkpoint.stores.codec import Codec, Inert
from forkpoint.travel import messages

_JSON = (dict, list, str, int, float, bool, type(None))
_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection)
_CONTAINERS: dict[Any, Any] = {
    **dict.fromkeys(_LISTS, list),
    **{kind: kind for kind in (tuple, set, frozenset, collections.deque)},
    **dict.fromkeys((abc.Set, abc.MutableSet), set),
}
At = tuple[Any, ...]


class Misfit(ForkpointError):
    def __init__(self, at: At, problem: str) -> None:
        super().__init__(f"`{paths.write(at)}` {problem}.")


def _wrong_type(at: At, hint: Any, value: Any) -> Misfit:
    return Misfit(at, f"must be {type_name(hint)}, not {brief(value)}")


def conform(value: Any, hint: Any, like: Any, at: At, codec: Codec) -> Any:
    """`like` is the value now in that place, or `NOTHING`. What is not changed stays that very value."""
    if like is not NOTHING and (
        same(value, like) or (type(value) in _JSON and same(value, plain(like, codec.thaw)))
    ):
        return like
    if len(at) > DEEPEST:
        raise Misfit(at[:3], f"is nested more than {DEEPEST} levels deep")
    value, like = codec.thaw(value), codec.thaw(like)
    if isinstance(like, Inert) and type(value) in _JSON:
        return dataclasses.replace(like, data=conform(value, Any, like.data, at, codec))
    if isinstance(value, Inert):
        return value
    options = arms(hint)
    if is_message_hint(hint) and (chat.fields_of(value) or isinstance(value, str)):
        return messages.settle([value], [like], at, codec, as_objects=type(like) is not dict)[0]
    if len(options) > 1:
        return _to_one_of(value, options, like, at, codec)
    try:
        return _to(value, options[0], like, at, codec)
    except Misfit:
        # A TypedDict's hints are never checked by LangGraph, and real graphs store other things.
        if like is NOTHING or like is None or _fits(like, options[0]):
            raise
        return _to(value, Any, like, at, codec)


def _fits(value: Any, hint: Any) -> bool:
    kind = typing.get_origin(hint) or hint
    if kind in _CONTAINERS or typing_extensions.is_typeddict(kind):
        return parts_of(value) is not None
    if kind is typing.Literal:
        return value in typing.get_args(hint)
    return not isinstance(kind, type) or isinstance(value, (int, float) if kind is float else kind)


def _to_one_of(value: Any, options: tuple[Any, ...], like: Any, at: At, codec: Codec) -> Any:
    def rank(arm: Any) -> int:
        kind = typing.get_origin(arm) or arm
        is_rich = type(like) not in _JSON and kind is type(like)
        return (
            0 if is_rich and type(value) in _JSON and value is not None else 1 if kind is type(value) else 2
        )

    refusals = []
    for arm in sorted(options, key=rank):
        try:
            return _to(value, arm, like, at, codec)
        except Misfit as refusal:
            refusals += [refusal] * (arm is not type(None))
    if len(refusals) == 1:
        raise refusals[0]
    raise Misfit(at, f"must be {' or '.join(map(type_name, options))}, not {brief(value)}")


def _to(value: Any, hint: Any, like: Any, at: At, codec: Codec) -> Any:
    kind, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in (Any, object) or isinstance(kind, typing.TypeVar | str | typing.ForwardRef):
        return _like(value, like, at, codec)
    is_class = isinstance(kind, type)
    if is_class and (
        issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
    ):
        return _to_record(value, type(value) if isinstance(value, kind) else kind, like, at, codec)
    if typing_extensions.is_typeddict(kind) or kind in (dict, abc.Mapping, abc.MutableMapping):
        if not isinstance(value, Mapping):
            raise _wrong_type(at, hint, value)
        key_hint, item_hint = arguments if len(arguments) == 2 and kind is not hint else (Any, Any)
        hints, old = hints_of(kind), like if isinstance(like, Mapping) else {}
        spelled = {str(plain(key)): key for key in old}
        keys = [spelled[k] if k in spelled else conform(k, key_hint, NOTHING, (*at, k), codec) for k in value]
        return {
            key: conform(item, hints.get(key, item_hint), old.get(key, NOTHING), (*at, key), codec)
            for key, item in zip(keys, value.values(), strict=True)
        }
    if kind in _CONTAINERS:
        if not isinstance(value, list | tuple | set | frozenset | collections.deque):
            raise _wrong_type(at, hint, value)
        is_fixed = kind is tuple and arguments and arguments[-1] is not Ellipsis
        if is_fixed and len(arguments) != len(value):
            raise Misfit(at, f"must have {len(arguments)} items, not {len(value)}")
        old_items = held if isinstance(held := parts_of(like), list) else []
        build = tuple if isinstance(value, tuple) and kind in _LISTS[1:] else _CONTAINERS[kind]
        items = []
        for position, item in enumerate(value):
            item_hint = arguments[position if is_fixed else 0] if arguments else Any
            # A new item at the end takes its neighbour's type.
            was = old_items[min(position, len(old_items) - 1)] if old_items else NOTHING
            items.append(conform(item, item_hint, was, (*at, position), codec))
        return build(items)
    return _to_scalar(value, hint, like, at)


def _like(value: Any, like: Any, at: At, codec: Codec) -> Any:
    """With no hint, JSON data takes the type of what it replaces, if it can."""
    if type(value) not in _JSON or value is None or like is NOTHING or type(like) in _JSON[2:]:
        return value
    if chat.fields_of(value) and type(like) not in _JSON and chat.fields_of(like):
        return messages.settle([value], [like], at, codec, as_objects=True)[0]
    if (parts_of(like) is None) != (parts_of(value) is None) or (
        type(like) in _JSON and type(like) is not type(value)
    ):
        return value
    return _to(value, type(like), like, at, codec)


def _to_record(value: Any, kind: Any, like: Any, at: At, codec: Codec) -> Any:
    fields = parts_of(value) if isinstance(value, kind | Mapping) else None
    if not isinstance(fields, Mapping):
        raise _wrong_type(at, kind, value)
    hints, old = hints_of(kind), parts_of(like)
    is_model = issubclass(kind, BaseModel)
    is_open = is_model and kind.model_config.get("extra") == "allow"
    for name in fields.keys() - hints.keys() if hints and not is_open else ():
        raise Misfit(at, f"has no field `{name}`. A {kind.__name__} has: {', '.join(hints)}")
    known = old if isinstance(old, Mapping) else {}
    fields = {
        n: conform(v, hints.get(n, Any), known.get(n, NOTHING), (*at, n), codec) for n, v in fields.items()
    }
    fields = codec.copy(fields)
    try:
        if is_model:
            return kind.model_validate(fields, by_name=True)
        derived = (
            {f.name for f in dataclasses.fields(kind) if not f.init} if dataclasses.is_dataclass(kind) else ()
        )
        return kind(**{name: item for name, item in fields.items() if name not in derived})
    except ValidationError as error:
        raise first_misfit(error, at) from None
    except Exception as error:
        raise Misfit(at, f"is not a valid {kind.__name__}: {error}") from None


def _to_scalar(value: Any, hint: Any, like: Any, at: At) -> Any:
    kind = bare(typing.get_origin(hint) or hint)
    try:
        if getattr(kind, "__name__", "") == "ndarray":
            import numpy

            if isinstance(value, numpy.ndarray):
                return value
            array = numpy.array(value, dtype=getattr(like, "dtype", None))
            if array.dtype.kind in "iub" and array.tolist() != value:
                raise Misfit(at, f"holds {array.dtype} values, and some of the new ones are not")
            return array
        if kind in (bytes, bytearray) and isinstance(value, str) and value.startswith(BYTES_PREFIX):
            return kind(base64.b64decode(value.removeprefix(BYTES_PREFIX), validate=True))
        if kind in (int, float) and isinstance(value, bool):
            raise ValueError
        return TypeAdapter(hint).validate_python(value)
    except (PydanticSchemaGenerationError, NameError):
        return value
    except (ValueError, TypeError, OverflowError):
        raise _wrong_type(at, hint, value) from None


def first_misfit(error: ValidationError, at: At = (), ignoring: abc.Container[Any] = ()) -> Misfit:
    problem = next((p for p in error.errors() if (p["loc"], p["type"]) not in ignoring), error.errors()[0])
    return Misfit(
        (*at, *problem["loc"]) or (error.title,), f"breaks the schema: {problem['msg'].rstrip('.')}"
    )
