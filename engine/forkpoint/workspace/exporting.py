"""Writes a thread as an export, without its secrets. `workspace/archive.py` has the format and reads it."""

import functools
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import ormsgpack

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.files import write_whole
from forkpoint.history import resolved, resolving
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import History
from forkpoint.pregel import checkpoints, layout
from forkpoint.sources.rows import Blob, Origin, Progress, Write
from forkpoint.values.codec import Packed, fingerprint
from forkpoint.values.secrets import scrub, secrets_in, storable_metadata
from forkpoint.values.skimming import Skimmer
from forkpoint.workspace.archive import ENCRYPTED, FORMAT, MAGIC, NOTES, POOLED
from forkpoint.workspace.redacting import Redactor, for_calls, scrubbed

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
        return ormsgpack.Ext(POOLED, self.places.setdefault(data, len(self.places)).to_bytes(4))


class _Content:
    """A value that cannot be read is left out, and spoils only itself."""

    def __init__(self, history: History, secrets: Sequence[str], masks_state: bool) -> None:
        self._history, ledger = history, history.ledger
        self._ledger, self._codec, self._workspace = ledger, ledger.codec, ledger.layers[0]
        self._secrets, self._pool = secrets, _Pool()
        self._redact = for_calls(ledger.codec, secrets) if masks_state else Redactor(ledger.codec)

    def _pooled(self, value: Any) -> bytes:
        return self._redact(fingerprint(self._pool.add(value)))

    def pool(self) -> list[bytes]:
        return [*map(self._redact, self._pool.places)]

    def rows(self, progress: Progress) -> Iterator[list[Any]]:
        ledger, codec = self._ledger, self._codec
        skim, given = Skimmer(codec, codec.packed), self._workspace.given(ledger.thread)
        done, total = 0, sum(len(ledger.entries(ns)) for ns in ledger.namespaces())
        for ns in ledger.namespaces():
            entries, writes = ledger.entries(ns).values(), ledger.all_writes(ns)
            ledger.read_metadata(entries)
            for entry, decode in zip(entries, ledger.checkpoints(entries), strict=True):
                state = plan = None
                with suppress(DamagedError):
                    checkpoint = decode(skim)
                    values = codec.masked(checkpoints.values(checkpoint))
                    state = self._pooled(checkpoints.with_values(checkpoint, values))
                with suppress(DamagedError):
                    plan = (
                        self._pooled(codec.masked(codec.packed(blob)))
                        if (blob := ledger.plan(entry))
                        else None
                    )
                metadata = ledger.metadata(entry)
                origin = entry.origin or (None if entry.ours else Origin(ledger.kind(entry)))
                own = [
                    [*write[1:5], data, not entry.ours or (entry.id, write.task_id, write.idx) in given]
                    for write in writes.get(entry.id, ())
                    if (data := self._written(write, metadata))
                ]
                place = [ns, entry.id, entry.parent_id, entry.hidden, not entry.ours]
                yield [*place, storable_metadata(metadata), origin and vars(origin), state, plan, own]
                progress(done := done + 1, total)

    def _written(self, write: Write, metadata: dict[str, Any]) -> bytes | None:
        known = [*self._secrets, *secrets_in(metadata)] if write.channel == layout.ERROR else []
        try:
            return self._pooled(self._codec.masked(scrubbed(self._codec, write, known), write.channel))
        except DamagedError:
            return None

    def events(self) -> Iterator[list[Any]]:
        thread, codec, without_known = self._ledger.thread, self._codec, for_calls(self._codec, self._secrets)
        for event in self._workspace.events(
            thread, {*self._workspace.event_kinds(thread)} - {resolved.EVENT}
        ):
            with suppress(DamagedError):
                value = codec.packed(event.blob)
                # What a run put into the long-term store is data, like the state.
                if event.kind != "store":
                    value = codec.packed(("msgpack", without_known(fingerprint(value))))
                yield [*event[:3], self._pooled(value)]

    def resolved_values(self) -> Iterator[list[Any]]:
        for ns in self._ledger.namespaces():
            for entry, patch in resolving.patches_of(self._history, ns):
                yield [entry.id, "", resolved.EVENT, self._pooled(patch)]

    def runs(self) -> Iterator[list[Any]]:
        for run in self._ledger.runs():
            if run.status != "running":
                texts = scrub(run.reason, self._secrets), scrub(run.traceback, self._secrets)
                yield [run.start_id, run.stop_id, run.status, *texts]


def encrypted_value(ledger: Ledger) -> Blob | None:
    """One of the thread's values that is stored encrypted, if there is any."""
    blobs = [write.blob for writes in ledger.all_writes("").values() for write in writes]

    def noted(blob: Blob) -> Any:
        blobs.append(blob)
        return ledger.codec.verbatim(blob)

    if entries := ledger.entries():
        with suppress(DamagedError):
            ledger.checkpoint(entries[max(entries)], noted)
    return next((blob for blob in blobs if "+" in blob[0]), None)


def lack_of(history: History) -> str:
    """What an export of the thread cannot hold, in a sentence. Empty if it lacks nothing."""
    keys = history.derived("unresolved", lambda: resolving.unresolved(history))
    if not keys:
        return ""
    return (
        f"The export lacks the exact values of {', '.join(f'`{key}`' for key in keys)}: only the graph can "
        "rebuild a DeltaChannel. A reader without it sees the writes, appended. Export with the graph open."
    )


def check_choice(ledger: Ledger, encrypt: bool | None) -> None:
    if encrypted := encrypted_value(ledger):
        # Raises without the right key, where the export would be empty.
        ledger.codec.verbatim(encrypted)
        if encrypt is None:
            raise ForkpointError(
                "This thread is encrypted. Export it with the same key (--encrypt, or encrypt=True), "
                "or readable by anyone who gets the file (--no-encrypt, or encrypt=False)."
            )
    if encrypt and ledger.codec.cipher is None:
        raise ForkpointError("There is no key to encrypt the export with. Set LANGGRAPH_AES_KEY.")


def write(
    history: History,
    path: Path,
    progress: Progress,
    *,
    settings: dict[str, Any],
    secrets: Sequence[str],
    encrypt: bool | None,
    masks_state: bool = False,
) -> None:
    """With `masks_state`, a known secret is masked also where the state holds it as plain text."""
    ledger = history.ledger
    check_choice(ledger, encrypt)
    content = _Content(history, secrets, masks_state)
    parts = {
        "thread": ledger.thread,
        "settings": settings,
        "rows": [*content.rows(progress)],
        "events": [*content.events(), *content.resolved_values()],
        "notes": {kind: ledger.layers[0].notes(ledger.thread, kind) for kind in NOTES},
        "runs": [*content.runs()],
        "pool": content.pool(),
    }
    data = zlib.compress(fingerprint(parts))
    if encrypt and (cipher := ledger.codec.cipher):
        name, data = cipher.encrypt(data)
        data = ENCRYPTED + f"{name}\n".encode() + data
    write_whole(path, MAGIC + b"%d\n" % FORMAT + data, is_private=True)
