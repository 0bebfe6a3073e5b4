"""The workspace's record of runs: where each began and ended, and which process owns it."""

import functools
import os

import psutil

from forkpoint.stores.records import RunRecord
from forkpoint.stores.workspace import Workspace


@functools.cache
def _own_birth() -> float:
    return psutil.Process().create_time()


_abandoned: set[tuple[object, int]] = set()
"""This process's runs whose end could not be written, as on a full disk."""


def abandon(workspace: Workspace, run_id: int) -> None:
    _abandoned.add((workspace.database.folder, run_id))


def _is_alive(pid: int, born: float) -> bool:
    if (pid, born) == (os.getpid(), _own_birth()):
        return True
    try:
        process = psutil.Process(pid)
        # The birth time tells a new process from the one that had the same id.
        return abs(process.create_time() - born) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def runs_of(workspace: Workspace, thread: str) -> list[RunRecord]:
    """Oldest first. A run whose process has died counts as stopped."""
    sql = """SELECT id, start_id, stop_id, status, reason, traceback, pid, born FROM runs
        WHERE {thread} ORDER BY id"""
    return [
        RunRecord(
            a, b, c, status if status != "running" or _goes_on(workspace, a, pid, born) else "stopped", e, f
        )
        for a, b, c, status, e, f, pid, born in workspace.select(sql, thread)
    ]


def _goes_on(workspace: Workspace, run_id: int, pid: int, born: float) -> bool:
    return (workspace.database.folder, run_id) not in _abandoned and _is_alive(pid, born)


def is_running(workspace: Workspace, thread: str, request: str) -> bool:
    sql = "SELECT id, pid, born FROM runs WHERE {thread} AND request = ? AND status = 'running'"
    return any(_goes_on(workspace, *run) for run in workspace.select(sql, thread, request))


def begin(workspace: Workspace, thread: str, request: str, start_id: str) -> int:
    sql = """INSERT INTO runs (thread, request, start_id, status, pid, born)
        VALUES (?, ?, ?, 'running', ?, ?) RETURNING id"""
    with workspace.changing(thread) as key:
        run_id: int = workspace.database.rows(sql, key, request, start_id, os.getpid(), _own_birth())[0][0]
    return run_id


def end(workspace: Workspace, thread: str, record: RunRecord) -> None:
    sql = "UPDATE runs SET stop_id = ?, status = ?, reason = ?, traceback = ? WHERE id = ?"
    with workspace.changing(thread):
        workspace.database.rows(
            sql, record.stop_id, record.status, record.reason, record.traceback, record.id
        )
