"""All that an Agent Server tells of one thread, as JSON: its snapshots, its subgraphs' and its runs."""

import functools
import itertools
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import httpx

from forkpoint.errors import DamagedError
from forkpoint.pregel import layout
from forkpoint.sources.agent_server.client import Client, status_of
from forkpoint.values.secrets import scrub

PAGE = 100
_AT_ONCE = 8
_ABSENT = (400, 404, 422)
"""How a server answers for a thread that only the workspace has, or a subgraph that it cannot find."""

Json = dict[str, Any]


class Caller(NamedTuple):
    """A task that may have run subgraphs."""

    ns: str
    kind: Hashable
    """Equal for tasks that do the same kind of work: one node, calling the same tools."""
    is_likely: bool
    is_finished: bool


class History:
    def __init__(self, client: Client, thread: str, empty: set[str]) -> None:
        """`empty` has the namespaces that are known to stay empty, and gains more."""
        self._client, self.thread, self.empty = client, thread, empty

    def page(self, ns: str, limit: int, before: str | None = None) -> list[Any]:
        place: Any = {"checkpoint_ns": ns} if ns else None
        earlier: Any = before and {"configurable": {"checkpoint_id": before}}
        with self._client.explained():
            try:
                threads = self._client.sdk.threads
                return threads.get_history(self.thread, limit=limit, before=earlier, checkpoint=place)
            except httpx.HTTPStatusError as error:
                if status_of(error) not in _ABSENT:
                    raise
                if ns or status_of(error) == 404 or not self.details:
                    return []
                raise DamagedError(
                    f"{self._client.label} fails to read this thread's history with its own graph: "
                    f"{scrub(' '.join(str(error).split()))[:300]}"
                ) from None

    def snapshots(self, ns: str) -> list[Json]:
        """Oldest first."""
        found = page = self.page(ns, PAGE)
        while len(page) == PAGE:
            page = self.page(ns, PAGE, page[-1]["checkpoint"]["checkpoint_id"])
            found = found + page
        return found[::-1]

    @functools.cached_property
    def details(self) -> Json:
        """The thread's own record, with its metadata and the questions that wait."""
        with self._client.explained():
            try:
                return dict(self._client.sdk.threads.get(self.thread))
            except httpx.HTTPStatusError as error:
                if status_of(error) in _ABSENT:
                    return {}
                raise

    @functools.cached_property
    def runs(self) -> list[Any]:
        """Oldest first. A copied thread has none, and a key may be barred from them."""
        found: list[Any] = []
        with self._client.explained():
            try:
                for offset in itertools.count(0, PAGE):
                    found += (page := self._client.sdk.runs.list(self.thread, limit=PAGE, offset=offset))
                    if len(page) < PAGE:
                        break
            except httpx.HTTPStatusError as error:
                if status_of(error) not in (*_ABSENT, 403):
                    raise
        return sorted(found, key=lambda run: run["created_at"])

    def run(self, run_id: object) -> Json | None:
        return next((run for run in self.runs if run["run_id"] == run_id), None)

    def subgraphs(self, callers: Sequence[Caller]) -> Iterator[tuple[Caller, list[Json]]]:
        """The snapshots of each subgraph that these tasks ran.

        A server lists no namespaces, so each costs a request. Once a few tasks of one kind have run no
        subgraph, the others are not asked about.
        """
        kinds: dict[Hashable, list[Caller]] = {}
        for caller in callers:
            kinds.setdefault(caller.kind, []).append(caller)
        seen: set[str] = set()
        with ThreadPoolExecutor(_AT_ONCE, "forkpoint-read") as pool:
            for first, *others in kinds.values():
                found = [(first, self._calls(first))]
                if not found[0][1]:
                    memory = first._replace(ns=layout.without_task_ids(first.ns), is_finished=False)
                    found = [(first, self._calls(memory))]
                # A `checkpointer=True` subgraph has one history for all its tasks.
                if not any(layout.is_memory(ns_of(call)) for call in found[0][1]):
                    sample = [each for n, each in enumerate(others) if n < _AT_ONCE or each.is_likely]
                    found += zip(sample, pool.map(self._calls, sample), strict=True)
                    rest = [each for each in others[_AT_ONCE:] if not each.is_likely]
                    if any(calls for _, calls in found):
                        found += zip(rest, pool.map(self._calls, rest), strict=True)
                for caller, calls in found:
                    yield from ((caller, call) for call in calls if ns_of(call) not in seen)
                    seen.update(map(ns_of, calls))

    def _calls(self, caller: Caller) -> list[list[Json]]:
        """A task's second call of a subgraph has the namespace `...|1`, and so on."""
        found: list[list[Json]] = []
        ns = caller.ns
        while ns not in self.empty and (snapshots := self.snapshots(ns)):
            if any(ns_of(snapshots) == ns_of(earlier) for earlier in found):
                break
            found.append(snapshots)
            ns = f"{caller.ns}|{len(found)}"
        if caller.is_finished:
            self.empty.add(ns)
        return found


def ns_of(snapshots: Sequence[Json]) -> str:
    return str(snapshots[0]["checkpoint"].get("checkpoint_ns") or "")
