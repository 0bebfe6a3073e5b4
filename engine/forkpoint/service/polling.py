"""Values that change when what a front shows does. They are cheap enough to poll."""

from forkpoint.opening.opened import Opened
from forkpoint.sources.pace import Pace

_INDEX_SECONDS = 2


class Poll:
    def __init__(self, opened: Opened) -> None:
        self._opened = opened
        self._version: object = None
        self._heads: object = None
        self._pace = Pace(rests=10)
        self._turns, self._index_pace = 0, Pace(least_seconds=_INDEX_SECONDS)

    def listing(self, newest: int) -> object:
        """Changes when the graph or one of the newest threads does."""
        opened = self._opened
        source = opened.source
        version = source and (source.version(), newest)
        if source and version != self._version and self._pace.is_due:
            with self._pace:
                self._version, self._heads = version, source.pulse(newest)
        sign = opened.generation, opened.workspace.version(), self._heads
        if index := opened.index:
            index.keep_up(sign)
        return sign

    def index(self) -> object:
        """Changes when the index does, but seldom enough that redrawing leaves it time to fill."""
        index = self._opened.index
        if index and index.turns != self._turns and self._index_pace.is_due:
            with self._index_pace:
                self._turns = index.turns
        return self._turns

    def thread(self, thread: str) -> object:
        """Changes when the graph or that thread does."""
        ledger = self._opened.history(thread, is_urgent=True).ledger
        return ledger.stamps, self._opened.generation, [run.status for run in ledger.runs()[-8:]]
