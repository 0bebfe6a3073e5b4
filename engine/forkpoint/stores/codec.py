"""Turns stored bytes into values without importing or calling anything that a row names.

LangGraph's own serializer imports and calls whatever it finds in a row. This one builds only
LangGraph's list of harmless types and the graph's own data classes; the rest stays `Inert`.
"""

import dataclasses
import enum
import importlib
import json
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import ormsgpack
from langgraph.checkpoint.serde import jsonplus
from langgraph.checkpoint.serde._msgpack import SAFE_MSGPACK_TYPES
from langgraph.checkpoint.serde.base import CipherProtocol
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from langgraph.types import Send
from pydantic import BaseModel

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.stores.records import Blob

SHARED_BYTES = 64 * 2**20
"""Encoded size of the objects that one codec keeps decoded."""

_LAZY = {
    jsonplus.EXT_PYDANTIC_V1,
    jsonplus.EXT_PYDANTIC_V2,
    jsonplus.EXT_NUMPY_ARRAY,
    jsonplus.EXT_CONSTRUCTOR_KW_ARGS,
}
_new_tuple = tuple.__new__
_Hook = Callable[[int, bytes], Any]
_Resolve = Callable[[str, str], Any]
_SAFE_BY_NAME = {name: module for module, name in SAFE_MSGPACK_TYPES if module.startswith("langchain_core")}


@dataclasses.dataclass(frozen=True)
class Inert:
    """A stored object of a class that Forkpoint will not build: its name and its data."""

    module: str
    name: str
    data: Any
    code: int = jsonplus.EXT_CONSTRUCTOR_KW_ARGS

    def __repr__(self) -> str:
        return f"{self.name}({self.data!r})"


class Packed(NamedTuple):
    """An object that is still encoded. Equal bytes mean equal objects, so most never need decoding."""

    code: int
    data: bytes


def fingerprint(value: Any) -> bytes:
    """Bytes that are equal only for values of equal content and types."""
    try:
        return _pack_tuples(value)
    except ormsgpack.MsgpackEncodeError:
        return b"unstorable %d" % id(value)


def is_data_class(candidate: Any) -> bool:
    """Whether LangGraph stores instances of this class as a name and plain data."""
    return isinstance(candidate, type) and (
        issubclass(candidate, BaseModel | enum.Enum)
        or dataclasses.is_dataclass(candidate)
        or (issubclass(candidate, tuple) and hasattr(candidate, "_fields"))
    )


class _Shared(dict[bytes, Any]):
    """Decoded objects by their bytes. Emptied when full, which costs one slower read."""

    size = 0

    def keep(self, data: bytes, value: Any) -> None:
        if self.size > SHARED_BYTES:
            self.clear()
            self.size = 0
        self[data] = value
        self.size += len(data) + 200


