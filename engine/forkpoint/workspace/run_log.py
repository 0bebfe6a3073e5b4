"""The workspace's record of runs: where each began and ended, and which process owns it."""

from forkpoint.sources.rows import RunRecord
from forkpoint.workspace import processes
from forkpoint.workspace.sealing import seal, unseal
from forkpoint.workspace.workspace import Workspace

_abandoned: set[tuple[object, int]] = set()
"""This process's runs whose end could not be written, as on a full disk."""


def abandon(workspace: Workspace, run_id: int) -> None:
    _abandoned.add((workspace.database.folder, run_id))


def runs_of(workspace: Workspace, thread: str) -> list[RunRecord]:
    """Oldest first. A run whose process has died counts as stopped."""
    sql = """SELECT id, start_id, stop_id, status, reason, traceback, pid, born FROM runs
        WHERE {thread} ORDER BY id"""
    found = []
    for run_id, start, stop, status, reason, traceback, pid, born in workspace.select(sql, thread):
        has_died = status == "running" and not _goes_on(workspace, run_id, pid, born)
        texts = unseal(workspace.codec, reason), unseal(workspace.codec, traceback)
        found.append(RunRecord(run_id, start, stop, "stopped" if has_died else status, *texts))
    return found


def _goes_on(workspace: Workspace, run_id: int, pid: int, born: float) -> bool:
    return (workspace.database.folder, run_id) not in _abandoned and processes.is_alive(pid, born)


def left_by(workspace: Workspace, process: tuple[int, float]) -> list[tuple[str, RunRecord]]:
    """The runs whose end that process did not record, oldest first and each with its thread."""
    sql = """SELECT threads.id, runs.id, start_id FROM runs JOIN threads ON key = thread
        WHERE source = ? AND status = 'running' AND pid = ? AND born = ? ORDER BY runs.id"""
    rows = workspace.database.rows(sql, workspace.source, *process)
    return [(thread, RunRecord(run_id, start, None, "running", "", "")) for thread, run_id, start in rows]


def is_running(workspace: Workspace, thread: str, request: str) -> bool:
    sql = "SELECT id, pid, born FROM runs WHERE {thread} AND request = ? AND status = 'running'"
    return any(_goes_on(workspace, *run) for run in workspace.select(sql, thread, request))


def begin(workspace: Workspace, thread: str, request: str, start_id: str) -> int:
    sql = """INSERT INTO runs (thread, request, start_id, status, pid, born)
        VALUES (?, ?, ?, 'running', ?, ?) RETURNING id"""
    with workspace.changing(thread) as key:
        run_id: int = workspace.database.rows(sql, key, request, start_id, *processes.own())[0][0]
    return run_id


def end(workspace: Workspace, thread: str, record: RunRecord) -> None:
    sql = "UPDATE runs SET stop_id = ?, status = ?, reason = ?, traceback = ? WHERE id = ?"
    texts = seal(workspace.codec, record.reason), seal(workspace.codec, record.traceback)
    with workspace.changing(thread):
        workspace.database.rows(sql, record.stop_id, record.status, *texts, record.id)


def add(workspace: Workspace, thread: str, record: RunRecord) -> None:
    """Store a run that has ended elsewhere."""
    with workspace.changing(thread):
        end(workspace, thread, record._replace(id=begin(workspace, thread, "", record.start_id)))
