"""Puts a suite's threads into a workspace, where they are read and run as imported threads are."""

import tempfile
from pathlib import Path

from forkpoint.errors import ForkpointError
from forkpoint.opening import importing
from forkpoint.opening.opened import Opened
from forkpoint.suites import file
from forkpoint.workspace import histories


def open_suite(opened: Opened, path: Path) -> None:
    """Each thread gets its own id. What an earlier file had left under that id is set aside."""

    def own_id(thread: str) -> str:
        if opened.workspace.stamp(thread):
            histories.set_aside(opened.workspace, thread)
        return thread

    suite = file.read(path)
    # A missing or wrong key is named as that, and not as damage.
    file.values_of(suite, path, opened.workspace.codec.cipher)
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "thread")
        for thread, data in suite.threads.items():
            export.write_bytes(data)
            try:
                importing.import_file(opened, export, own_id, lambda done, total: None)
            except ForkpointError as error:
                cause = str(error).replace(str(export), f"its thread `{thread}`").partition(". ")[0]
                raise file.damaged(path, cause) from error
            # However much the code has changed, they are this graph's. A node that is gone fails its tasks.
            opened.thread_settings.remember(thread, {"adopted by": opened.workspace.graph})
    opened.forget()
