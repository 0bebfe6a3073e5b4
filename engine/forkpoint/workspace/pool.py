"""Stores once what a thread's large values have in common: its states, writes and recorded requests.

A value is cut into pieces (`pieces.py`). Those that the thread lacks go into one new row of `packs`, with a
directory of their digests. The value's own cell then holds, as text, the spans of packs that make it up.
A cell that holds a blob is the value itself.

A pack never changes and belongs to one thread, and its id is never used again. Of an encrypted value, the
pack, its directory and the spans are all encrypted, so no digest shows without the key.
"""

import base64
import struct
import zlib
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import ormsgpack

from forkpoint.errors import DamagedError
from forkpoint.sources.rows import Blob
from forkpoint.values.codec import Codec, fingerprint
from forkpoint.workspace.database import Database
from forkpoint.workspace.pieces import DIGEST_BYTES, Cutter

SMALLEST = 8192
"""A value of fewer bytes stays in its row."""
COLUMNS = (("checkpoints", "state"), ("checkpoints", "plan"), ("writes", "value"), ("events", "value"))
"""The cells that may hold spans, each after its table."""

Cell = bytes | str
Span = tuple[int, int, int]
"""A pack's id, and where the bytes start and end in it."""

_ENTRY = struct.Struct(f">{DIGEST_BYTES}sH")
"""A piece in a pack's directory: its digest and its length."""
_CORRUPT = "msgpack", b"\xc1"
_NEW = 0
"""Stands for the id of the pack that is being filled."""
_CACHED_BYTES = 32 * 2**20
_CACHED_THREADS = 16


@dataclass
class _Holdings:
    """The pieces that one thread has, by their digests."""

    era: Hashable = None
    packs: set[int] = field(default_factory=set)
    spans: dict[bytes, Span] = field(default_factory=dict)

    def add(self, pack: int, directory: bytes) -> None:
        start = 0
        for digest, length in _ENTRY.iter_unpack(directory):
            self.spans[digest] = pack, start, start + length
            start += length


