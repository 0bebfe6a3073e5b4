"""Which threads mention a text. Asked again, it reads only the threads that have changed since."""

import time
from collections.abc import Collection, Hashable, Iterator
from weakref import WeakKeyDictionary

from forkpoint.history import search
from forkpoint.history.needles import Needle
from forkpoint.opening import listing
from forkpoint.opening.listing import Head
from forkpoint.opening.opened import Opened

_NEWEST = 25
"""So many may be in the middle of a step, which adds text without moving a thread's head."""


class _Search:
    def __init__(self, needle: Needle, generation: object) -> None:
        self.needle, self.generation = needle, generation
        self._verdicts: dict[str, tuple[Hashable, bool]] = {}
        self._likely: Collection[str] | None = None
        self._version: Hashable = None
        self._newest_id, self._scans_again = "", 0.0

    def _scan(self, opened: Opened) -> bool:
        """Has the source rule threads out. Gives whether that holds for the source as it is now."""
        source, now = opened.source, time.monotonic()
        if source is None or len(self.needle.word) < 2:
            return True
        version = source.version()
        if version != self._version and now >= self._scans_again:
            newest_id = next((head for _, head in source.heads()), "")
            self._likely = source.mentions(self.needle.word)
            self._version, self._newest_id = version, newest_id
            # It goes through the whole store, so a large and busy one is not asked at each change.
            took = time.monotonic() - now
            self._scans_again = now + took * 20 if took > 0.1 else 0
        return version == self._version

    def heads(self, opened: Opened) -> Iterator[Head]:
        is_current, ours = self._scan(opened), {*opened.workspace.threads()}
        for place, head in enumerate(listing.heads(opened)):
            thread = head.thread
            has_moved = not is_current and (place < _NEWEST or head.id > self._newest_id)
            is_likely = self._likely is None or thread in self._likely or thread in ours or has_moved
            if self.needle.is_in(thread) or (is_likely and self._is_in(opened, thread)):
                yield head

    def _is_in(self, opened: Opened, thread: str) -> bool:
        stamp = opened.source and opened.source.stamp(thread), opened.workspace.stamp(thread)
        known = self._verdicts.get(thread)
        if known is None or known[0] != stamp:
            is_in = search.mentions(opened.unshared_history(thread), self.needle)
            known = self._verdicts[thread] = stamp, is_in
        return known[1]


_latest: WeakKeyDictionary[Opened, _Search] = WeakKeyDictionary()


def heads(opened: Opened, text: str) -> Iterator[Head]:
    """Those whose id or content has the text, newest first; with no text, all."""
    needle, last = Needle(text), _latest.get(opened)
    if not needle.text:
        return listing.heads(opened)
    if last is None or (last.needle.text, last.generation) != (needle.text, opened.generation):
        last = _latest[opened] = _Search(needle, opened.generation)
    return last.heads(opened)
