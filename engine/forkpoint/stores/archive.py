"""A thread as one file: a header line, then zlib-compressed msgpack in which equal values appear once."""

import functools
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ormsgpack

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.stores.codec import Codec, Packed, fingerprint
from forkpoint.stores.ledger import Ledger
from forkpoint.stores.records import Blob, Event, Origin, Progress, Stored, Write
from forkpoint.stores.secrets import storable_metadata
from forkpoint.stores.skimming import Skimmer
from forkpoint.stores.workspace import Workspace

FORMAT = 1
LARGEST_FILE = 2**30
"""Once decompressed."""
LARGEST_THREAD = 16 * 2**30
"""Once every checkpoint holds its own copy of each value again."""

_MAGIC = b"forkpoint-thread "
_EVENTS = ("model", "tool", "recorded", "store")
_NOTES = ("note", "name")
_POOLED = 127
_WORTH_POOLING = 64


class _Pool:
    """Checkpoints repeat the items of a list, such as messages, and whole values."""

    def __init__(self) -> None:
        self.places: dict[bytes, int] = {}
        self._object = functools.cache(self._whole)

    def add(self, value: Any, depth: int = 0) -> Any:
        if type(value) is dict and depth < 3:
            return {key: self.add(item, depth + 1) for key, item in value.items()}
        if type(value) is list and value and len(fingerprint(value[-1])) >= _WORTH_POOLING:
            return [self._object(item) if type(item) is Packed else self._whole(item) for item in value]
        return self._whole(value)

    def _whole(self, value: Any) -> Any:
        data = fingerprint(value)
        if len(data) < _WORTH_POOLING:
            return value
        return ormsgpack.Ext(_POOLED, self.places.setdefault(data, len(self.places)).to_bytes(4))


def write(ledger: Ledger, path: Path, progress: Progress) -> None:
    codec, layer, thread, pool = ledger.codec, ledger.layers[0], ledger.thread, _Pool()

    def pooled(blob: Blob | None) -> bytes | None:
        try:
            return blob and fingerprint(pool.add(codec.packed(blob)))
        except DamagedError:
            return None

    rows, skim = [], Skimmer(codec, codec.packed)
    total = sum(len(ledger.entries(ns)) for ns in ledger.namespaces())
    for ns in ledger.namespaces():
        entries, writes = ledger.entries(ns).values(), ledger.all_writes(ns)
        ledger.read_metadata(entries)
        for entry, decode in zip(entries, ledger.checkpoints(entries), strict=True):
            try:
                state = fingerprint(pool.add(decode(skim)))
            except DamagedError:
                state = None
            metadata = ledger.metadata(entry)
            origin = entry.origin or (None if entry.ours else Origin(ledger.kind(entry)))
            own = [[*w[1:5], data] for w in writes.get(entry.id, ()) if (data := pooled(w.blob))]
            place = [ns, entry.id, entry.parent_id, entry.hidden, not entry.ours]
            rows.append(
                [
                    *place,
                    storable_metadata(metadata),
                    origin and vars(origin),
                    state,
                    pooled(ledger.plan(entry)),
                    own,
                ]
            )
            progress(len(rows), total)
    events = [[*event[:3], data] for event in layer.events(thread, _EVENTS) if (data := pooled(event.blob))]
    notes = {kind: layer.notes(thread, kind) for kind in _NOTES}
    runs = [
        [r.start_id, r.stop_id, r.status, r.reason, r.traceback]
        for r in ledger.runs()
        if r.status != "running"
    ]
    content = {
        "thread": thread,
        "pool": [*pool.places],
        "rows": rows,
        "events": events,
        "notes": notes,
        "runs": runs,
    }
    data = _MAGIC + b"%d\n" % FORMAT + zlib.compress(fingerprint(content))
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        unfinished.touch(mode=0o600)
        unfinished.write_bytes(data)
        unfinished.replace(path)
    except OSError as error:
        unfinished.unlink(missing_ok=True)
        raise ForkpointError(f"{path} cannot be written: {error.strerror}. Pick another place.") from error


def is_archive(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(_MAGIC)) == _MAGIC
    except (OSError, ValueError):
        return False


