"""Makes a given value fit its place in the state: the schema's type, or that of the value it replaces."""

import base64
import collections
import contextlib
import typing
from collections import abc
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import typing_extensions
from langchain_core.messages import BaseMessage
from pydantic import BaseModel, PydanticSchemaGenerationError, TypeAdapter, ValidationError

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.graphs.schema import NOTHING, arms, bare, field, hints_of, is_message_hint, type_name
from forkpoint.messages import chat, revising
from forkpoint.values import paths, records
from forkpoint.values.codec import Codec
from forkpoint.values.diff import same
from forkpoint.values.encoding import UNREADABLE, Inert, Packed
from forkpoint.values.matching import counterparts, shows_a_mask
from forkpoint.values.plain import BYTES_PREFIX, DEEPEST, brief, parts_of, plain, type_label
from forkpoint.values.secrets import MASK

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
    choices = ", ".join(map(brief, field("", hint).choices))
    return Misfit(at, f"must be {f'one of {choices}' if choices else type_name(hint)}, not {brief(value)}")


def is_untouched(value: Any, like: Any, codec: Codec) -> bool:
    """Whether the value is `like` as it was handed out: as it is, as a copy, or as a form shows it."""

    def is_form_of(handed_out: Any) -> bool:
        return same(value, handed_out) or (
            type(value) in _JSON and same(value, plain(handed_out, codec.thaw))
        )

    return like is not NOTHING and (
        is_form_of(like) or (type(like) is Packed and is_form_of(codec.copy(like)))
    )


def conform(value: Any, hint: Any, like: Any, at: At, codec: Codec) -> Any:
    """`like` is the value now in that place, or `NOTHING`. What is not changed stays that very value."""
    if is_untouched(value, like, codec):
        return like
    shown = codec.masked(like, next((key for key in at if key in codec.classes.secret_fields), None))
    if shown is not like and is_untouched(value, shown, codec):
        return like
    if len(at) > DEEPEST:
        raise Misfit(at[:3], f"is nested more than {DEEPEST} levels deep")
    value, like = codec.thaw(value), codec.thaw(like)
    if type(value) is str and value == MASK:
        raise Misfit(at, "is the mask of a secret, and which one is not clear. Type the secret itself")
    if isinstance(value, Inert):
        return value
    if isinstance(like, Inert) and type(value) in _JSON and value is not None:
        return _in_place_of_inert(value, hint, like, at, codec)
    options = arms(hint)
    if is_message_hint(hint) and (chat.fields_of(value) or isinstance(value, str)):
        return _to_message(value, like, at, codec)
    if len(options) > 1:
        return _to_one_of(value, options, like, at, codec)
    try:
        return _to(value, options[0], like, at, codec)
    except Misfit:
        # A TypedDict's hints are never checked by LangGraph, and real graphs store other things.
        if like is NOTHING or like is None or _fits(like, options[0]):
            raise
        return _to(value, Any, like, at, codec)


def _in_place_of_inert(value: Any, hint: Any, like: Inert, at: At, codec: Codec) -> Any:
    if like.name == UNREADABLE:
        return conform(value, hint, NOTHING, at, codec)
    if like.stored:
        raise Misfit(at, "is stored by the app's own serializer. Give a whole new object for it, from Python")
    if (kind := codec.classes.own(like.module, like.name, like.data)) is not None:
        return _to(value, kind, like, at, codec)
    data = conform(value, Any, like.data, at, codec)
    return Inert(like.module, like.name, data, like.code, secret=like.secret)


def with_types_of(message: Any, like: Any, at: At, codec: Codec) -> Any:
    """A message given as JSON, with its parts in the types of the message that it replaces."""
    if is_untouched(message, like, codec):
        return like
    old = codec.thaw(like)
    fields = vars(old) if isinstance(old, BaseMessage) else old
    return conform(message, Any, fields, at, codec) if type(message) is type(fields) is dict else message