class Codec:
    def __init__(self, types: Iterable[type] = (), cipher: CipherProtocol | None = None) -> None:
        self.cipher = cipher
        self._own = {(cls.__module__, cls.__name__): cls for cls in types}
        self._by_name: dict[str, list[type]] = {}
        for cls in self._own.values():
            self._by_name.setdefault(cls.__name__, []).append(cls)
        self._shared = _Shared()

    def shared(self, blob: Blob) -> Any:
        """Decode for reading. Equal objects are one object, so the result must never be changed."""
        return self._load(blob, self._shared_hook, self._viewable)

    def fresh(self, blob: Blob) -> Any:
        """Decode into objects that belong to the caller."""
        return self._load(blob, self._fresh_hook, self._viewable)

    def runnable(self, blob: Blob) -> Any:
        """Decode for the user's code, which must get real objects or nothing."""
        return self._load(blob, self._runnable_hook, self._importable)

    def packed(self, blob: Blob) -> Any:
        """Decode containers and LangGraph's own records. Messages and models stay `Packed`."""
        return self._load(blob, self._packed_hook, self._viewable)

    def thaw(self, value: Any) -> Any:
        """The shared object behind a `Packed`. Any other value is given back."""
        if type(value) is not Packed:
            return value
        try:
            return self._shared_hook(*value)
        except Exception as error:
            raise DamagedError(f"A stored value is corrupt ({error}). Pick another snapshot.") from error

    def copy(self, value: Any, *, runnable: bool = False) -> Any:
        """The value with nothing `Packed` or shared left in it."""
        return (self.runnable if runnable else self.fresh)(("msgpack", self._encode(value, tuples=True)))

    def freeze(self, value: Any) -> Any:
        """The value as `packed` would give it, safe from later changes to the original."""
        return self.packed(("msgpack", self._encode(value, tuples=True)))

    def verbatim(self, blob: Blob) -> Any:
        """Decode only the containers, so that `dump` gives the same objects back."""
        return self._load(blob, ormsgpack.Ext, self._viewable)

    @staticmethod
    def _encode(value: Any, *, tuples: bool) -> bytes:
        try:
            return _pack_tuples(value) if tuples else jsonplus._msgpack_enc(value)
        except ormsgpack.MsgpackEncodeError as error:
            raise ForkpointError(f"A checkpoint cannot hold this value: {error}. Use plain data.") from error

    def dump(self, value: Any, *, tuples: bool = False) -> Blob:
        """Encode as LangGraph does. With `tuples`, they stay tuples, and the value may hold `Packed`."""
        data = self._encode(value, tuples=tuples)
        if self.cipher is None:
            return "msgpack", data
        name, data = self.cipher.encrypt(data)
        return f"msgpack+{name}", data

    def _load(self, blob: Blob, hook: _Hook, resolve: _Resolve) -> Any:
        kind, data = blob
        try:
            if "+" in kind:
                kind, data = self._decrypt(kind, data)
            if kind == "msgpack":
                return ormsgpack.unpackb(data, ext_hook=hook, option=ormsgpack.OPT_NON_STR_KEYS)
            if kind == "json":
                return json.loads(data, object_hook=partial(_revive_json, resolve))
        except ForkpointError:
            raise
        except Exception as error:
            # ormsgpack hides an exception raised in its hook, so ask again for the reason.
            if hook == self._runnable_hook:
                self._name_foreign_class(blob)
            raise DamagedError(
                f"A stored value is corrupt or nested too deeply ({error}). Pick another snapshot."
            ) from error
        if kind == "null":
            return None
        if kind in ("bytes", "bytearray"):
            return bytes(data) if kind == "bytes" else bytearray(data)
        if hook == self._runnable_hook:
            raise DamagedError(f"A value is stored as {kind}, which Forkpoint never opens. Use plain data.")
        return Inert(kind, f"opaque {kind}", f"{len(data)} bytes")

    def _decrypt(self, kind: str, data: bytes) -> Blob:
        kind, name = kind.split("+", 1)
        if self.cipher is None:
            raise DamagedError("This value is encrypted. Set LANGGRAPH_AES_KEY to the app's key.")
        try:
            return kind, self.cipher.decrypt(name, data)
        except Exception as error:
            raise DamagedError("The key does not open this value. Check LANGGRAPH_AES_KEY.") from error

    def _shared_hook(self, code: int, data: bytes) -> Any:
        try:
            return self._shared[data]
        except KeyError:
            value = _build(code, data, self._shared_hook, self._viewable)
            if code != jsonplus.EXT_DELTA_SNAPSHOT:
                self._shared.keep(data, value)
            return value

    def _fresh_hook(self, code: int, data: bytes) -> Any:
        return _build(code, data, self._fresh_hook, self._viewable)

    def _runnable_hook(self, code: int, data: bytes) -> Any:
        return _build(code, data, self._runnable_hook, self._importable)

    def _packed_hook(self, code: int, data: bytes) -> Any:
        if code in _LAZY and not data.startswith(b"langgraph.types", 2):
            return _new_tuple(Packed, (code, data))
        return _build(code, data, self._packed_hook, self._viewable)

    def _viewable(self, module: str, name: str) -> Any:
        if (module, name) in SAFE_MSGPACK_TYPES:
            return getattr(importlib.import_module(module.removesuffix("._local")), name)
        if (module, name) == ("builtins", "tuple"):
            return tuple
        # An app run as a script stores its classes under `__main__`, and one run from another
        # folder under another package, so a name that only one of the graph's classes has is enough.
        namesakes = self._by_name.get(name, [])
        moved = len(namesakes) == 1 and (module == "__main__" or module not in sys.modules)
        return self._own.get((module, name)) or (namesakes[0] if moved else None)

    def _importable(self, module: str, name: str) -> Any:
        """For a run, a data class that the user's code has already imported will do as well."""
        if found := self._viewable(module, name):
            return found
        candidate = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if is_data_class(candidate):
            return candidate
        raise ForkpointError(
            f"The state holds a {module}.{name}, which the graph's code does not import. "
            "Import that class in the graph's file."
        )

    def _name_foreign_class(self, blob: Blob) -> None:
        names: list[tuple[str, str]] = []

        def note(module: str, name: str) -> None:
            names.append((module, name))

        def hook(code: int, data: bytes) -> Any:
            return _build(code, data, hook, note)

        self._load(blob, hook, note)
        for module, name in names:
            self._importable(module, name)


