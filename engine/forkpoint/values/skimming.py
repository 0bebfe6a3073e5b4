"""Decodes a run of neighbouring checkpoints without decoding the messages they share again.

Neighbours in a chat hold the same messages as one stretch of identical bytes. That stretch is found by
comparing bytes, cut out before decoding, and put back afterwards as the objects already made from it.
"""

import uuid
from typing import Any

import ormsgpack

from forkpoint.pregel import checkpoints
from forkpoint.sources.rows import Blob, Load
from forkpoint.values.codec import Codec, Packed

_GAP = f"forkpoint gap {uuid.uuid4()}"
_ENCODED_GAP = ormsgpack.packb(_GAP)
_ARRAY_16 = b"\xdc"
"""Begins a msgpack list of 16 to 65,535 items. Two bytes with their number follow."""


def _lists(decoded: Any) -> list[list[Any]]:
    """The state's lists, in a whole checkpoint or in one channel's value."""
    values = decoded.get(checkpoints.VALUES) if type(decoded) is dict else {"": decoded}
    return (
        [value for value in values.values() if type(value) is list and value] if type(values) is dict else []
    )


class Skimmer:
    """A `Load` that gives what `load` gives. Its results share objects, so they must not be changed."""

    def __init__(self, codec: Codec, load: Load) -> None:
        self._codec, self._load = codec, load
        self._items: list[Any] = []
        self._bytes = bytearray()
        self._ends = [0]
        """Where each number of items ends in `_bytes`."""

    def __call__(self, blob: Blob) -> Any:
        count, shortened = self._cut(blob)
        if count:
            decoded = self._load(shortened)
            for position, items in enumerate(_lists(decoded)):
                if type(items[0]) is str and items[0] == _GAP:
                    rest = _lists(self._codec.packed(shortened))[position][1:] if len(items) > 1 else []
                    self._learn(count, rest, items[1:])
                    items[:1] = self._items[:count]
                    return decoded
        decoded = self._load(blob)
        lists = _lists(decoded)
        longest = max(range(len(lists)), key=lambda position: len(lists[position]), default=None)
        if (
            longest is not None
            and len(lists[longest]) >= 16
            and type(lists[longest][0]) not in (dict, list, str, int)
        ):
            packed = _lists(self._codec.packed(blob))
            if blob[0] == "msgpack" and len(packed) == len(lists):
                self._learn(0, packed[longest], lists[longest])
        return decoded

    def _cut(self, blob: Blob) -> tuple[int, Blob]:
        kind, data = blob
        start = data.find(self._bytes[: self._ends[1]]) if self._items and kind == "msgpack" else -1
        if start < 3 or data[start - 3 : start - 2] != _ARRAY_16:
            return 0, blob
        total = int.from_bytes(data[start - 2 : start])
        count = min(total, len(self._items))
        with memoryview(self._bytes)[: self._ends[count]] as known:
            if not count or not data.startswith(known, start):
                return 0, blob
        head = data[: start - 2] + (total - count + 1).to_bytes(2)
        return count, (kind, head + _ENCODED_GAP + data[start + self._ends[count] :])

    def _learn(self, count: int, packed: list[Any], decoded: list[Any]) -> None:
        """Keep the first `count` known items, and add those after them for as long as they are objects."""
        del self._items[count:], self._bytes[self._ends[count] :], self._ends[count + 1 :]
        for encoded, item in zip(packed, decoded, strict=True):
            if type(encoded) is not Packed:
                break
            self._bytes += ormsgpack.packb(ormsgpack.Ext(*encoded))
            self._ends.append(len(self._bytes))
            self._items.append(item)
