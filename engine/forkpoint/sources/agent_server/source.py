"""Reads a LangGraph Agent Server through `langgraph-sdk`, and never asks it to change anything."""

import itertools
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from datetime import datetime
from typing import Any

from forkpoint.pregel import layout
from forkpoint.sources.agent_server import runs
from forkpoint.sources.agent_server.client import Client
from forkpoint.sources.agent_server.history import History
from forkpoint.sources.agent_server.json_values import revived
from forkpoint.sources.recent import Recent
from forkpoint.sources.rows import Stored
from forkpoint.sources.source import RunSettings
from forkpoint.sources.whole_threads import THREADS_IN_MEMORY, WholeThreadSource

Restore = Callable[[History], list[Stored]]
"""Rebuilds a thread's checkpoints, since a server gives out only snapshots as JSON."""

_PAGE = 50
_STATUSES = {"idle": "done", "interrupted": "paused", "error": "failed", "busy": "unfinished"}
_SEEN_LATELY = 1000
_FRESH_SECONDS = 0.4


class ServerSource(WholeThreadSource):
    def __init__(self, client: Client, restore: Restore) -> None:
        super().__init__()
        self._client, self._restore = client, restore
        self.identity, self.former_identities = client.identity, client.former_identities
        self.label = client.label
        self._listed: Recent[str, Any] = Recent(_SEEN_LATELY)
        self._histories: Recent[str, History] = Recent(THREADS_IN_MEMORY)
        next(self.heads(), None)

    def heads(self) -> Iterator[tuple[str, str]]:
        for offset in itertools.count(0, _PAGE):
            with self._client.explained():
                page = self._client.sdk.threads.search(
                    limit=_PAGE, offset=offset, sort_by="updated_at", sort_order="desc"
                )
                for thread in page:
                    self._listed.keep(thread["thread_id"], thread)
                # An entrypoint has no values until it has returned, and a copied thread lacks the key.
                heads = [
                    (t["thread_id"], layout.id_at(datetime.fromisoformat(str(t["updated_at"]))))
                    for t in page
                    if t.get("values", True) or t["status"] in ("interrupted", "error")
                ]
            yield from heads
            if len(page) < _PAGE:
                return

    def pulse(self, newest: int) -> object:
        fields = ["thread_id", "updated_at", "status"]
        # Without `select`, each thread comes with its whole state. Older SDKs lack that argument.
        asked = {"limit": newest, "sort_by": "updated_at", "sort_order": "desc", "select": fields}
        with self._client.explained():
            page = self._client.sdk.http.post("/threads/search", json=asked)
            return [[thread.get(field) for field in fields] for thread in page]

    def version(self) -> Hashable:
        # Each look at a thread costs a request, so a page must not make one for every value it shows.
        return time.monotonic() // _FRESH_SECONDS

    def glance(self, thread: str) -> tuple[str, Any] | None:
        listed = self._listed.get(thread)
        if listed is None or "values" not in listed:
            return None
        return _STATUSES.get(listed["status"], "unfinished"), revived(listed["values"])

    def _history(self, thread: str, *, anew: bool = False) -> History:
        known = self._histories.get(thread)
        if known and not anew:
            return known
        return self._histories.keep(thread, History(self._client, thread, known.empty if known else set()))

    def graph_id(self, thread: str) -> str | None:
        details = self._listed.get(thread) or self._history(thread).details
        found: str | None = (details.get("metadata") or {}).get("graph_id")
        return found

    def run_settings(self, thread: str, metadata: Mapping[str, Any]) -> RunSettings | None:
        history = self._history(thread)
        run = history.run(metadata.get("run_id")) or next(reversed(history.runs), None)
        return runs.settings_of(run) if run else None

    def look(self, thread: str) -> Hashable:
        return repr([(each["checkpoint"], each["tasks"]) for each in self._history(thread).page("", 1)])

    def fetch(self, thread: str) -> list[Stored]:
        return self._restore(self._history(thread, anew=True))

    def close(self) -> None:
        self._client.close()
