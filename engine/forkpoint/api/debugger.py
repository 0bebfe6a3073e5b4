"""The entry to the engine: a graph, a source and a workspace, and the threads they hold."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from forkpoint import background
from forkpoint.api.checker import Checker
from forkpoint.api.run import Run
from forkpoint.api.thread import Snapshot, Thread
from forkpoint.errors import ForkpointError
from forkpoint.graphs import modules
from forkpoint.opening import importing
from forkpoint.opening.connected import Connections
from forkpoint.opening.importing import Imported
from forkpoint.opening.opened import Opened
from forkpoint.running import execution as executing
from forkpoint.running import permission, starting
from forkpoint.running.options import RunOptions
from forkpoint.sources.rows import Progress
from forkpoint.suites import threads as suite_threads
from forkpoint.travel.settings import Settings

LONGEST_ID = 1000


class Debugger(Checker):
    """Opens a graph, a checkpoint store, or both. Only `Application.confirm` ever writes to the store."""

    def __init__(
        self,
        graph: Any = None,
        db: Any = None,
        workspace: str | os.PathLike[str] = ".forkpoint",
        *,
        context: Any = None,
        configurable: Mapping[str, Any] | None = None,
        key: Any = None,
        store: Any = None,
        headers: Mapping[str, str] | Iterable[str] | None = None,
        trace: bool = False,
        tolerant: bool = False,
    ) -> None:
        """`key` is an AES key or an `EncryptedSerializer`. With `tolerant`, a broken graph opens as none.

        `store` is the app's long-term store or its address, and `headers` go to an Agent Server.
        """
        connections = Connections(db=db, key=key, store=store, headers=headers)
        settings = Settings(context, configurable or {}, trace)
        self._opened = Opened(
            graph, connections, Path(os.path.expanduser(workspace)).absolute(), settings, tolerant
        )
        self._export_stamp: object = None
        try:
            self._open_export()
        except ForkpointError:
            self.close()
            raise

    def _open_export(self) -> None:
        export, suite = self._opened.export, self._opened.suite
        if export and (stamp := modules.stamp(export)) not in (None, self._export_stamp):
            importing.open_export(self._opened, export)
            self._export_stamp = stamp
        if suite and ((stamp := modules.stamp(suite)) is None or stamp != self._export_stamp):
            suite_threads.open_suite(self._opened, suite)
            self._export_stamp = stamp

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop this debugger's runs and close its files."""
        self._opened.close()

    def reload(self) -> bool:
        """Load the graph again if one of its files has changed. After a failure, runs are refused."""
        if not self._opened.is_running:
            self._open_export()
        return self._opened.reload()

    def _configure(self, *, context: Any = None, configurable: Mapping[str, Any] | None = None) -> None:
        """Set run-time values for every thread, in memory only. A thread's own go over them."""
        settings = self._opened.thread_settings
        settings.defaults = Settings(context, configurable or {}, settings.defaults.trace)
        self._opened.forget()

    def accept_empty_store(self) -> None:
        """Let this graph's runs go on without the app's long-term store. The workspace remembers it."""
        self._opened.accept_empty_store()

    def _claim(self, prefix: str = "") -> str:
        """The next free id. Beside a source it has a prefix, since the app may use any plain number."""
        prefix, workspace = prefix or ("new-" if self._opened.source else ""), self._opened.workspace
        taken = {*workspace.threads()}
        numbered = (f"{prefix}{number}" for number in itertools.count(1))
        return next(t for t in numbered if t not in taken and not self._exists(t) and workspace.claim(t))

    def launch(
        self,
        input: Any,
        thread_id: object = None,
        options: RunOptions | None = None,
        *,
        context: Any = None,
        configurable: Mapping[str, Any] | None = None,
    ) -> Run:
        """Start a new thread in the background."""
        opened = self._opened
        if not opened.loaded.lacks_arguments:
            opened.program  # noqa: B018 (refuses if there is no graph)
        thread = self._claim() if thread_id is None else str(thread_id).strip()
        if not 0 < len(thread) <= LONGEST_ID:
            raise ForkpointError(f"A thread's id has between 1 and {LONGEST_ID} characters.")
        if self._exists(thread) or thread in opened.runs.values():
            raise ForkpointError(
                f"Thread `{thread}` exists. To continue it, run one of its snapshots with an input."
            )
        try:
            program, settings = opened.ready_to_start(thread, Settings(context, configurable or {}))
            history = opened.history(thread)
            options = options or RunOptions()
            execution = executing.Execution(
                starting.Order(history, program, None, input, options, settings, kept=opened.breakpoints)
            )
        except ForkpointError:
            Thread(opened, thread).delete()
            raise
        return Run(Thread(opened, thread), opened.begin(thread, execution))

    def start(
        self,
        input: Any,
        thread_id: object = None,
        *,
        context: Any = None,
        configurable: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Snapshot:
        """Run a new thread, and give the snapshot where it stopped. `options` are those of `Snapshot.run`."""
        with background.hosting():
            return self.launch(
                input, thread_id, RunOptions(**options), context=context, configurable=configurable
            ).wait()

    def import_file(
        self, path: str | os.PathLike[str], progress: Progress = lambda done, total: None
    ) -> Imported:
        """Add an exported thread to the workspace, under another id if its own is taken.

        Importing the same file again restores what has been deleted from that thread.
        """

        def free_id(thread: str) -> str:
            return self._claim(f"{thread}-") if self._exists(thread) else thread

        return importing.import_file(self._opened, Path(os.path.expanduser(path)), free_id, progress)

    def import_thread(
        self, path: str | os.PathLike[str], progress: Progress = lambda done, total: None
    ) -> Thread:
        """As `import_file`, and gives the thread."""
        return self.thread(self.import_file(path, progress).thread_id)

    @property
    def allowed_tools(self) -> list[str]:
        """The tools that runs of this graph call without a pause where the recording has no result."""
        return sorted(self._opened.allowed_tools())

    def allow_tools(self, names: str | Iterable[str]) -> None:
        """Add to `allowed_tools`, which the workspace keeps."""
        self._opened.set_allowed_tools(self._opened.allowed_tools() | permission.tool_names(names))

    def disallow_tools(self, names: str | Iterable[str]) -> None:
        self._opened.set_allowed_tools(self._opened.allowed_tools() - permission.tool_names(names))