class Pool:
    def __init__(self, database: Database, codec: Codec) -> None:
        self._database, self._codec, self._cutter = database, codec, Cutter()
        self._rollbacks = database.rollbacks
        self._holdings: dict[tuple[int, str], _Holdings] = {}
        self._packs: dict[int, memoryview] = {}
        self._cached_bytes = 0

    def cell(self, thread: int, blob: Blob) -> Cell:
        """What to store for the blob. Call within the transaction that stores it."""
        kind, data = blob
        if len(data) < SMALLEST or self._database.folder is None:
            return data
        try:
            plain = self._opened(kind, data)
        except DamagedError:
            return data
        self._forget_rolled_back()
        spans = zlib.compress(ormsgpack.packb(self._store(thread, kind, plain)), 1)
        return base64.b64encode(self._sealed(kind, spans)).decode()

    def can_take(self, blob: Blob) -> bool:
        """Whether a stored value would still be read the same from the pool.

        An app's own cipher may answer a wrong key with noise. It may also have moved on to a newer key,
        which the row's type does not name.
        """
        if not _is_encrypted(blob[0]):
            return True
        try:
            plain = self._codec.decrypted(blob)
            is_todays_key = self._codec.encrypted(plain)[0] == blob[0]
            return is_todays_key and fingerprint(self._codec.verbatim(plain)) == plain[1]
        except DamagedError:
            return False

    def _store(self, thread: int, kind: str, data: bytes) -> list[Span]:
        holdings = self._holdings_of(thread, kind)
        spans: list[Span] = []
        added: dict[bytes, Span] = {}
        content, directory = bytearray(), bytearray()
        for piece, digest in self._cutter.pieces(data):
            span = holdings.spans.get(digest) or added.get(digest)
            if span is None:
                span = added[digest] = _NEW, len(content), len(content) + len(piece)
                content += piece
                directory += _ENTRY.pack(digest, len(piece))
            if spans and (last := spans[-1])[0] == span[0] and last[2] == span[1]:
                spans[-1] = span[0], last[1], span[2]
            else:
                spans.append(span)
        if not added:
            return spans
        sql = "INSERT INTO packs VALUES (NULL, ?, ?, ?, ?) RETURNING id"
        sealed = self._sealed(kind, bytes(directory)), self._sealed(kind, bytes(content))
        ((new,),) = self._database.rows(sql, thread, kind, *sealed)
        holdings.packs.add(new)
        holdings.add(new, bytes(directory))
        return [(new if pack == _NEW else pack, start, end) for pack, start, end in spans]

    def _holdings_of(self, thread: int, kind: str) -> _Holdings:
        """Packs are shared only by values of one type, so an encrypted value never rests on a plain pack."""
        holdings, era = self._holdings.pop((thread, kind), None) or _Holdings(), self._database.era()
        if holdings.era != era:
            sql = "SELECT id FROM packs WHERE thread = ? AND type = ?"
            stored = {pack for (pack,) in self._database.rows(sql, thread, kind)}
            if not holdings.packs <= stored:
                holdings = _Holdings()
            for pack in sorted(stored - holdings.packs):
                ((directory,),) = self._database.rows("SELECT directory FROM packs WHERE id = ?", pack)
                # The pieces of a pack that is damaged, or under another key, are stored again.
                with suppress(DamagedError, struct.error, TypeError):
                    holdings.add(pack, self._opened(kind, directory))
            holdings.era, holdings.packs = era, stored
        self._holdings[thread, kind] = holdings
        if len(self._holdings) > _CACHED_THREADS:
            del self._holdings[next(iter(self._holdings))]
        return holdings

    def blob(self, kind: str, cell: Cell) -> Blob:
        """The value that was stored. One that cannot be read fails when it is decoded, as any other does."""
        if not isinstance(cell, str):
            return kind, cell
        self._forget_rolled_back()
        try:
            spans = self._spans(kind, cell)
            data = b"".join([self._pack(pack)[start:end] for pack, start, end in spans])
        except DamagedError:
            return (kind, cell.encode()) if _is_encrypted(kind) else _CORRUPT
        if len(data) != sum(end - start for _, start, end in spans):
            return _CORRUPT
        return self._codec.encrypted((kind.partition("+")[0], data)) if _is_encrypted(kind) else (kind, data)

    def packs_of(self, cells: Iterable[tuple[str, str]]) -> set[int]:
        """The packs that these cells, each after its type, rest on. Raises `DamagedError` without the key."""
        return {pack for kind, cell in cells for pack, _, _ in self._spans(kind, cell)}

    def _spans(self, kind: str, cell: str) -> list[Span]:
        try:
            spans = ormsgpack.unpackb(zlib.decompress(self._opened(kind, base64.b64decode(cell))))
            return [(int(pack), int(start), int(end)) for pack, start, end in spans]
        except (ValueError, TypeError, zlib.error) as error:
            raise DamagedError("A stored value is corrupt.") from error

    def _pack(self, pack: int) -> memoryview:
        content = self._packs.get(pack)
        if content is None:
            sql = "SELECT type, content FROM packs WHERE id = ? AND typeof(content) = 'blob'"
            if not (rows := self._database.rows(sql, pack)):
                raise DamagedError("A part of a stored value is missing.")
            if self._cached_bytes > _CACHED_BYTES:
                self._packs, self._cached_bytes = {}, 0
            content = self._packs[pack] = memoryview(self._opened(*rows[0]))
            self._cached_bytes += len(content)
        return content

    def _forget_rolled_back(self) -> None:
        """The id of a pack that was never committed is given out again."""
        if self._rollbacks != self._database.rollbacks:
            self._holdings, self._packs, self._cached_bytes = {}, {}, 0
            self._rollbacks = self._database.rollbacks

    def _sealed(self, kind: str, data: bytes) -> bytes:
        return self._codec.encrypted((kind, data))[1] if _is_encrypted(kind) else data

    def _opened(self, kind: str, data: bytes) -> bytes:
        return self._codec.decrypted((kind, data))[1] if _is_encrypted(kind) else data


def _is_encrypted(kind: object) -> bool:
    return isinstance(kind, str) and "+" in kind
