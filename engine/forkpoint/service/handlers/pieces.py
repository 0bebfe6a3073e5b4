"""The chats and states of many snapshots as shared pieces, so that a growing list is described only once."""

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any

from forkpoint.messages import chat
from forkpoint.service.handlers.inspector import chat_entries
from forkpoint.service.handlers.views import Spot, Viewer, is_crowded
from forkpoint.service.records import Folds
from forkpoint.service.requests.offline import NO_LINK, Piece
from forkpoint.service.requests.values import Excerpt, ValueRow, ValueTree
from forkpoint.values import paths, shapes
from forkpoint.values.codec import Packed, fingerprint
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


class Pieces:
    def __init__(self, thaw: Thaw) -> None:
        self._thaw = thaw
        self.pieces: list[Piece] = []
        self.links: dict[tuple[int, int], int] = {}
        self._places: dict[Hashable, int] = {}
        self._is_result: dict[Hashable, bool] = {}

    def _piece(self, key: Hashable, make: Callable[..., Piece], *arguments: Any) -> int:
        if (place := self._places.get(key)) is None:
            self.pieces.append(make(*arguments))
            place = self._places[key] = len(self.pieces) - 1
        return place

    def _sequence(self, pieces: Iterable[int]) -> int:
        link = NO_LINK
        for piece in pieces:
            link = self.links.setdefault((link, piece), len(self.links))
        return link

    def state(self, values: dict[str, Any]) -> int:
        return self._rows(Spot("state", opens=1), values)

    def _rows(self, spot: Spot, value: list[Any] | dict[Any, Any]) -> int:
        crowded = is_crowded(spot, value)

        def leaf(key: Any, item: Any) -> Piece:
            return Piece(row=Viewer(WHOLE, self._thaw).row(spot.inner(key), self._thaw(item), crowded))

        def row(key: Any, item: Any) -> int:
            if type(item) is not Packed and _is_large(inner := spot.inner(key), item):
                inside = self._rows(inner, item)
                return self._piece((inner.at, inside), _holder, inner, item, inside)
            return self._piece((spot.at, key, crowded, _identity(item)), leaf, key, item)

        items = enumerate(value) if isinstance(value, list) else value.items()
        return self._sequence(row(key, item) for key, item in items)

    def chat(self, key: str, stored: list[Any], new: Collection[tuple[Any, ...]], *, ended: bool) -> int:
        """A turn is a message and the tool results after it."""
        identities = [*map(_identity, stored)]
        for identity, item in zip(identities, stored, strict=True):
            if identity not in self._is_result:
                message = chat.read(self._thaw(item))
                self._is_result[identity] = message is not None and message.role == "tool"
        starts = [n for n, identity in enumerate(identities) if not n or not self._is_result[identity]]
        fresh = {place[1] for place in new if place[0] == key and place[1:]}

        def entries(span: range, is_over: bool) -> Piece:
            items = {n: self._thaw(stored[n]) for n in span}
            return Piece(chat_entries(WHOLE, key, items, new, ended=is_over))

        def turn(start: int, end: int) -> int:
            span, is_over = range(start, end), ended or end < len(stored)
            known = key, start, is_over, frozenset(fresh.intersection(span)), *identities[start:end]
            return self._piece(known, entries, span, is_over)

        return self._sequence(map(turn, starts, [*starts[1:], len(stored)]))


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
