"""Reads an export: a header line, then zlib-compressed msgpack in which equal values appear once.

Format 2 adds the thread's settings, and says of each write whether it came with its checkpoint.
Among its events are the values of delta channels (`history/resolved.py`).
Its second line may name a cipher, which then encrypts the rest.
"""

import binascii
import functools
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ormsgpack

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.sources.rows import FORKS, Blob, Event, Origin, Progress, RunRecord, Stored, Write
from forkpoint.values.codec import Codec
from forkpoint.workspace import run_log
from forkpoint.workspace.workspace import Workspace

FORMAT = 2
LARGEST_FILE = 2**30
"""Once decompressed."""
LARGEST_THREAD = 16 * 2**30
"""Once every checkpoint holds its own copy of each value again."""

MAGIC = b"forkpoint-thread "
ENCRYPTED = b"encrypted "
NOTES = ("note", "name")
POOLED = 127
"""The msgpack extension that stands for a value of the pool."""


def is_archive(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    except (OSError, ValueError):
        return False


class Archive:
    def __init__(self, path: Path, codec: Codec) -> None:
        self._path, self._codec, self._expanded = path, codec, 0
        self._unpacked = functools.cache(lambda value: codec.verbatim(("msgpack", value)))
        if not is_archive(path):
            raise ForkpointError(f"{path} is not a thread that Forkpoint exported. Check the path.")
        header, _, data = path.read_bytes().partition(b"\n")
        version = header.removeprefix(MAGIC)
        if version.isdigit() and len(version) < 9 and int(version) > FORMAT:
            raise ForkpointError(
                f"{path} has format {int(version)}, and this Forkpoint reads up to {FORMAT}. Upgrade it."
            )
        self.checksum = f"{zlib.crc32(data):08x}"
        data = self._decrypted(data) if data.startswith(ENCRYPTED) else data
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

    def _decrypted(self, data: bytes) -> bytes:
        name, _, data = data.removeprefix(ENCRYPTED).partition(b"\n")
        if self._codec.cipher is None:
            raise ForkpointError(f"{self._path} is encrypted. Set LANGGRAPH_AES_KEY to the app's key.")
        try:
            return self._codec.cipher.decrypt(name.decode(), data)
        except Exception as error:
            raise ForkpointError(f"The key does not open {self._path}. Check LANGGRAPH_AES_KEY.") from error

    def _damaged(self, error: Exception) -> ForkpointError:
        return ForkpointError(f"{self._path} is damaged ({str(error)[:100]}). Ask for a new export.")

    def _blob(self, data: bytes | None) -> Blob | None:
        def unpool(code: int, payload: bytes) -> Any:
            if code != POOLED:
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
                ormsgpack.unpackb(data, ext_hook=unpool, option=ormsgpack.OPT_NON_STR_KEYS), foreign=True
            )
        except ValueError:
            if self._expanded > LARGEST_THREAD or size[0] > LARGEST_FILE:
                raise ForkpointError(f"{self._path} unpacks to more than the limit for an export.") from None
            raise

    def _rows(self, progress: Progress) -> Iterator[tuple[Stored, list[tuple[Write, bool]]]]:
        """Each checkpoint, with its writes and whether each came with it."""
        rows = self._content["rows"]
        for done, (ns, key, parent, hidden, kept, metadata, origin, state, plan, writes) in enumerate(
            rows, 1
        ):
            place = _checked(ns, str), _checkpoint_id(key), _checked(parent, str | None)
            blob, made = self._blob(state), Origin.of(origin) if origin else None
            made = made or (Origin("loop") if blob is None else None)
            # Format 1 does not say, and only a fork or a source's row can have come with writes.
            may_be_given = bool(kept) or (made is not None and made.action in FORKS)
            own = [
                (self._write(key, *write[:5]), bool(write[5]) if write[5:] else may_be_given)
                for write in writes
            ]
            row = Stored(
                *place, _checked(metadata, dict), blob, made, self._blob(plan), bool(hidden), bool(kept)
            )
            yield row, own
            progress(done, len(rows))

    def _write(self, checkpoint_id: str, task: Any, path: Any, index: Any, channel: Any, data: Any) -> Write:
        place = _checked(task, str), _checked(path, str), _checked(index, int), _checked(channel, str)
        return Write(checkpoint_id, *place, self._blob(data) or ("null", b""))

    def import_into(self, workspace: Workspace, thread: str, progress: Progress) -> int:
        """Add all that the thread lacks, or nothing. Gives how many checkpoints and notes that was."""
        try:
            with workspace.changing(thread):
                added = self._add_rows(workspace, thread, progress) + self._add_notes(workspace, thread)
                self._add_events(workspace, thread)
                self._add_runs(workspace, thread)
                settings = _settings(self._content.get("settings", {}))
                workspace.set_settings(thread, settings | workspace.settings(thread))
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
            raise self._damaged(error) from error
        return added

    def _add_rows(self, workspace: Workspace, thread: str, progress: Progress) -> int:
        known = {*workspace.select("SELECT ns, id FROM checkpoints WHERE {thread}", thread)}
        ran = {*workspace.select("SELECT DISTINCT checkpoint_id, task_id FROM writes WHERE {thread}", thread)}
        added = 0
        for row, writes in self._rows(progress):
            if (row.ns, row.id) not in known:
                workspace.put(thread, [row])
                added += 1
            for given in (True, False):
                if own := [w for w, is_given in writes if is_given == given and w[:2] not in ran]:
                    workspace.put_writes(thread, row.ns, own, given=given)
        return added

    def _add_notes(self, workspace: Workspace, thread: str) -> int:
        added = 0
        for kind in NOTES:
            known = workspace.notes(thread, kind)
            for checkpoint_id, text in self._content["notes"][kind].items():
                if checkpoint_id not in known:
                    workspace.set_note(thread, _checked(checkpoint_id, str), kind, _checked(text, str))
                    added += 1
        return added

    def _add_events(self, workspace: Workspace, thread: str) -> None:
        known = {*workspace.select("SELECT checkpoint_id, task_id, kind FROM events WHERE {thread}", thread)}
        for checkpoint_id, task_id, kind, data in self._content["events"]:
            place = _checked(checkpoint_id, str), _checked(task_id, str), _checked(kind, str)
            if place not in known:
                workspace.record(thread, Event(*place, self._blob(data) or ("null", b"")))

    def _add_runs(self, workspace: Workspace, thread: str) -> None:
        known = {(run.start_id, run.stop_id) for run in run_log.runs_of(workspace, thread)}
        for start, stop, status, reason, traceback in self._content["runs"]:
            place = _checked(start, str), _checked(stop, str | None)
            if place not in known and status != "running":
                texts = _checked(status, str), _checked(reason, str), _checked(traceback, str)
                run_log.add(workspace, thread, RunRecord(0, *place, *texts))


def _settings(stored: Any) -> dict[str, Any]:
    """Only what a run is given. A file must not switch on anything else, such as tracing."""
    kinds = {"context": dict, "configurable": dict, "left_out": list}
    found = {name: _checked(stored[name], kind) for name, kind in kinds.items() if name in stored}
    for name in found.get("left_out", ()):
        _checked(name, str)
    as_json: dict[str, Any] = json.loads(json.dumps(found))
    return as_json


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"a {type(value).__name__} where it cannot be")
    return value


def _checkpoint_id(value: Any) -> str:
    """Task ids are worked out from its hexadecimal digits."""
    text: str = _checked(value, str)
    binascii.unhexlify(text.replace("-", ""))
    return text
