"""What changed between two values: by path, with messages matched by id and text word by word."""

import difflib
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from forkpoint.graphs.schema import NOTHING
from forkpoint.values import paths
from forkpoint.values.codec import Codec, Packed, fingerprint
from forkpoint.values.plain import DEEPEST, parts_of, type_label

_LONGEST_MATCHED = 3000
"""Beyond this many differing items or words, matching them up would take too long."""
_LONGEST_MATCHED_LINES = 20_000

Enclosing = tuple[tuple[Any, Any], ...]


@dataclass(frozen=True)
class Change:
    kind: str
    """`added`, `removed`, `changed`, or `moved`, for which `before` and `after` are positions."""
    segments: tuple[Any, ...]
    old: Any = field(repr=False)
    new: Any = field(repr=False)
    codec: Codec = field(repr=False, compare=False)
    enclosing: Enclosing = field(default=(), repr=False, compare=False)
    """The old and the new value of all that holds it, from the state inwards. They are shared."""

    @property
    def path(self) -> str:
        return paths.write(self.segments)

    @cached_property
    def before(self) -> Any:
        """The caller's own copy; None for something added."""
        return None if self.old is NOTHING else self.codec.copy(self.old)

    @cached_property
    def after(self) -> Any:
        return None if self.new is NOTHING else self.codec.copy(self.new)

    def __repr__(self) -> str:
        return f"Change({self.kind} {self.path})"


def same(first: Any, second: Any) -> bool:
    """Equal in content and in type, so that 1 is not True and NaN is itself."""
    if first is NOTHING or second is NOTHING:
        return first is second
    if type(first) is type(second) is list and {*map(type, first), *map(type, second)} == {Packed}:
        return bool(first == second)
    return first is second or fingerprint(first) == fingerprint(second)


def changes(
    before: Any, after: Any, codec: Codec, at: tuple[Any, ...] = (), outer: Enclosing = ()
) -> Iterator[Change]:
    if before is NOTHING or after is NOTHING:
        present = before if after is NOTHING else after
        if len(at) == 1 and type(present) is list and present:
            # A list's first items are as much an addition as its later ones.
            old, new = before or [], after or []
            yield from _in_list(old, new, codec, at, (*outer, (old, new)))
        elif present is not NOTHING:
            yield Change("added" if before is NOTHING else "removed", at, before, after, codec, outer)
        return
    if at and type(before) is not list and same(before, after):
        return
    old, new = codec.thaw(before), codec.thaw(after)
    old_parts, new_parts = parts_of(old), parts_of(new)
    alike = type_label(old) == type_label(new) and len(at) < DEEPEST and not hasattr(old, "dtype")
    inner = (*outer, (old, new))
    if alike and isinstance(old_parts, list) and isinstance(new_parts, list):
        yield from _in_list(old_parts, new_parts, codec, at, inner)
    elif alike and isinstance(old_parts, dict) and isinstance(new_parts, dict):
        for key in new_parts | old_parts:
            yield from changes(
                old_parts.get(key, NOTHING), new_parts.get(key, NOTHING), codec, (*at, key), inner
            )
    elif not same(old, new):
        yield Change("changed", at, before, after, codec, outer)


def differ(before: Any, after: Any, codec: Codec) -> bool:
    """Unlike `same`, this sees through another encoding of equal objects, as when a class gains a field."""
    if type(before) is list and type(after) is list and len(before) != len(after):
        return True
    return any(changes(before, after, codec, ("", "")))


def common_start(first: Sequence[Any], second: Sequence[Any]) -> int:
    """How many leading items are the same. Compares runs of them, so long lists cost few calls."""
    count, end, size = 0, min(len(first), len(second)), 256
    while count < end and size:
        stop = min(count + size, end)
        if same(first[count:stop], second[count:stop]):
            count = stop
        else:
            size //= 4
    return count


def common_ends(first: Sequence[Any], second: Sequence[Any]) -> tuple[int, int]:
    """How many leading items are the same, and how many trailing ones among the rest."""
    start = common_start(first, second)
    return start, common_start(first[start:][::-1], second[start:][::-1])


