"""Values that only the app's own serializer can hold, as with `pickle_fallback`. Only a run opens one.

Each begins with a mark that says where it came from. An import replaces every such mark, so that
nothing from a file that someone sent is ever unpickled.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from forkpoint.errors import DamagedError
from forkpoint.sources.rows import Blob
from forkpoint.values import pickles
from forkpoint.values.encoding import FALLBACK, Inert, Packed

# Equally long, and no part of the second can help to spell the first.
_FROM_THE_APP = b"forkpoint:native"
_FROM_AN_IMPORT = b"FORKPOINT-IMPORT"


def serializer_of(stores: Iterable[Any]) -> SerializerProtocol | None:
    """The first saver's serializer that can hold more than LangGraph's default, without its cipher."""
    for saver in stores:
        if isinstance(saver, BaseCheckpointSaver):
            inner = saver.serde.serde if isinstance(saver.serde, EncryptedSerializer) else saver.serde
            if type(inner) is not JsonPlusSerializer or inner.pickle_fallback:
                return inner
    return None


def wrapped(blob: Blob) -> Packed:
    return Packed(FALLBACK, _FROM_THE_APP + blob[0].encode() + b"\0" + blob[1])


def disarmed(encoded: bytes) -> bytes:
    """msgpack in which no value, at any depth, will be given to the app's serializer."""
    return encoded.replace(_FROM_THE_APP, _FROM_AN_IMPORT)


def is_inside(encoded: bytes) -> bool:
    return _FROM_THE_APP in encoded or _FROM_AN_IMPORT in encoded


def _blob(data: bytes) -> Blob:
    kind, _, body = data[len(_FROM_THE_APP) :].partition(b"\0")
    return kind.decode(errors="replace"), body


def inert(data: bytes, *, in_full: bool = False) -> Inert:
    (kind, body), stored = _blob(data), Packed(FALLBACK, data)
    try:
        seen = pickles.described(body, in_full=in_full) if kind == "pickle" else f"{len(body)} bytes"
    except Exception:  # A damaged pickle can raise any error.
        seen = f"{len(body)} bytes"
    seen = seen if isinstance(seen, Inert) else Inert(kind, f"opaque {kind}", seen)
    return Inert(seen.module, seen.name, seen.data, FALLBACK, secret=seen.secret, stored=stored)


class Fallback:
    def __init__(self, serializer: SerializerProtocol | None) -> None:
        self.serializer = serializer
        self._handled: set[bytes] = set()
        """Digests of the values that this process has made, or opened for a run."""

    def store(self, value: Any) -> Packed:
        assert self.serializer is not None
        packed = wrapped(self.serializer.dumps_typed(value))
        self._handled.add(hashlib.sha256(packed.data).digest())
        return packed

    def is_known(self, data: bytes) -> bool:
        """Whether opening it would run nothing that this process has not run before."""
        return bool(self._handled) and hashlib.sha256(data).digest() in self._handled

    def open(self, data: bytes) -> Any:
        kind = _blob(data)[0]
        if not data.startswith(_FROM_THE_APP):
            raise DamagedError(
                f"A value is stored as {kind}, which could run any code, and Forkpoint never opens one "
                "from an import. Open the app's own store instead, or edit the value."
            )
        if self.serializer is None:
            raise DamagedError(
                f"A value is stored as {kind}, which only the app's own serializer opens. "
                "Compile the graph with the app's saver, or edit the value."
            )
        try:
            value = self.serializer.loads_typed(_blob(data))
        except Exception as error:
            raise DamagedError(
                f"The app's serializer fails on a value stored as {kind} ({error!r}). Edit the value."
            ) from error
        self._handled.add(hashlib.sha256(data).digest())
        return value
