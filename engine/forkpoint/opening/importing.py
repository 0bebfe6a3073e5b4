"""Brings an exported thread into the workspace, and decides under which id."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from forkpoint.graphs import modules
from forkpoint.opening.opened import Opened
from forkpoint.sources.rows import Progress
from forkpoint.workspace import histories
from forkpoint.workspace.archive import Archive


@dataclass(frozen=True)
class Imported:
    """What importing a file did."""

    thread_id: str
    is_new: bool
    """False if this file had been imported before."""
    added: int
    """How many checkpoints and notes the workspace gained."""

    def __str__(self) -> str:
        if self.is_new:
            return f"Imported as thread {self.thread_id}."
        if self.added:
            return f"Restored what had been deleted from thread {self.thread_id}."
        return f"Thread {self.thread_id} already has everything in this file."


def _holder(opened: Opened, file: Archive) -> str | None:
    """The thread that this very file made. Its id may have passed to another since."""
    workspace = opened.workspace
    for thread in workspace.threads():
        if workspace.settings(thread).get("file") == file.checksum:
            return thread
    # Format 1 noted only the id.
    known = opened.database.preference(f"import {file.checksum} of {workspace.source}")
    is_held = known and workspace.links(known, "") and "file" not in workspace.settings(known)
    return str(known) if is_held else None


def _add(opened: Opened, file: Archive, thread: str, progress: Progress) -> Imported:
    with opened.workspace.changing(thread):
        added = file.import_into(opened.workspace, thread, progress)
        opened.thread_settings.take_import(thread, file.checksum)
    opened.forget(thread)
    return Imported(thread, is_new=True, added=added)


def import_file(opened: Opened, path: Path, free_id: Callable[[str], str], progress: Progress) -> Imported:
    """Importing a file again restores what was deleted. `free_id` gives the id to use for the file's own."""
    file = Archive(path, opened.workspace.codec)
    if (thread := _holder(opened, file)) is None:
        return _add(opened, file, free_id(file.thread), progress)
    with opened.workspace.changing(thread):
        settings = opened.workspace.settings(thread)
        added = file.import_into(opened.workspace, thread, progress)
        opened.workspace.set_settings(thread, settings)
    opened.forget(thread)
    return Imported(thread, is_new=False, added=added)


def open_export(opened: Opened, path: Path) -> None:
    """Make the file's thread the one under its id. What was done on an earlier file there is set aside."""
    workspace, opened.export_stamp = opened.workspace, modules.stamp(path)
    file = Archive(path, workspace.codec)
    holder, untouched = _holder(opened, file), f"untouched import of {workspace.source}"
    if holder == file.thread:
        return
    with opened.database.transaction():
        earlier, stamp = opened.database.preference(untouched) or (None, None)
        if earlier is not None and earlier != holder and repr(workspace.stamp(earlier)) == stamp:
            workspace.delete_thread(earlier)
        if workspace.stamp(file.thread):
            histories.set_aside(workspace, file.thread)
        if holder is None:
            _add(opened, file, file.thread, lambda done, total: None)
        else:
            workspace.rename(holder, file.thread)
        now = None if holder else [file.thread, repr(workspace.stamp(file.thread))]
        opened.database.set_preference(untouched, now)
    opened.forget()
