"""Masks secrets inside stored values. It works on the encoded form, so it keeps types and builds nothing."""

from collections.abc import Iterable
from typing import Any

import ormsgpack

from forkpoint.pregel import layout, packing
from forkpoint.sources.rows import Blob, Write
from forkpoint.values import fallback
from forkpoint.values.codec import Codec, fingerprint
from forkpoint.values.encoding import FALLBACK, Inert, Packed, is_secret
from forkpoint.values.secrets import MASK, mask_known, scrub, secrets_in_environment

_SIGNS = (bytes([packing.EXT_CONSTRUCTOR_SINGLE_ARG, 0x93]), b"_secret_value", b"Inert")
"""How a `SecretStr` shows: as a class with one argument, in a pickle, or as format 1 stored it."""
_LONGEST_MEMBER = 15
"""Of an enum, which is stored as a secret is and whose class may have a name such as `SortKey`."""
_SHORTEST_WITHIN_TEXT = 8
_SHORTEST_FROM_ENVIRONMENT = 16
"""A development password such as `postgres` is also a plain word, which a recording must keep."""
_NAMED = {
    packing.EXT_CONSTRUCTOR_SINGLE_ARG,
    packing.EXT_CONSTRUCTOR_POS_ARGS,
    packing.EXT_CONSTRUCTOR_KW_ARGS,
    packing.EXT_PYDANTIC_V1,
    packing.EXT_PYDANTIC_V2,
}
"""The objects that are stored as a module, a class name and data."""


class Redactor:
    """Masks each `SecretStr` and the like, and the known texts wherever they stand."""

    def __init__(self, codec: Codec, known: Iterable[str] = ()) -> None:
        self._codec, self._known = codec, {*known}
        self._long = [text for text in self._known if len(text) >= _SHORTEST_WITHIN_TEXT]
        self._signs = [*_SIGNS, *(text.encode(errors="replace") for text in self._known)]

    def __call__(self, data: bytes) -> bytes:
        """Takes and gives msgpack."""
        return _pack(self._value(self._unpack(data))) if self._may_hold_one(data) else data

    def _may_hold_one(self, data: bytes) -> bool:
        return any(sign in data for sign in self._signs)

    def _unpack(self, data: bytes) -> Any:
        return ormsgpack.unpackb(data, ext_hook=self._object, option=ormsgpack.OPT_NON_STR_KEYS)

    def _object(self, code: int, data: bytes) -> ormsgpack.Ext:
        if code == packing.EXT_DELTA_SNAPSHOT:
            return ormsgpack.Ext(code, self(data))
        if code == FALLBACK and any(sign in data for sign in self._signs[1:]):
            # No import opens it anyway.
            return ormsgpack.Ext(*fallback.wrapped(("pickle", b"")))
        is_single = code == packing.EXT_CONSTRUCTOR_SINGLE_ARG
        if code not in _NAMED or not (is_single or self._may_hold_one(data)):
            return ormsgpack.Ext(code, data)
        try:
            module, name, payload, *rest = self._unpack(data)
            if name == "Inert" and self._is_secret(Packed(code, data), payload["name"], payload["data"]):
                payload["data"] = _mask_for(payload["data"])
        except (ValueError, TypeError, KeyError):
            # Damaged, and it may hold a secret. It stays damaged, without its content.
            return ormsgpack.Ext(code, b"")
        if is_single and self._is_secret(Packed(code, data), name, payload):
            payload = _mask_for(payload)
        return ormsgpack.Ext(code, _pack([module, name, self._value(payload), *rest]))

    def _is_secret(self, stored: Packed, name: object, payload: Any) -> bool:
        """As on screen, except for what may as well be the member of an enum whose class is not at hand."""
        value = self._codec.thaw(stored)
        is_certain = not isinstance(value, Inert) or str(name).endswith(
            ("Secret", "SecretStr", "SecretBytes")
        )
        return is_secret(value) and (is_certain or len(str(payload)) > _LONGEST_MEMBER)

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return MASK if value in self._known else mask_known(value, self._long)
        if isinstance(value, bytes):
            return self._value(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if isinstance(value, dict):
            return {key: self._value(item) for key, item in value.items()}
        return value


def _mask_for(secret: Any) -> str | bytes:
    return MASK.encode() if isinstance(secret, bytes) else MASK


def _pack(value: Any) -> bytes:
    return ormsgpack.packb(value, option=ormsgpack.OPT_NON_STR_KEYS)


def for_calls(codec: Codec, known: Iterable[str]) -> Redactor:
    long = [text for text in secrets_in_environment() if len(text) >= _SHORTEST_FROM_ENVIRONMENT]
    return Redactor(codec, [*known, *long])


def redacted(codec: Codec, value: Any, known: Iterable[str]) -> Blob:
    """A recorded call as `codec.dump` stores it, without the known secrets or the environment's."""
    data = for_calls(codec, known)(fingerprint(codec.freeze(value)))
    return codec.dump(codec.verbatim(("msgpack", data)))


def scrubbed(codec: Codec, write: Write, known: Iterable[str]) -> Any:
    """The write's value, still packed. An error's text is masked, as it is on screen."""
    value = codec.packed(write.blob)
    if write.channel != layout.ERROR:
        return value
    return scrub(value if isinstance(value, str) else str(codec.fresh(write.blob)), known)