class Archive:
    def __init__(self, path: Path, codec: Codec) -> None:
        self._path, self._codec, self._expanded = path, codec, 0
        self._unpacked = functools.cache(lambda value: codec.verbatim(("msgpack", value)))
        if not is_archive(path):
            raise ForkpointError(f"{path} is not a thread that Forkpoint exported. Check the path.")
        header, _, data = path.read_bytes().partition(b"\n")
        version = header.removeprefix(_MAGIC)
        if version.isdigit() and len(version) < 9 and int(version) > FORMAT:
            raise ForkpointError(
                f"{path} has format {int(version)}, and this Forkpoint reads up to {FORMAT}. Upgrade it."
            )
        self.checksum = f"{zlib.crc32(data):08x}"
        try:
            inflater = zlib.decompressobj()
            packed = inflater.decompress(data, LARGEST_FILE)
            if inflater.unconsumed_tail:
                raise ForkpointError(
                    f"{path} holds more than {LARGEST_FILE // 2**30} GB, the limit for an export."
                )
            if not inflater.eof:
                raise ValueError("it ends early")
            self._content = codec.fresh(("msgpack", packed))
            self.thread = _checked(self._content["thread"], str)
        except (zlib.error, DamagedError, ValueError, TypeError, KeyError) as error:
            raise self._damaged(error) from error

    def _damaged(self, error: Exception) -> ForkpointError:
        return ForkpointError(f"{self._path} is damaged ({str(error)[:100]}). Ask for a new export.")

    def _blob(self, data: bytes | None) -> Blob | None:
        def unpool(code: int, payload: bytes) -> Any:
            if code != _POOLED:
                return ormsgpack.Ext(code, payload)
            value = self._content["pool"][int.from_bytes(payload)]
            self._expanded += len(value)
            size[0] += len(value)
            if self._expanded > LARGEST_THREAD or size[0] > LARGEST_FILE:
                raise ValueError
            return self._unpacked(value)

        size = [0]
        if data is None:
            return None
        try:
            return self._codec.dump(
                ormsgpack.unpackb(data, ext_hook=unpool, option=ormsgpack.OPT_NON_STR_KEYS)
            )
        except ValueError:
            if self._expanded > LARGEST_THREAD or size[0] > LARGEST_FILE:
                raise ForkpointError(f"{self._path} unpacks to more than the limit for an export.") from None
            raise

    def _rows(self, progress: Progress) -> Iterator[Stored]:
        rows = self._content["rows"]
        for done, (ns, key, parent, hidden, kept, metadata, origin, state, plan, writes) in enumerate(
            rows, 1
        ):
            place = _checked(ns, str), _checked(key, str), _checked(parent, str | None)
            own = [
                Write(
                    key,
                    _checked(a, str),
                    _checked(b, str),
                    _checked(c, int),
                    _checked(d, str),
                    self._blob(e) or ("null", b""),
                )
                for a, b, c, d, e in writes
            ]
            blob, made = self._blob(state), _origin(origin) if origin else None
            made = made or (Origin("loop") if blob is None else None)
            yield Stored(
                *place,
                _checked(metadata, dict),
                blob,
                made,
                self._blob(plan),
                bool(hidden),
                bool(kept),
                tuple(own),
            )
            progress(done, len(rows))

    def import_into(self, workspace: Workspace, thread: str, progress: Progress) -> None:
        """All of it, or nothing."""
        try:
            with workspace.changing(thread) as key:
                for row in self._rows(progress):
                    workspace.put(thread, [row])
                for a, b, c, data in self._content["events"]:
                    workspace.record(
                        thread,
                        Event(
                            _checked(a, str),
                            _checked(b, str),
                            _checked(c, str),
                            self._blob(data) or ("null", b""),
                        ),
                    )
                for kind in _NOTES:
                    for checkpoint_id, text in self._content["notes"][kind].items():
                        workspace.set_note(thread, _checked(checkpoint_id, str), kind, _checked(text, str))
                sql = """INSERT INTO runs
                    (thread, request, pid, born, start_id, stop_id, status, reason, traceback)
                    VALUES (?, '', 0, 0, ?, ?, ?, ?, ?)"""
                workspace.database.many(
                    sql, ([key, *(_checked(x, str | None) for x in run)] for run in self._content["runs"])
                )
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
            raise self._damaged(error) from error


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"a {type(value).__name__} where it cannot be")
    return value


def _origin(fields: dict[str, Any]) -> Origin:
    origin = Origin(**fields)
    for text in (origin.action, origin.summary, origin.parent_ns or "", *origin.nodes, *origin.fresh):
        _checked(text, str)
    for text in (*origin.memory, *origin.memory.values()):
        _checked(text, str)
    return origin
