"""Turns stored bytes into values without importing or calling anything that a row names.

LangGraph's own serializer imports and calls whatever it finds in a row. This one builds only
harmless library types and the graph's own data classes; the rest stays `Inert`.
"""

import json
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde.base import CipherProtocol, SerializerProtocol
from pydantic import SecretStr

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.pregel import packing
from forkpoint.pregel.packing import DeltaSnapshot
from forkpoint.sources.rows import Blob, Load
from forkpoint.values import fallback, pickles
from forkpoint.values.building import Purpose, build
from forkpoint.values.classes import HARMLESS, Classes, is_data_class
from forkpoint.values.encoding import FALLBACK, Inert, Packed, fingerprint, pack, unreadable
from forkpoint.values.fallback import Fallback, serializer_of

__all__ = ["Codec", "Inert", "Packed", "fingerprint", "is_data_class", "one_of_many", "serializer_of"]

SHARED_BYTES = 64 * 2**20
"""Encoded size of the objects that one codec keeps decoded."""

_LAZY = {
    packing.EXT_PYDANTIC_V1,
    packing.EXT_PYDANTIC_V2,
    packing.EXT_NUMPY_ARRAY,
    packing.EXT_CONSTRUCTOR_KW_ARGS,
    FALLBACK,
}
_new_tuple = tuple.__new__
_Hook = Callable[[int, bytes], Any]
_SAFE_BY_NAME = {name: module for module, name in HARMLESS if module.startswith("langchain_core")}
_INERT_OF_FORMAT_1 = "forkpoint.values.codec", "Inert"


class _Corrupt(DamagedError):
    """Met in reading. A run must not go on past it, and gets a plain `DamagedError`."""