def _to_message(value: Any, like: Any, at: At, codec: Codec) -> Any:
    item = with_types_of(value, like, at, codec)
    return revising.settle([item], [like], [], at, codec, as_objects=type(like) is not dict)[0]


def _fits(value: Any, hint: Any) -> bool:
    kind = typing.get_origin(hint) or hint
    if kind in _CONTAINERS or typing_extensions.is_typeddict(kind):
        return parts_of(value) is not None
    if kind is typing.Literal:
        return value in typing.get_args(hint)
    return (
        kind is Any
        or not isinstance(kind, type)
        or isinstance(value, (int, float) if kind is float else kind)
    )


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
            if arm is not type(None):
                refusals.append(refusal)
    if len(refusals) == 1:
        raise refusals[0]
    raise Misfit(at, f"must be {' or '.join(map(type_name, options))}, not {brief(value)}")


def _to(value: Any, hint: Any, like: Any, at: At, codec: Codec) -> Any:
    kind, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in (Any, object) or isinstance(kind, typing.TypeVar | str | typing.ForwardRef):
        return _like(value, like, at, codec)
    if records.field_names(kind) is not None:
        return _to_record(value, type(value) if isinstance(value, kind) else kind, like, at, codec)
    if typing_extensions.is_typeddict(kind) or kind in (dict, abc.Mapping, abc.MutableMapping):
        if not isinstance(value, Mapping):
            raise _wrong_type(at, hint, value)
        key_hint, item_hint = arguments if len(arguments) == 2 and kind is not hint else (Any, Any)
        old = like if isinstance(like, Mapping) else {}
        keys = _keys(value, key_hint, old, at, codec)
        return _to_dict(
            dict(zip(keys, value.values(), strict=True)), hints_of(kind), item_hint, old, at, codec
        )
    if kind in _CONTAINERS:
        if not isinstance(value, list | tuple | set | frozenset | collections.deque):
            raise _wrong_type(at, hint, value)
        is_fixed = kind is tuple and arguments and arguments[-1] is not Ellipsis
        if is_fixed and len(arguments) != len(value):
            raise Misfit(at, f"must have {len(arguments)} items, not {len(value)}")
        hints = arguments if is_fixed else (arguments[:1] or (Any,)) * len(value)
        items = _to_items(
            [*value], hints, held if isinstance(held := parts_of(like), list) else [], at, codec
        )
        try:
            return (tuple if isinstance(value, tuple) and kind in _LISTS[1:] else _CONTAINERS[kind])(items)
        except TypeError:
            raise Misfit(at, "is a set, which cannot hold a list or a dict") from None
    return _to_scalar(value, hint, like, at)


def _keys(value: Mapping[Any, Any], hint: Any, old: Mapping[Any, Any], at: At, codec: Codec) -> list[Any]:
    """JSON has only text for keys. A new one takes the type that all the old ones have."""
    spelled = {str(plain(key, codec.thaw)): key for key in old}
    kinds = {*map(type, old)}
    is_spelled = hint is Any and len(kinds) == 1 and all(type(key) is str for key in value)

    def new_key(key: Any) -> Any:
        if is_spelled:
            with contextlib.suppress(Misfit):
                return conform(key, next(iter(kinds)), NOTHING, (*at, key), codec)
        return conform(key, hint, NOTHING, (*at, key), codec)

    return [key if key in old else spelled[key] if key in spelled else new_key(key) for key in value]


def _to_dict(
    value: dict[Any, Any], hints: Mapping[Any, Any], other: Any, old: Mapping[Any, Any], at: At, codec: Codec
) -> dict[Any, Any]:
    """`other` is the hint for keys that `hints` lacks. A value under a renamed key stays as it is."""
    added, gone = [key for key in value if key not in old], [old[key] for key in old if key not in value]
    likes = dict(old)
    if added and gone:
        for key, was in zip(
            added, counterparts([value[key] for key in added], gone, codec.thaw), strict=True
        ):
            likes[key] = was if is_untouched(value[key], was, codec) else NOTHING
    return {
        key: conform(item, hints.get(key, other), likes.get(key, NOTHING), (*at, key), codec)
        for key, item in value.items()
    }


