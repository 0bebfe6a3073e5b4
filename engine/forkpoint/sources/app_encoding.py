"""Encodes the workspace's rows as the app encodes its own, so that the app can read them.

The workspace differs in three ways. It may be encrypted where the source is not. It wraps tuples and
objects of unknown classes. And it names a class by the module that Forkpoint imported, where an app
that runs as a script knows it as `__main__.Order`.
"""

import itertools
import linecache
import pickletools
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import ormsgpack
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from forkpoint.errors import ForkpointError
from forkpoint.graphs.code import is_installed
from forkpoint.graphs.modules import ALIAS
from forkpoint.pregel import layout, packing
from forkpoint.sources.rows import Blob
from forkpoint.sources.sieve import Sieve
from forkpoint.sources.source import Source
from forkpoint.values import fallback
from forkpoint.values.codec import Codec
from forkpoint.values.encoding import FALLBACK

ClassName = tuple[str, str]
"""A module and a name in it."""

_SIFTED_AT_ONCE = 512
_OTHER_THREADS = 20
_NAMELESS = (packing.EXT_NUMPY_ARRAY, packing.EXT_TRANSCRIPT_REF, FALLBACK)
_INERT_OF_FORMAT_1 = ("forkpoint.values.codec", "Inert")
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
        if code == packing.EXT_DELTA_SNAPSHOT:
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
        if (module, name) == _INERT_OF_FORMAT_1:
            return self._translated(payload["code"], payload["module"], payload["name"], payload["data"])
        self.names[module, name] = None
        parts = [self._modules.get((module, name), module), name, payload, *method]
        return ormsgpack.Ext(code, packing.pack(parts))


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
        kind, data = self.codec.for_app(value)
        if kind == "pickle":
            _refuse_pickled_scripts(data)
        elif fallback.is_inside(data):
            raise ForkpointError(
                "A value needs the app's own serializer, so nothing was written. "
                "Compile the graph with the app's saver."
            )
        if self.is_encrypted and self.codec.cipher:
            cipher, data = self.codec.cipher.encrypt(data)
            return f"{kind}+{cipher}", data
        return kind, data

    def loads_typed(self, blob: Blob) -> Any:
        return self.codec.fresh(blob)


def app_encoding(
    source: Source, thread: str, ours: Iterable[Blob], codec: Codec, saver: object
) -> AppEncoding:
    """Learn from the source how to write `ours`. `saver` is the graph's checkpointer, if it has one."""
    saver_encrypts = None
    if isinstance(saver, BaseCheckpointSaver):
        saver_encrypts = isinstance(saver.serde, EncryptedSerializer)
        serde = saver.serde.serde if isinstance(saver.serde, EncryptedSerializer) else saver.serde
        if not isinstance(serde, JsonPlusSerializer):
            raise ForkpointError(
                f"The graph's saver stores values with {type(serde).__name__}. "
                "Apply to source writes only what LangGraph's own serializer reads."
            )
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
    others = itertools.islice(_threads_mentioning(own, source), _OTHER_THREADS)
    for each in itertools.chain([thread], others):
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
    if _may_have_another_name(module):
        raise ForkpointError(
            f"This branch holds a `{own}`, and no row of {source.label} tells under which module your app "
            "knows that class. Apply a snapshot from before it was made, and let the app make it."
        )
    return module


def _threads_mentioning(text: str, source: Source) -> Iterator[str]:
    """Newest first."""
    threads, sieve = (thread for thread, _ in source.heads()), Sieve.of([[text.encode()]])
    while chunk := [*itertools.islice(threads, _SIFTED_AT_ONCE)]:
        clues = source.clues(chunk, sieve)
        passed = {*chunk} if clues is None else {clue.thread for clue in clues}
        yield from (thread for thread in chunk if thread in passed)


def _may_have_another_name(module: str) -> bool:
    """Whether Forkpoint made up the module's name, or the app may run its file as `__main__`."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if module == "__main__" or not file or is_installed(file):
        return False
    return module.startswith(ALIAS) or bool(_MAIN_GUARD.search("".join(linecache.getlines(file))))


def _refuse_pickled_scripts(data: bytes) -> None:
    """The modules that a pickle names cannot be changed."""
    for text in {argument for _, argument, _ in pickletools.genops(data) if isinstance(argument, str)}:
        if _may_have_another_name(text):
            raise ForkpointError(
                f"A pickled value names the module `{text}`, which your app may know as `__main__`, so "
                "nothing was written. Move its classes to a file that the app imports."
            )
