"""The list of threads: the source's in the source's order, among those that only the workspace has."""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from forkpoint.opening.opened import Opened
from forkpoint.sources.source import Reader, Source
from forkpoint.workspace import histories


class Head(NamedTuple):
    thread: str
    id: str
    """The app's newest checkpoint; in a thread started here, the newest of all."""
    reader: Reader


def in_workspace(opened: Opened) -> list[Head]:
    workspace = opened.workspace
    found = [
        Head(thread, histories.imported_head(workspace, thread) or head, workspace)
        for thread, head in workspace.heads()
    ]
    return sorted(found, key=lambda head: head.id, reverse=True)


def heads(opened: Opened) -> Iterator[Head]:
    """Newest first. Only as much of the source is read as is asked for."""
    source, ours = opened.source, in_workspace(opened)
    if source is None:
        yield from ours
        return
    worked_on, seen, moved = {*opened.workspace.threads()}, set(), dict[str, str]()
    theirs = (Head(thread, head, source) for thread, head in source.heads())
    for head in heapq.merge(theirs, ours, key=lambda head: head.id, reverse=True):
        thread, is_theirs = head.thread, head.reader is source
        if thread in worked_on and (name := _separate(opened, source, head)):
            moved[thread] = name
        if not is_theirs and thread in moved:
            head = head._replace(thread=moved[thread])
        elif not is_theirs and opened.listed.in_source.get(thread):
            continue
        # What was set aside may just have come back under its own id.
        if head.thread not in seen and (is_theirs or opened.workspace.stamp(head.thread)):
            seen.add(head.thread)
            yield head
    # The source may have lost a thread since it was seen there.
    for head in in_workspace(opened):
        if head.thread not in seen:
            opened.listed.in_source.pop(head.thread, None)
            yield head


def of_graph(opened: Opened, listed: Iterable[Head], *, others: bool) -> Iterator[tuple[str, str]]:
    """The ids of the open graph's threads and of their heads; with `others`, those of the rest."""
    source, rest, count = opened.source, iter(listed), 1
    while chunk := [*itertools.islice(rest, count)]:
        read_ahead(opened, {head.thread: head.id for head in chunk if head.reader is source})
        for thread, head, reader in chunk:
            if bool(opened.other_graph_at(thread, reader, head)) == others:
                yield thread, head
        count += 1


def read_ahead(opened: Opened, heads: Mapping[str, str]) -> None:
    """Before asking whose graph's these threads of the source are."""
    known = opened.listed.graphs
    unknown = {thread: head for thread, head in heads.items() if known.get(thread, [""])[0] != head}
    if opened.source and opened.loaded.program and len(unknown) > 1:
        opened.source.read_ahead(unknown)


def _separate(opened: Opened, source: Source, head: Head) -> str | None:
    """Asking a remote source about a thread is slow, so it is asked again only when the thread moves."""
    thread, known = head.thread, opened.listed.in_source
    if head.reader is source:
        state = head.id, opened.database.era()
        if known.get(thread) == state:
            return None
        known[thread] = state
    elif thread in known:
        return None
    else:
        known[thread] = bool(source.links(thread, ""))
    return histories.separate(opened.workspace, source, thread)


def has_seen_other_graphs(opened: Opened) -> bool:
    """Whether any thread listed, indexed or opened so far is another graph's."""
    if opened.index and opened.index.has_other_graphs():
        return True
    return any(other for _, other in [*opened.listed.graphs.values()])