def _to_items(new: list[Any], hints: Sequence[Any], old: list[Any], at: At, codec: Codec) -> list[Any]:
    """A new item takes the type that all the old ones have, if it can."""
    likes = counterparts(new, old, codec.thaw)
    is_uniform = any(like is NOTHING for like in likes) and len({type_label(codec.thaw(v)) for v in old}) == 1

    def item_at(position: int) -> Any:
        value, hint, place = new[position], hints[position], (*at, position)
        if is_uniform and likes[position] is NOTHING and not shows_a_mask(value):
            with contextlib.suppress(Misfit):
                return conform(value, hint, old[-1], place, codec)
        return conform(value, hint, likes[position], place, codec)

    return [*map(item_at, range(len(new)))]


def _like(value: Any, like: Any, at: At, codec: Codec) -> Any:
    """With no hint, JSON data takes the type of what it replaces, if it can."""
    if type(value) not in _JSON or value is None:
        return value
    if chat.fields_of(value) and isinstance(like, BaseMessage):
        return _to_message(value, like, at, codec)
    has_other_form = (parts_of(like) is None) != (parts_of(value) is None) or type(like) in _JSON
    if type(like) is not type(value) and (like is NOTHING or has_other_form):
        return (
            _to(value, type(value), NOTHING, at, codec) if parts_of(value) and shows_a_mask(value) else value
        )
    if type(like) in _JSON[2:]:
        return value
    made = _to(value, type(like), like, at, codec)
    if isinstance(made, set | frozenset) and len(made) < len(value):
        raise Misfit(at, "is a set, which cannot hold an item twice")
    return made


def _to_record(value: Any, kind: Any, like: Any, at: At, codec: Codec) -> Any:
    given = parts_of(value) if isinstance(value, kind | Mapping) else None
    if not isinstance(given, Mapping):
        raise _wrong_type(at, kind, value)
    names, hints = records.field_names(kind) or [], hints_of(kind)
    old = held if isinstance(held := parts_of(like), Mapping) else {}
    is_open = issubclass(kind, BaseModel) and kind.model_config.get("extra") == "allow"
    fields = {}
    for name, item in given.items():
        if name in names or is_open:
            fields[name] = conform(item, hints.get(name, Any), old.get(name, NOTHING), (*at, name), codec)
        elif not is_untouched(item, old.get(name, NOTHING), codec):
            raise Misfit(at, f"has no field `{name}`. A {kind.__name__} has: {', '.join(names)}")
    try:
        built = records.validated(kind, real_or_inert(fields, codec))
    except ValidationError as error:
        raise first_misfit(error, at) from None
    except Exception as error:  # The class's own code can raise any error.
        raise Misfit(at, f"is not a valid {kind.__name__}: {error}") from None
    # The class may refuse the values, but not change them: its code runs again when a run reads them.
    return records.put_back(built, real_or_inert(fields, codec), defaults=True)


def real_or_inert(fields: dict[str, Any], codec: Codec) -> Any:
    """A copy for a class to check. One field that cannot be rebuilt must not hide the others' faults."""
    try:
        return codec.copy(fields, runnable=True)
    except DamagedError:
        return codec.copy(fields)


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
        if hasattr(kind, "get_secret_value") and type(value) in _JSON[2:-1]:
            return kind(str(value).encode() if "Bytes" in kind.__name__ else str(value))
        if kind is not datetime and isinstance(kind, type) and issubclass(kind, datetime):
            return value if isinstance(value, kind) else kind.fromisoformat(value)
        if kind is not timedelta and isinstance(kind, type) and issubclass(kind, timedelta):
            return value if isinstance(value, kind) else kind(seconds=value)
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
