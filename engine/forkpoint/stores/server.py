"""Reads a LangGraph Agent Server through `langgraph-sdk`, and never asks it to change anything.

The server gives out snapshots as JSON rather than checkpoints, so checkpoints are rebuilt from them.
"""

import contextlib
import itertools
import time
from collections.abc import Hashable, Iterator, Mapping
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import httpx
from langchain_core.messages import messages_from_dict
from langgraph.types import Interrupt, Send
from langgraph_sdk import get_sync_client

from forkpoint.errors import ForkpointError
from forkpoint.stores import layout
from forkpoint.stores.codec import Codec
from forkpoint.stores.records import Restore, Stored, Write
from forkpoint.stores.secrets import scrub
from forkpoint.stores.whole_threads import WholeThreadSource

PAGE = 100
_STATUSES = {"idle": "done", "interrupted": "paused", "error": "failed", "busy": "unfinished"}
_SEEN_LATELY = 1000
_FRESH_SECONDS = 0.4


def _revived(value: Any) -> Any:
    if isinstance(value, list):
        return [_revived(item) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("type"), str) and {"content", "additional_kwargs"} <= value.keys():
        with contextlib.suppress(ValueError, KeyError, TypeError):
            return messages_from_dict([{"type": value["type"], "data": value}])[0]
    return {key: _revived(item) for key, item in value.items()}


def _by_channel(values: Any) -> dict[str, Any]:
    return (
        _revived(values)
        if isinstance(values, dict)
        else {}
        if values is None
        else {layout.ROOT: _revived(values)}
    )


