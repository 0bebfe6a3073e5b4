"""Turns a suite's file into the check that runs it."""

from collections.abc import Iterable
from pathlib import Path

from forkpoint.checking.comparing import Comparison
from forkpoint.checking.plan import CheckPlan
from forkpoint.checking.recorded import Planned
from forkpoint.errors import ForkpointError
from forkpoint.opening.opened import Opened
from forkpoint.running.permission import tool_names
from forkpoint.suites import file, store
from forkpoint.suites.file import SavedTask


class OpenSuite:
    """`opened` has the suite's threads, in a workspace of its own. `allow` adds to the suite's tools."""

    def __init__(self, opened: Opened, path: Path, allow: str | Iterable[str] = ()) -> None:
        suite, codec = file.read(path), opened.workspace.codec
        values = file.values_of(suite, path, codec.cipher)
        self._accepted = values.accepted
        try:
            self.comparison = Comparison(suite.compare, suite.ignore)
            self.store_reads = store.unpacked(values.store, codec)
        except (ForkpointError, TypeError, ValueError) as error:
            raise file.damaged(path, error) from error
        opened.program  # noqa: B018 (refuses if there is no graph)
        # The suite's own reads stand in for the app's long-term store.
        opened.accept_empty_store()
        tasks = [*map(self.planned, suite.tasks)]
        self.plan = CheckPlan(opened, tasks, tool_names(suite.allow) | tool_names(allow))

    def planned(self, task: SavedTask) -> Planned:
        expected = self._accepted.get(task.key)
        return Planned(task.thread, task.step, task.node, task.task, expected, is_failed=task.is_failed)