def _build(code: int, data: bytes, hook: _Hook, resolve: _Resolve) -> Any:
    parts = ormsgpack.unpackb(data, ext_hook=hook, option=ormsgpack.OPT_NON_STR_KEYS)
    if code == jsonplus.EXT_DELTA_SNAPSHOT:
        return _DeltaSnapshot(parts)
    if code == jsonplus.EXT_NUMPY_ARRAY:
        import numpy

        dtype, shape, order, buffer = parts
        return numpy.frombuffer(buffer, dtype=numpy.dtype(dtype)).reshape(shape, order=order).copy("K")
    if code == jsonplus.EXT_TRANSCRIPT_REF:
        return Inert("langgraph", "Transcript", parts)
    module, name, payload = parts[:3]
    if (module, name) == (Inert.__module__, "Inert"):
        return _construct(resolve, payload["code"], payload["module"], payload["name"], payload["data"])
    return _construct(resolve, code, module, name, payload)


def _construct(resolve: _Resolve, code: int, module: str, name: str, payload: Any) -> Any:
    target = resolve(module, name)
    if target is None:
        return Inert(module, name, payload, code)
    try:
        if code == jsonplus.EXT_CONSTRUCTOR_SINGLE_ARG:
            return target(payload)
        if code == jsonplus.EXT_METHOD_SINGLE_ARG:
            return datetime.fromisoformat(payload)
        if code == jsonplus.EXT_CONSTRUCTOR_POS_ARGS:
            return jsonplus._send_from_args(payload) if name == "Send" else target(*payload)
        return target(**payload)
    except Exception:
        # The class has changed since the row was written. LangGraph then skips validation too.
        if code == jsonplus.EXT_PYDANTIC_V2 and isinstance(payload, dict) and issubclass(target, BaseModel):
            return target.model_construct(**payload)
        return payload


def _revive_json(resolve: _Resolve, value: dict[str, Any]) -> Any:
    """The object envelopes in rows of LangGraph 0.0 and 0.1, and in 0.2's metadata."""
    path = value.get("id")
    if value.get("lc") not in (1, 2) or value.get("type") != "constructor" or not isinstance(path, list):
        return value
    name = str(path[-1])
    module = _SAFE_BY_NAME[name] if value["lc"] == 1 and name in _SAFE_BY_NAME else ".".join(path[:-1])
    if value.get("method") == "fromisoformat":
        return _construct(resolve, jsonplus.EXT_METHOD_SINGLE_ARG, module, name, value["args"][0])
    if value.get("args"):
        return _construct(resolve, jsonplus.EXT_CONSTRUCTOR_POS_ARGS, module, name, value["args"])
    return _construct(resolve, jsonplus.EXT_CONSTRUCTOR_KW_ARGS, module, name, value.get("kwargs", {}))


def _pack_tuples(value: Any) -> bytes:
    return ormsgpack.packb(
        value, default=_keep_tuple, option=jsonplus._option | ormsgpack.OPT_PASSTHROUGH_TUPLE
    )


def _keep_tuple(value: Any) -> Any:
    if type(value) is Packed:
        return ormsgpack.Ext(*value)
    if type(value) is Send:
        parts: list[Any] = [Send.__module__, "Send", [value.node, value.arg, *filter(None, [value.timeout])]]
        return ormsgpack.Ext(jsonplus.EXT_CONSTRUCTOR_POS_ARGS, _pack_tuples(parts))
    if type(value) in (set, frozenset, deque):
        items = [*value] if type(value) is deque else sorted(value, key=fingerprint)
        parts = [type(value).__module__, type(value).__name__, items]
        return ormsgpack.Ext(jsonplus.EXT_CONSTRUCTOR_SINGLE_ARG, _pack_tuples(parts))
    if type(value) is tuple:
        return ormsgpack.Ext(
            jsonplus.EXT_CONSTRUCTOR_SINGLE_ARG, _pack_tuples(["builtins", "tuple", [*value]])
        )
    if isinstance(value, _DeltaSnapshot):
        return ormsgpack.Ext(jsonplus.EXT_DELTA_SNAPSHOT, _pack_tuples(value.value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields: Mapping[str, Any] = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
        parts = [type(value).__module__, type(value).__name__, fields]
        return ormsgpack.Ext(jsonplus.EXT_CONSTRUCTOR_KW_ARGS, _pack_tuples(parts))
    return jsonplus._msgpack_default(value)