class ServerSource(WholeThreadSource):
    def __init__(self, url: str, codec: Codec, restore: Restore) -> None:
        super().__init__()
        parts = urlsplit(url)
        self.identity = self.label = (
            f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        )
        self._codec, self._restore = codec, restore
        self._glances: dict[str, tuple[str, Any]] = {}
        with self._explained():
            self._client = get_sync_client(url=url, timeout=(5, 30, 30, 5))
        next(self.heads(), None)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError) as error:
            raise ForkpointError(
                f"{self.label} did not answer as an Agent Server: "
                f"{scrub(' '.join(str(error).split()))[:200]}. "
                "Check the address, and LANGGRAPH_API_KEY if it needs a key."
            ) from None

    def heads(self) -> Iterator[tuple[str, str]]:
        for offset in itertools.count(0, PAGE // 2):
            with self._explained():
                page = self._client.threads.search(
                    limit=PAGE // 2, offset=offset, sort_by="updated_at", sort_order="desc"
                )
                if len(self._glances) > _SEEN_LATELY:
                    self._glances.clear()
                self._glances |= {
                    t["thread_id"]: (_STATUSES[t["status"]], _revived(t["values"])) for t in page
                }
                heads = [
                    (t["thread_id"], layout.id_at(datetime.fromisoformat(str(t["updated_at"]))))
                    for t in page
                    if t["values"]
                ]
            yield from heads
            if len(page) < PAGE // 2:
                return

    def version(self) -> Hashable:
        # Each look at a thread costs a request, so a page must not make one for every value it shows.
        return time.monotonic() // _FRESH_SECONDS

    def glance(self, thread: str) -> tuple[str, Any] | None:
        return self._glances.get(thread)

    def _history(self, thread: str, ns: str, limit: int, before: str | None = None) -> list[Any]:
        place: Any = {"checkpoint_ns": ns} if ns else None
        earlier: Any = before and {"configurable": {"checkpoint_id": before}}
        with self._explained():
            try:
                return self._client.threads.get_history(thread, limit=limit, before=earlier, checkpoint=place)
            except httpx.HTTPStatusError as error:
                # A thread that only the workspace has, or a subgraph that the server cannot find.
                if error.response.status_code in (400, 404, 422):
                    return []
                raise

    def stamp(self, thread: str) -> Hashable:
        return repr([(each["checkpoint"], each["tasks"]) for each in self._history(thread, "", 1)])

    def fetch(self, thread: str) -> list[Stored]:
        with self._explained():
            return self._namespace(thread, "")

    def _namespace(self, thread: str, ns: str) -> list[Stored]:
        snapshots: list[Any] = []
        while page := self._history(
            thread, ns, PAGE, snapshots[-1]["checkpoint"]["checkpoint_id"] if snapshots else None
        ):
            snapshots += page
            if len(page) < PAGE:
                break
        rows: list[Stored] = []
        made: dict[str | None, tuple[dict[str, Any], list[str]]] = {}
        for snapshot in reversed(snapshots):
            key, parent = (
                snapshot["checkpoint"]["checkpoint_id"],
                (snapshot["parent_checkpoint"] or {}).get("checkpoint_id"),
            )
            before, ran = made.get(parent, (None, []))
            is_step = snapshot["metadata"].get("source") == "loop"
            values = self._restore(ns, self._channels(snapshot), ran if is_step else [], before)
            versions = dict.fromkeys(values, f"{1:032}.")
            checkpoint = {"v": 4, "id": key, "ts": snapshot["created_at"], "channel_values": values}
            checkpoint |= {"channel_versions": versions, "versions_seen": {}, "updated_channels": None}
            unlisted = self._behind_joins(
                thread, checkpoint, ns, snapshot, is_newest=snapshot is snapshots[0]
            )
            made[key] = values, [task["name"] for task in (*snapshot["tasks"], *unlisted)]
            metadata = snapshot["metadata"] | ({"writes": dict.fromkeys(ran)} if is_step else {})
            writes = tuple(self._writes(key, [*snapshot["tasks"], *unlisted]))
            rows.append(
                Stored(ns, key, parent, metadata, self._codec.dump(checkpoint, tuples=True), writes=writes)
            )
            for task in snapshot["tasks"]:
                rows += (
                    self._namespace(thread, task["checkpoint"]["checkpoint_ns"])
                    if task.get("checkpoint")
                    else []
                )
        return rows

    def _behind_joins(
        self, thread: str, checkpoint: dict[str, Any], ns: str, snapshot: Any, *, is_newest: bool
    ) -> list[Any]:
        """The history can leave out a task that a join made pending. The thread still has its question."""
        triggers, listed = layout.known_triggers(checkpoint), {task["name"] for task in snapshot["tasks"]}
        nodes = [node for node in layout.pulls(checkpoint, triggers) if node not in listed]
        asked = self._client.threads.get(thread).get("interrupts") or {} if nodes and is_newest else {}
        ids = {n: layout.pull_id(checkpoint, ns, snapshot["metadata"]["step"], n, triggers[n]) for n in nodes}
        return [
            {"id": key, "name": node, "error": None, "interrupts": asked.get(key, [])}
            for node, key in ids.items()
        ]

    def _channels(self, snapshot: Mapping[str, Any]) -> dict[str, Any]:
        values = _by_channel(snapshot["values"])
        for task in snapshot["tasks"]:
            if task["name"] == layout.START:
                values[layout.START] = _revived(task.get("result"))
            elif _path(task) == layout.pull_path(task["name"]):
                values[layout.trigger(task["name"])] = None
            else:
                values.setdefault(layout.TASKS, []).append(Send(task["name"], layout.UNKNOWN))
        return values

    def _writes(self, key: str, tasks: list[Any]) -> Iterator[Write]:
        for task in tasks:
            result = task.get("result")
            writes = [*enumerate(_by_channel(result).items())] or [(0, (layout.NO_WRITES, None))] * (
                result is not None
            )
            asked = [
                Interrupt(i["value"], i["id"], response_schema=i.get("response_schema"))
                for i in task["interrupts"]
            ]
            writes += [(-3, (layout.INTERRUPT, asked))] * bool(asked) + [
                (-1, (layout.ERROR, task["error"]))
            ] * bool(task["error"])
            yield from (
                Write(key, task["id"], _path(task), n, name, self._codec.dump(v)) for n, (name, v) in writes
            )

    def close(self) -> None:
        self._client.close()


def _path(task: Mapping[str, Any]) -> str:
    path = task.get("path") or []
    return (
        layout.send_path(path[1])
        if len(path) > 1 and isinstance(path[1], int)
        else layout.pull_path(task["name"])
    )
