"""Encodes the workspace's rows as the app encodes its own, so that the app can read them.

The workspace differs in three ways. It may be encrypted where the source is not. It wraps tuples and
objects of unknown classes. And it names a class by the module that Forkpoint imported, where an app
that runs as a script knows it as `__main__.Order`.
"""

import inspect
import itertools
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde import jsonplus

from forkpoint.errors import ForkpointError
from forkpoint.graphs.code import is_installed
from forkpoint.graphs.modules import ALIAS
from forkpoint.stores import layout
from forkpoint.stores.codec import Codec, Inert
from forkpoint.stores.records import Blob
from forkpoint.stores.source import Source

ClassName = tuple[str, str]
"""A module and a name in it."""

_OTHER_THREADS = 20
_NAMELESS = (jsonplus.EXT_NUMPY_ARRAY, jsonplus.EXT_TRANSCRIPT_REF)
_MAIN_GUARD = re.compile(r"""^if\s+__name__\s*==\s*["']__main__["']""", re.MULTILINE)
_PLAIN = Codec()


class _Translator:
    """Decodes only the containers of a row. No class is built, so no object changes on the way."""

    def __init__(self, codec: Codec, modules: Mapping[ClassName, str]) -> None:
        self._codec, self._modules = codec, modules
        self._objects: dict[tuple[int, bytes], Any] = {}
        self.names: dict[ClassName, None] = {}
        """The classes met so far, in order."""

    def __call__(self, blob: Blob) -> Any:
        return self._unpack(_PLAIN.dump(self._codec.verbatim(blob))[1])

    def _unpack(self, data: bytes) -> Any:
        return ormsgpack.unpackb(data, ext_hook=self._object, option=ormsgpack.OPT_NON_STR_KEYS)

    def _object(self, code: int, data: bytes) -> Any:
        if code == jsonplus.EXT_DELTA_SNAPSHOT:
            return layout.DeltaSnapshot(self._unpack(data))
        if code in _NAMELESS:
            return ormsgpack.Ext(code, data)
        # Each checkpoint repeats most of its parent's messages.
        if (code, data) not in self._objects:
            self._objects[code, data] = self._translated(code, *self._unpack(data))
        return self._objects[code, data]

    def _translated(self, code: int, module: str, name: str, payload: Any, *method: str) -> Any:
        if (module, name) == ("builtins", "tuple"):
            return tuple(payload)
        if (module, name) == (Inert.__module__, Inert.__name__):
            return self._translated(payload["code"], payload["module"], payload["name"], payload["data"])
        self.names[module, name] = None
        parts = [self._modules.get((module, name), module), name, payload, *method]
        return ormsgpack.Ext(code, jsonplus._msgpack_enc(parts))


@dataclass(frozen=True)
class AppEncoding:
    """The serializer of the saver that Apply writes with."""

    codec: Codec
    modules: Mapping[ClassName, str]
    is_encrypted: bool

    def translator(self) -> _Translator:
        """Turns a row of the workspace into a value for that saver."""
        return _Translator(self.codec, self.modules)

    def dumps_typed(self, value: Any) -> Blob:
        return (self.codec if self.is_encrypted else _PLAIN).dump(value)

    def loads_typed(self, blob: Blob) -> Any:
        return self.codec.fresh(blob)


def app_encoding(
    source: Source, thread: str, ours: Iterable[Blob], codec: Codec, *, saver_encrypts: bool | None
) -> AppEncoding:
    """Learn from the source how to write `ours`. `saver_encrypts` is None if the graph has no saver."""
    reader = _Translator(codec, {})
    for blob in ours:
        reader(blob)
    modules = {name: _module_in_app(name, source, thread, codec) for name in reader.names if _is_users(name)}
    return AppEncoding(codec, modules, _is_encrypted(source, thread, codec, saver_encrypts))


def _rows(source: Source, thread: str) -> Iterator[Blob]:
    """The stored values of a thread's newest checkpoints, and all its writes, newest first."""
    for ns in sorted(source.namespaces(thread)):
        state: list[Blob] = []
        for decode in source.checkpoints(thread, ns, [source.links(thread, ns)[-1][0]], None):
            decode(state.append)
        yield from state
        writes = sorted(source.writes(thread, ns), key=lambda write: write.checkpoint_id, reverse=True)
        yield from (write.blob for write in writes)


def _is_encrypted(source: Source, thread: str, codec: Codec, saver_encrypts: bool | None) -> bool:
    others = (other for other, _ in source.heads())
    for each in itertools.chain([thread], itertools.islice(others, _OTHER_THREADS)):
        if row := next(_rows(source, each), None):
            # This refuses a missing or wrong key.
            codec.verbatim(row)
            return "+" in row[0]
    if codec.cipher and saver_encrypts is None:
        raise ForkpointError(
            f"An encryption key is set, and {source.label} has no row that tells whether your app "
            "uses it. Let the app write one thread first."
        )
    return bool(saver_encrypts)


def _class(name: ClassName) -> Any:
    return getattr(sys.modules.get(name[0]), "__dict__", {}).get(name[1])


def _is_users(name: ClassName) -> bool:
    file = getattr(sys.modules.get(name[0]), "__file__", None) or ""
    return isinstance(_class(name), type) and (not is_installed(file) if file else name[0] == "__main__")


def _module_in_app(name: ClassName, source: Source, thread: str, codec: Codec) -> str:
    module, own = name
    for each in itertools.chain([thread], _threads_mentioning(own, source)):
        reader = _Translator(codec, {})
        for row in _rows(source, each):
            if row[0].startswith("msgpack") and ("+" not in row[0] or codec.cipher):
                reader(row)
        # The class itself tells best. Failing that, the app names one module's classes alike.
        for stored in sorted(reader.names, key=lambda stored: stored[1] != own):
            here = _class((module, stored[1]))
            is_namesake = stored[0] != "__main__" and _class(stored) not in (None, here)
            if getattr(here, "__module__", None) == module and not is_namesake:
                return stored[0]
    if module != "__main__" and (module.startswith(ALIAS) or _is_script(module)):
        raise ForkpointError(
            f"This branch holds a `{own}`, and no row of {source.label} tells under which module your app "
            "knows that class. Apply a snapshot from before it was made, and let the app make it."
        )
    return module


def _threads_mentioning(text: str, source: Source) -> Iterator[str]:
    found = source.mentions(text) if text.isascii() else None
    newest_first = (thread for thread, _ in source.heads() if found is None or thread in found)
    yield from itertools.islice(newest_first, _OTHER_THREADS)


def _is_script(module: str) -> bool:
    """Whether the app may run this file as `__main__`."""
    try:
        return bool(_MAIN_GUARD.search(inspect.getsource(sys.modules[module])))
    except OSError:
        return False
