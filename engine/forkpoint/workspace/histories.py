"""Keeps apart the histories that have used one thread id.

A script that runs again, or an app whose database was recreated, writes a new thread "1". What was done
here on the former one is then set aside under another id, and comes back if that history does.
"""

import itertools
import re
from collections.abc import Collection

from forkpoint.sources.source import Source
from forkpoint.workspace import processes, run_log
from forkpoint.workspace.database import Database
from forkpoint.workspace.workspace import Workspace


def set_aside(workspace: Workspace, thread: str) -> str:
    """Gives the new id."""
    names = (f"{thread} (earlier{f' {n}' if n > 1 else ''})" for n in itertools.count(1))
    with workspace.database.transaction():
        name = next(name for name in names if not workspace.stamp(name))
        workspace.rename(thread, name)
    return name


def _set_aside_from(workspace: Workspace, thread: str) -> list[str]:
    pattern = re.compile(rf"{re.escape(thread)} \(earlier( \d+)?\)")
    return [name for name in workspace.threads() if pattern.fullmatch(name)]


def _anchors(workspace: Workspace, thread: str) -> set[str]:
    """The checkpoints that tie the workspace's part of a thread to a history."""
    began = workspace.settings(thread).get("began")
    return {key for key, _ in workspace.links(thread, "")} | ({began} if began else set())


def _is_another(workspace: Workspace, thread: str, ids: Collection[str]) -> bool:
    anchors = _anchors(workspace, thread)
    is_running = any(run.status == "running" for run in run_log.runs_of(workspace, thread))
    return bool(anchors) and anchors.isdisjoint(ids) and not is_running


def separate(workspace: Workspace, source: Source, thread: str) -> str | None:
    """Leave under this id only the work on the source's history. Gives the id of what was set aside."""
    earlier = _set_aside_from(workspace, thread)
    parents = dict(source.links(thread, "")) if earlier or workspace.stamp(thread) else {}
    # A history that lacks its beginning was pruned, and may well have shared what is gone.
    if None not in parents.values():
        return None
    moved = None
    if _is_another(workspace, thread, parents):
        with workspace.database.transaction():
            # Another process may just have done it.
            if _is_another(workspace, thread, parents):
                moved = set_aside(workspace, thread)
    for name in earlier:
        if not workspace.stamp(thread) and not _anchors(workspace, name).isdisjoint(parents):
            workspace.rename(name, thread)
    return moved


def imported_head(workspace: Workspace, thread: str) -> str | None:
    """The app's newest checkpoint, in a thread that came whole from an export."""
    sql = "SELECT id, state IS NOT NULL FROM checkpoints WHERE {thread} AND ns = '' AND kept ORDER BY id"
    # Of the ancestors that are kept with a branch, only the nearest has its state.
    if not any(has_state for _, has_state in workspace.select(f"{sql} LIMIT 1", thread)):
        return None
    head: str = workspace.select(f"{sql} DESC LIMIT 1", thread)[0][0]
    return head


def is_of_a_process(database: Database, identity: str) -> bool:
    """Whether `for_this_process` gave this identity."""
    return database.preference(f"process of {identity}") is not None


def for_this_process(database: Database, identity: str) -> str:
    """The identity of an in-memory saver. Scripts that run at the same time each get one of their own."""
    own = [*processes.own()]
    with database.transaction():
        names = itertools.chain([identity], (f"{identity} #{n}" for n in itertools.count(2)))
        for name in names:
            user = database.preference(f"process of {name}")
            if user in (None, own) or not processes.is_alive(*user):
                break
        database.set_preference(f"process of {name}", own)
    return name
