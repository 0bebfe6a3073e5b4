"""Values that change when what a front shows does. They are cheap enough to poll."""

from forkpoint.opening.opened import Opened
from forkpoint.sources.pace import Pace


class Poll:
    def __init__(self, opened: Opened) -> None:
        self._opened = opened
        self._version: object = None
        self._heads: object = None
        self._pace = Pace(rests=10)

    def listing(self, newest: int) -> object:
        """Changes when the graph, one of the newest threads or the index does."""
        opened = self._opened
        source = opened.source
        version = source and (source.version(), newest)
        if source and version != self._version and self._pace.is_due:
            with self._pace:
                self._version, self._heads = version, source.pulse(newest)
        sign = opened.generation, opened.workspace.version(), self._heads
        if index := opened.index:
            index.keep_up(sign)
        return sign, index and index.turns

    def thread(self, thread: str) -> object:
        """Changes when the graph or that thread does."""
        ledger = self._opened.history(thread, is_urgent=True).ledger
        return ledger.stamps, self._opened.generation, [run.status for run in ledger.runs()[-8:]]
