"""Tells which items of an edited list are which of the old ones, so that each keeps its own types.

A form shows a set as a list and a date as text, and the user may have moved or deleted items.
"""

from collections.abc import Sequence
from typing import Any

from forkpoint.graphs.schema import NOTHING
from forkpoint.values.diff import common_ends
from forkpoint.values.encoding import Packed, fingerprint
from forkpoint.values.paths import id_of
from forkpoint.values.plain import Thaw, plain
from forkpoint.values.secrets import MASK

_MOST_COMPARED = 2500
"""Pairs of changed items. Beyond this, only their places count."""


def shows_a_mask(value: Any) -> bool:
    return MASK.encode() in fingerprint(value)


def counterparts(new: Sequence[Any], old: Sequence[Any], thaw: Thaw) -> list[Any]:
    """For each new item, the old one that it is or is a changed form of, or else `NOTHING`."""
    start, end = common_ends(old, new)
    new_part, old_part = new[start : len(new) - end], old[start : len(old) - end]
    found = _Matching(new_part, old_part, thaw).found
    between = [old_part[found[n]] if n in found else NOTHING for n in range(len(new_part))]
    return [*old[:start], *between, *old[len(old) - end :]]


def _grouped(keys: dict[int, Any]) -> dict[Any, list[int]]:
    groups: dict[Any, list[int]] = {}
    for position, key in keys.items():
        groups.setdefault(key, []).append(position)
    return groups


def _parts(shown: Any) -> set[bytes]:
    items = shown.items() if type(shown) is dict else shown if type(shown) is list else ()
    return {fingerprint(item) for item in items if not shows_a_mask(item)}


class _Matching:
    def __init__(self, new: Sequence[Any], old: Sequence[Any], thaw: Thaw) -> None:
        self.found: dict[int, int] = {}
        self._new, self._old = dict(enumerate(new)), dict(enumerate(old))
        """Those that have no partner yet."""
        self._pair_equal(*({n: v for n, v in side.items() if type(v) is Packed} for side in self._sides))
        self._shown_new, self._shown_old = (
            {n: plain(v, thaw) for n, v in side.items()} for side in self._sides
        )
        self._by_look()
        ids = ({n: key for n, v in side.items() if (key := id_of(thaw(v)))} for side in self._sides)
        self._pair_equal(*ids, if_as_many=True)
        if len(self._new) * len(self._old) <= _MOST_COMPARED:
            self._by_likeness()
        self._by_place(len(new), len(old))

    @property
    def _sides(self) -> tuple[dict[int, Any], dict[int, Any]]:
        return self._new, self._old

    def _pair(self, new: int, old: int) -> None:
        self.found[new] = old
        del self._new[new], self._old[old]

    def _pair_equal(self, new: dict[int, Any], old: dict[int, Any], *, if_as_many: bool = False) -> None:
        known = _grouped(old)
        for key, positions in _grouped(new).items():
            if not if_as_many or len(positions) == len(known.get(key, ())):
                for pair in zip(positions, known.get(key, ()), strict=False):
                    self._pair(*pair)

    def _by_look(self) -> None:
        def looks() -> list[dict[int, Any]]:
            sides = zip((self._shown_new, self._shown_old), self._sides, strict=True)
            return [{n: fingerprint(shown[n]) for n in side} for shown, side in sides]

        self._pair_equal(*looks(), if_as_many=True)
        self._pair_equal(*({n: fingerprint(v) for n, v in side.items()} for side in self._sides))
        new, old = looks()
        # Of two masked items that look alike, nothing tells which one was deleted.
        for positions in _grouped(old).values():
            if (
                shows_a_mask(self._shown_old[positions[0]])
                and len({fingerprint(self._old[n]) for n in positions}) > 1
            ):
                for position in positions:
                    del old[position], self._old[position]
        self._pair_equal(new, old)

    def _by_likeness(self) -> None:
        """Pairs two items that share more parts with each other than either does with any third."""
        old_parts = {n: _parts(self._shown_old[n]) for n in self._old}
        shared = {
            (n, o): len(parts & old_parts[o])
            for n in self._new
            for parts in [_parts(self._shown_new[n])]
            for o in old_parts
        }
        news, olds = [*self._new], [*self._old]
        for (n, o), count in shared.items():
            rivals = [shared[n, other] for other in olds if other != o]
            rivals += [shared[other, o] for other in news if other != n]
            if count > max(rivals, default=0):
                self._pair(n, o)

    def _by_place(self, new_count: int, old_count: int) -> None:
        """Pairs what lies after the same neighbour on both sides."""

        def gaps(count: int, lone: dict[int, Any], anchors: dict[int, int]) -> dict[int, Any]:
            after, found = -1, {}
            for position in range(count):
                after = anchors.get(position, after)
                if position in lone:
                    found[position] = after
            return found

        taken = {old: old for old in self.found.values()}
        self._pair_equal(
            gaps(new_count, self._new, self.found), gaps(old_count, self._old, taken), if_as_many=True
        )
