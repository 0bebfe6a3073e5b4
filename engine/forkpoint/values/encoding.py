"""Turns values into LangGraph's msgpack, and holds the two stand-ins for objects that were not built."""

import dataclasses
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import ormsgpack
from langgraph.types import Send
from pydantic import BaseModel

from forkpoint.pregel import packing
from forkpoint.pregel.packing import DeltaSnapshot
from forkpoint.values.secrets import MASK

FALLBACK = 100
"""The msgpack extension for a value that only the app's own serializer can hold, as by pickling it."""

UNREADABLE = "unreadable value"

_METHODS = {
    packing.EXT_METHOD_SINGLE_ARG: ["fromisoformat"],
    packing.EXT_PYDANTIC_V2: ["model_validate_json"],
}
_OWN_DUMPS = ("model_dump", "get_secret_value", "dict", "_asdict")
"""LangGraph stores an object through the first of these methods that it has."""


class Packed(NamedTuple):
    """An object that is still encoded. Equal bytes mean equal objects, so most never need decoding."""

    code: int
    data: bytes


class Inert:
    """A stored object that was not built: its class's name and its data. It is stored again as it was.

    It is no dataclass, since Pydantic would then store one inside a model as a dict.
    """

    __slots__ = ("code", "data", "module", "name", "secret", "stored")

    def __init__(
        self,
        module: str,
        name: str,
        data: Any,
        code: int = packing.EXT_CONSTRUCTOR_KW_ARGS,
        *,
        secret: bool = False,
        stored: Packed | None = None,
    ) -> None:
        """With `stored`, `data` only describes those bytes."""
        self.module, self.name, self.data, self.code = module, name, data, code
        self.secret, self.stored = secret, stored

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inert) and fingerprint(self) == fingerprint(other)

    def __hash__(self) -> int:
        return hash((self.module, self.name))

    def __repr__(self) -> str:
        return f"{self.name}({MASK if self.secret else repr(self.data)})"


def unreadable(reason: str, stored: Packed | None = None) -> Inert:
    """Stands in for one value that cannot be read, so that those beside it still can."""
    return Inert("", UNREADABLE, reason, stored=stored)


def is_secret(value: Any) -> bool:
    """Whether the value is a `SecretStr` or the like, whose text is never shown."""
    return value.secret if isinstance(value, Inert) else hasattr(type(value), "get_secret_value")


def pack(value: Any, *, tuples: bool, fallback: Callable[[Any], Packed] | None = None) -> bytes:
    """With `tuples`, they stay tuples; LangGraph makes lists of them. Raises `MsgpackEncodeError`."""
    if fallback is None:
        return (_KEEPING_TUPLES if tuples else _AS_LANGGRAPH).pack(value)
    packer = _Packer(tuples=tuples, fallback=fallback)
    try:
        return packer.pack(value)
    except ormsgpack.MsgpackEncodeError:
        return packer.pack(packer.storable(value))


def fingerprint(value: Any) -> bytes:
    """Bytes that are equal only for values of equal content and types."""
    try:
        return _KEEPING_TUPLES.pack(value)
    except ormsgpack.MsgpackEncodeError:
        return b"unstorable %d" % id(value)


class _Packer:
    def __init__(self, *, tuples: bool, fallback: Callable[[Any], Packed] | None = None) -> None:
        self._option = packing.OPTIONS | (ormsgpack.OPT_PASSTHROUGH_TUPLE if tuples else 0)
        self._fallback = fallback

    def pack(self, value: Any) -> bytes:
        return ormsgpack.packb(value, default=self._extension, option=self._option)

    def storable(self, value: Any, depth: int = 0) -> Any:
        """msgpack refuses huge integers, odd keys and circles by itself. Such a part goes to the fallback."""
        try:
            self.pack(value)
        except ormsgpack.MsgpackEncodeError:
            if self._fallback is None:
                raise
            if depth < 2 and type(value) is dict and all(type(key) is str for key in value):
                return {key: self.storable(item, depth + 1) for key, item in value.items()}
            return self._fallback(value)
        return value

    def _named(self, code: int, module: str, name: str, data: Any) -> ormsgpack.Ext:
        return ormsgpack.Ext(code, self.pack([module, name, data, *_METHODS.get(code, ())]))

    def _extension(self, value: Any) -> Any:
        kind = type(value)
        if kind is Packed:
            return ormsgpack.Ext(*value)
        if kind is Inert:
            if value.stored:
                return ormsgpack.Ext(*value.stored)
            return self._named(value.code, value.module, value.name, value.data)
        if kind is DeltaSnapshot:
            return ormsgpack.Ext(packing.EXT_DELTA_SNAPSHOT, self.pack(value.value))
        place = kind.__module__, kind.__name__
        if isinstance(value, BaseModel):
            # Inside a model, tuples become lists either way, so that equal models have equal bytes.
            packer = _Packer(tuples=False, fallback=self._fallback) if self._fallback else _AS_LANGGRAPH
            return packer._named(packing.EXT_PYDANTIC_V2, *place, value.model_dump(warnings=False))
        if kind is Send:
            arguments = packing.send_arguments(value)
            return self._named(packing.EXT_CONSTRUCTOR_POS_ARGS, *place, arguments)
        if kind in (tuple, deque, set, frozenset):
            items = [*value] if kind in (tuple, deque) else sorted(value, key=fingerprint)
            return self._named(packing.EXT_CONSTRUCTOR_SINGLE_ARG, *place, items)
        if dataclasses.is_dataclass(kind) and not any(callable(getattr(kind, m, None)) for m in _OWN_DUMPS):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return self._named(packing.EXT_CONSTRUCTOR_KW_ARGS, *place, fields)
        try:
            return packing.pack_object(value)
        except TypeError:
            if self._fallback is None:
                raise
            return ormsgpack.Ext(*self._fallback(value))


_KEEPING_TUPLES, _AS_LANGGRAPH = _Packer(tuples=True), _Packer(tuples=False)