def _in_list(
    old: list[Any], new: list[Any], codec: Codec, at: tuple[Any, ...], outer: Enclosing
) -> Iterator[Change]:
    start, end = common_ends(old, new)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    old_keys: list[Any] = []
    new_keys: list[Any] = []
    by_id = False
    if old and new:
        old_keys, new_keys = ([paths.id_of(codec.thaw(item)) for item in items] for items in (old, new))
        by_id = all(None not in keys and len({*keys}) == len(keys) for keys in (old_keys, new_keys))
        if not by_id:
            old_keys, new_keys = [*map(fingerprint, old)], [*map(fingerprint, new)]
    blocks: list[Any] = [("replace", 0, len(old), 0, len(new))]
    if old and new and (by_id or len(old) + len(new) <= _LONGEST_MATCHED):
        blocks = difflib.SequenceMatcher(None, old_keys, new_keys, autojunk=not by_id).get_opcodes()
    was_at = {key: position for position, key in enumerate(old_keys)} if by_id else {}
    kept = {*new_keys} if by_id else set()
    for tag, old_from, old_to, new_from, new_to in blocks:
        paired = 0 if by_id and tag != "equal" else min(old_to - old_from, new_to - new_from)
        for offset in range(paired):
            place = (*at, start + new_from + offset)
            yield from changes(old[old_from + offset], new[new_from + offset], codec, place, outer)
        for position in range(old_from + paired, old_to):
            if not by_id or old_keys[position] not in kept:
                yield Change("removed", (*at, start + position), old[position], NOTHING, codec, outer)
        for position in range(new_from + paired, new_to):
            place = (*at, start + position)
            if by_id and (origin := was_at.get(new_keys[position])) is not None:
                yield Change("moved", place, start + origin, start + position, codec, outer)
                yield from changes(old[origin], new[position], codec, place, outer)
            else:
                yield Change("added", place, NOTHING, new[position], codec, outer)


def word_changes(before: str, after: str) -> list[tuple[str, str]]:
    """Both texts as one run of `same`, `removed` and `added` pieces."""
    old, new = (re.findall(r"\w+|\s+|.", text, re.DOTALL) for text in (before, after))
    start, end = common_ends(old, new)
    pieces = [("same", "".join(old[:start]))]
    tail = "".join(old[len(old) - end :])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    blocks: list[Any] = [("replace", 0, len(old), 0, len(new))]
    if len(old) + len(new) <= _LONGEST_MATCHED:
        blocks = difflib.SequenceMatcher(str.isspace, old, new).get_opcodes()
    for tag, old_from, old_to, new_from, new_to in blocks:
        gone, come = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        pieces += [("same", gone)] if tag == "equal" else [("removed", gone), ("added", come)]
    return [piece for piece in (*pieces, ("same", tail)) if piece[1]]


class Matched(NamedTuple):
    """One item of two lists that were laid side by side."""

    old: int | None
    """Its position in the old list. None if it was added."""
    new: int | None


def matched(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Matched]:
    """The items of both lists in one order, as in a diff of lines."""
    start, end = common_ends(old, new)
    gone, come = old[start : len(old) - end], new[start : len(new) - end]
    blocks: list[Any] = [("replace", 0, len(gone), 0, len(come))]
    if len(gone) + len(come) <= _LONGEST_MATCHED_LINES:
        blocks = difflib.SequenceMatcher(None, gone, come).get_opcodes()
    found = [Matched(n, n) for n in range(start)]
    for tag, old_from, old_to, new_from, new_to in blocks:
        olds, news = range(start + old_from, start + old_to), range(start + new_from, start + new_to)
        if tag == "equal":
            found += map(Matched, olds, news)
        else:
            found += [*(Matched(n, None) for n in olds), *(Matched(None, n) for n in news)]
    return found + [Matched(len(old) - n, len(new) - n) for n in range(end, 0, -1)]
