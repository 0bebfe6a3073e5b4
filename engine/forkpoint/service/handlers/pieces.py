"""The chats and states of many snapshots as shared pieces, so that a growing list is described only once."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from typing import Any

from forkpoint.messages import chat
from forkpoint.service.handlers.inspector import chat_entries
from forkpoint.service.handlers.views import Spot, Viewer, is_crowded
from forkpoint.service.records import Folds
from forkpoint.service.requests.offline import NO_LINK, Piece
from forkpoint.service.requests.values import Excerpt, ValueRow, ValueTree
from forkpoint.values import paths, shapes
from forkpoint.values.codec import Packed, fingerprint
from forkpoint.values.diff import common_start
from forkpoint.values.plain import DEEPEST, Thaw, text_of

WHOLE = Folds(is_whole=True)
_LARGE = 4000
"""A list or dict of more bytes is cut into pieces, and so is not shown as a table or checklist."""


def _identity(value: Any) -> Hashable:
    return value if type(value) is Packed else fingerprint(value)


def _is_large(spot: Spot, value: Any) -> bool:
    if type(value) not in (list, dict) or not value or len(spot.at) >= DEEPEST or shapes.file(value, spot.at):
        return False
    return (type(value) is list and type(value[0]) is Packed) or len(fingerprint(value)) > _LARGE


class _Chain:
    """One list as it was last seen, so that only what follows its unchanged start is looked at again."""

    def __init__(self, links: dict[tuple[int, int], int]) -> None:
        self._links = links
        self._items: list[Any] = []
        self._parts = [(0, NO_LINK)]
        """Where each piece ends in the list, and its link."""

    def restart(self, items: list[Any], most: int) -> int:
        """Keeps the pieces that end within the first `most` unchanged items. Gives where the next begins."""
        kept = min(common_start(self._items, items), most)
        # A turn depends on what follows it.
        while self._parts[1:] and self._parts[-1][0] >= kept:
            self._parts.pop()
        self._items = items
        return self._parts[-1][0]

    def add(self, end: int, piece: int) -> None:
        self._parts.append((end, self._links.setdefault((self.last, piece), len(self._links))))

    @property
    def last(self) -> int:
        return self._parts[-1][1]


class Pieces:
    def __init__(self, thaw: Thaw) -> None:
        self._thaw = thaw
        self.pieces: list[Piece] = []
        self.links: dict[tuple[int, int], int] = {}
        self._places: dict[Hashable, int] = {}
        self._chains: dict[Hashable, _Chain] = defaultdict(lambda: _Chain(self.links))
        self._first_new: dict[str, int] = {}
        """By chat, as it was last seen."""

    def _piece(self, key: Hashable, make: Callable[..., Piece], *arguments: Any) -> int:
        if key not in self._places:
            self.pieces.append(make(*arguments))
            self._places[key] = len(self.pieces) - 1
        return self._places[key]

    def state(self, values: dict[str, Any]) -> int:
        return self._rows(Spot("state", opens=1), values)

    def _rows(self, spot: Spot, value: list[Any] | dict[Any, Any]) -> int:
        crowded, items = is_crowded(spot, value), value if isinstance(value, list) else []
        chain = self._chains[spot.at, crowded]
        start = chain.restart(items, len(items))
        rest = enumerate(value[start:], start) if isinstance(value, list) else value.items()
        for end, (key, item) in enumerate(rest, start + 1):
            inner = spot.inner(key)
            if _is_large(inner, item):
                inside = self._rows(inner, item)
                chain.add(end, self._piece((inner.at, inside), _holder, inner, item, inside))
            else:
                chain.add(
                    end, self._piece((inner.at, crowded, _identity(item)), self._leaf, inner, item, crowded)
                )
        return chain.last

    def _leaf(self, spot: Spot, item: Any, crowded: bool) -> Piece:
        return Piece(row=Viewer(WHOLE, self._thaw).row(spot, self._thaw(item), crowded))

    def chat(self, key: str, stored: list[Any], new: Collection[tuple[Any, ...]], *, ended: bool) -> int:
        """A turn is a message and the tool results after it."""

        def entries(span: range, is_over: bool) -> Piece:
            items = {n: self._thaw(stored[n]) for n in span}
            return Piece(chat_entries(WHOLE, key, items, new, ended=is_over))

        fresh = {place[1] for place in new if place[0] == key and place[1:] and type(place[1]) is int}
        chain, first_new = self._chains[key], min(fresh, default=len(stored))
        first = chain.restart(stored, min(first_new, self._first_new.get(key, 0)))
        self._first_new[key] = first_new
        starts = [n for n in range(first, len(stored)) if n == first or not self._is_result(stored[n])]
        for start, end in itertools.pairwise([*starts, len(stored)]):
            span, is_over = range(start, end), ended or end < len(stored)
            known = (
                key,
                start,
                is_over,
                frozenset(fresh.intersection(span)),
                *map(_identity, stored[start:end]),
            )
            chain.add(end, self._piece(known, entries, span, is_over))
        return chain.last

    def _is_result(self, item: Any) -> bool:
        message = chat.read(self._thaw(item))
        return message is not None and message.role == "tool"


def _holder(spot: Spot, value: Collection[Any], inside: int) -> Piece:
    row = ValueRow(
        text_of(spot.at[-1]),
        spot.part,
        paths.write(spot.at),
        Excerpt(""),
        f"{type(value).__name__} of {len(value):,}",
        inside=ValueTree(spot.part, ()),
        is_shut=spot.opens < 0,
    )
    return Piece(row=row, inside=inside)