def one_of_many(load: Load, blob: Blob) -> Any:
    """Decode one key's value, where a store keeps each key apart. A corrupt one spoils only itself."""
    try:
        return load(blob)
    except _Corrupt:
        return unreadable(f"{len(blob[1])} bytes")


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
    def __init__(
        self,
        types: Iterable[type] = (),
        cipher: CipherProtocol | None = None,
        serializer: SerializerProtocol | None = None,
    ) -> None:
        """`serializer` is the app's own, for the values that msgpack cannot hold."""
        self.cipher, self.serializer = cipher, serializer
        self.classes = Classes(types)
        self._fallback = Fallback(serializer)
        self._just_encrypted: deque[tuple[bytes, bytes]] = deque(maxlen=8)
        """With their plain bytes, which the workspace's pool or its reader asks for next."""
        self._shared = _Shared()

    def learn(self, types: Iterable[type]) -> None:
        """Build these classes too, as when a factory has made another graph."""
        if self.classes.learn(types):
            self._shared = _Shared()

    def shared(self, blob: Blob) -> Any:
        """Decode just what is stored. Equal objects are one object, so the result must never be changed."""
        return self._load(blob, self._shared_hook, Purpose.VIEW)

    def fresh(self, blob: Blob) -> Any:
        """Decode into objects that belong to the caller."""
        return self._load(blob, self._fresh_hook, Purpose.COPY)

    def runnable(self, blob: Blob) -> Any:
        """Decode for the user's code, which must get real objects or nothing."""
        return self._for_code(blob, Purpose.RUN)

    def packed(self, blob: Blob) -> Any:
        """Decode containers and LangGraph's own records. Messages and models stay `Packed`."""
        return self._load(blob, self._packed_hook, Purpose.VIEW)

    def thaw(self, value: Any) -> Any:
        """The shared object behind a `Packed`. Any other value is given back."""
        return self._shared_hook(*value) if type(value) is Packed else value

    def masked(self, value: Any, key: Any = None) -> Any:
        """The value for showing. An input can leave plain text where a Pydantic state declares a secret.

        `key` is the state key or channel that holds the value.
        """
        if not self.classes.secret_fields:
            return value
        is_secret = type(key) is str and key in self.classes.secret_fields
        if type(value) is dict:
            return {name: self.masked(item, key if is_secret else name) for name, item in value.items()}
        if type(value) is list and value and (is_secret or type(value[0]) is dict):
            return [self.masked(item, key) for item in value]
        return SecretStr(value) if is_secret and type(value) is str else value

    def copy(self, value: Any, *, runnable: bool = False) -> Any:
        """The value with nothing `Packed` or shared left in it."""
        blob = "msgpack", self._encode(value, tuples=True)
        return self._for_code(blob, Purpose.CHANGE) if runnable else self.fresh(blob)

    def freeze(self, value: Any) -> Any:
        """The value as `packed` would give it, safe from later changes to the original."""
        return self.packed(("msgpack", self._encode(value, tuples=True)))

    def verbatim(self, blob: Blob) -> Any:
        """Decode only the containers, so that `dump` gives the same objects back."""
        return self._load(blob, ormsgpack.Ext, Purpose.VIEW)

    def dump(self, value: Any, *, tuples: bool = False, foreign: bool = False) -> Blob:
        """Encode for the workspace. With `tuples`, they stay tuples. `foreign` is for an import's values."""
        data = self._encode(value, tuples=tuples)
        data = fallback.disarmed(data) if foreign else data
        return self.encrypted(("msgpack", data))

    def encrypted(self, blob: Blob) -> Blob:
        """The blob under the cipher, if there is one."""
        if self.cipher is None:
            return blob
        name, data = self.cipher.encrypt(blob[1])
        self._just_encrypted.append((data, blob[1]))
        return f"{blob[0]}+{name}", data

    def for_app(self, value: Any) -> Blob:
        """Encode as the app's own saver would, before its cipher."""
        serializer, data = self._fallback.serializer, self._encode(value, tuples=False)
        if not fallback.is_inside(data):
            return "msgpack", data
        real = self.copy(value, runnable=True)
        return serializer.dumps_typed(real) if serializer else ("msgpack", data)

    def _encode(self, value: Any, *, tuples: bool) -> bytes:
        try:
            return pack(value, tuples=tuples)
        except ormsgpack.MsgpackEncodeError as error:
            if self._fallback.serializer is None:
                raise ForkpointError(
                    f"A checkpoint cannot hold this value: {error}. Use plain data."
                ) from error
        try:
            return pack(value, tuples=tuples, fallback=self._fallback.store)
        except Exception as error:  # Pickling runs the value's own code.
            raise ForkpointError(f"The app's serializer cannot hold this value: {error}.") from error

    def _for_code(self, blob: Blob, purpose: Purpose) -> Any:
        refusals: list[DamagedError] = []

        def hook(code: int, data: bytes) -> Any:
            try:
                return self._object(code, data, hook, purpose)
            except DamagedError as refusal:
                refusals.append(refusal)
                raise

        try:
            return self._load(blob, hook, purpose)
        except DamagedError as error:
            # ormsgpack hides an exception raised in its hook.
            raise (refusals[0] if refusals else error) from None

    def _load(self, blob: Blob, hook: _Hook, purpose: Purpose) -> Any:
        kind, data = blob
        try:
            if "+" in kind:
                kind, data = self.decrypted(blob)
            if kind == "msgpack":
                return ormsgpack.unpackb(data, ext_hook=hook, option=ormsgpack.OPT_NON_STR_KEYS)
            if kind == "json":
                return json.loads(data, object_hook=partial(self._revive_json, purpose))
        except ForkpointError:
            raise
        except Exception as error:
            refusal = DamagedError if purpose.is_for_code else _Corrupt
            raise refusal(
                f"A stored value is corrupt or nested too deeply ({error}). Pick another snapshot."
            ) from error
        if kind == "null":
            return None
        if kind in ("bytes", "bytearray"):
            return bytes(data) if kind == "bytes" else bytearray(data)
        return self._in_apps_form((kind, bytes(data)), hook, purpose)

    def _in_apps_form(self, blob: Blob, hook: _Hook, purpose: Purpose) -> Any:
        whole = fallback.wrapped(blob)
        if purpose.is_for_code:
            return self._fallback.open(whole.data)
        if blob[0] == "pickle":
            try:
                parts = pickles.split(blob[1], self.classes, lambda part: fallback.wrapped(("pickle", part)))
                if type(parts) is not Packed:
                    return self._load(("msgpack", pack(parts, tuples=True)), hook, purpose)
            except Exception:  # A damaged pickle can raise any error. It then stays whole.
                return fallback.inert(whole.data)
        return self._object(*whole, hook, purpose)

    def decrypted(self, blob: Blob) -> Blob:
        (kind, name), data = blob[0].split("+", 1), blob[1]
        for encrypted, plain in self._just_encrypted.copy():
            if encrypted is data:
                return kind, plain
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
            value = self._readable(code, data, self._shared_hook, Purpose.VIEW)
            if code != packing.EXT_DELTA_SNAPSHOT:
                self._shared.keep(data, value)
            return value

    def _fresh_hook(self, code: int, data: bytes) -> Any:
        return self._readable(code, data, self._fresh_hook, Purpose.COPY)

    def _packed_hook(self, code: int, data: bytes) -> Any:
        if code in _LAZY and not data.startswith(b"langgraph.types", 2):
            return _new_tuple(Packed, (code, data))
        return self._readable(code, data, self._packed_hook, Purpose.VIEW)

    def _readable(self, code: int, data: bytes, hook: _Hook, purpose: Purpose) -> Any:
        """A corrupt object spoils only itself."""
        try:
            return self._object(code, data, hook, purpose)
        except Exception:
            return unreadable(f"{len(data)} bytes", Packed(code, data))

    def _object(self, code: int, data: bytes, hook: _Hook, purpose: Purpose) -> Any:
        if code == FALLBACK:
            opens = purpose.is_for_code or (purpose is Purpose.COPY and self._fallback.is_known(data))
            return self._fallback.open(data) if opens else fallback.inert(data)
        parts = ormsgpack.unpackb(data, ext_hook=hook, option=ormsgpack.OPT_NON_STR_KEYS)
        if code == packing.EXT_DELTA_SNAPSHOT:
            return DeltaSnapshot(parts)
        if code == packing.EXT_NUMPY_ARRAY:
            import numpy

            dtype, shape, order, buffer = parts
            return numpy.frombuffer(buffer, dtype=numpy.dtype(dtype)).reshape(shape, order=order).copy("K")
        if code == packing.EXT_TRANSCRIPT_REF:
            return Inert("langgraph", "Transcript", parts, code, stored=Packed(code, data))
        module, name, payload = parts[:3]
        if (module, name) == _INERT_OF_FORMAT_1:
            code, module, name, payload = (payload[key] for key in ("code", "module", "name", "data"))
        if not (type(module) is type(name) is str and 0 <= code <= packing.EXT_PYDANTIC_V2):
            raise ValueError("it names no class")
        return build(self.classes, purpose, code, module, name, payload)

    def _revive_json(self, purpose: Purpose, value: dict[str, Any]) -> Any:
        """The object envelopes in rows of LangGraph 0.0 and 0.1, and in 0.2's metadata."""
        path = value.get("id")
        if value.get("lc") not in (1, 2) or value.get("type") != "constructor" or not isinstance(path, list):
            return value
        name = str(path[-1])
        module = _SAFE_BY_NAME[name] if value["lc"] == 1 and name in _SAFE_BY_NAME else ".".join(path[:-1])
        if value.get("method") == "fromisoformat":
            code, data = packing.EXT_METHOD_SINGLE_ARG, value["args"][0]
        elif value.get("args"):
            code, data = packing.EXT_CONSTRUCTOR_POS_ARGS, value["args"]
        else:
            code, data = packing.EXT_CONSTRUCTOR_KW_ARGS, value.get("kwargs", {})
        return build(self.classes, purpose, code, module, name, data)
