"""The part of `Debugger` that finds threads."""

from forkpoint.api.thread import Thread
from forkpoint.errors import ForkpointError
from forkpoint.index import selection
from forkpoint.opening import listing
from forkpoint.opening.opened import Opened
from forkpoint.service.requests.overview import ThreadsOverview
from forkpoint.survey import summing


class Finder:
    _opened: Opened

    def threads(
        self, search: str = "", *, offset: int = 0, limit: int | None = None, others: bool = False
    ) -> list[Thread]:
        """This graph's threads, newest first; with `others`, those of other graphs in the same store.

        `search` takes text, and filters such as `status:failed,paused since:1d user_id:bob`.
        """
        found = selection.find(self._opened, search, offset=offset, limit=limit, others=others)
        return [Thread(self._opened, thread, head) for thread, head in found]

    def overview(self, search: str = "", *, rows: int | None = 8) -> ThreadsOverview:
        """The threads that match `search`, summed up. `rows` is the length of each ranking."""
        return summing.overview(selection.Selection(self._opened, search), search, rows)

    def thread(self, id: object) -> Thread:
        for candidate in dict.fromkeys((str(id), str(id).strip())):
            if self._exists(candidate):
                return Thread(self._opened, candidate)
        meant = str(id).strip().casefold()
        close = [head.thread for head in listing.heads(self._opened) if head.thread.casefold() == meant]
        if len(close) == 1:
            return Thread(self._opened, close[0])
        raise ForkpointError(f"There is no thread `{id}`. List them with `forkpoint threads` or threads().")

    def _exists(self, thread: str) -> bool:
        return bool(self._opened.history(thread, is_urgent=True).ledger.entries())
