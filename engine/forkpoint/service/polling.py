"""Values that change when what a front shows does. They are cheap enough to poll."""

import itertools
import time

from forkpoint.opening.opened import Opened


class Poll:
    def __init__(self, opened: Opened) -> None:
        self._opened = opened
        self._version: object = None
        self._heads: object = None
        self._looks_again = 0.0

    def listing(self, newest: int) -> object:
        """Changes when the graph or one of the newest threads does."""
        opened = self._opened
        source, now = opened.source, time.monotonic()
        version = source and (source.version(), newest)
        if source and version != self._version and now >= self._looks_again:
            heads = [*itertools.islice(source.heads(), newest)]
            # A task can fail or ask without adding a checkpoint, which only a thread's stamp shows.
            self._version, self._heads = version, (heads, [source.stamp(thread) for thread, _ in heads[:3]])
            # Polling a large, busy store takes at most a fifth of one connection's time.
            took = time.monotonic() - now
            self._looks_again = now + took * 5 if took > 0.1 else 0
        return opened.generation, opened.workspace.version(), self._heads

    def thread(self, thread: str) -> object:
        """Changes when the graph or that thread does."""
        ledger = self._opened.history(thread, is_urgent=True).ledger
        return ledger.stamps, self._opened.generation, [run.status for run in ledger.runs()[-8:]]
