"""Runs from one snapshot many times at once, to tell an edit's effect from a model's noise."""

import functools
import threading
from collections.abc import Callable
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, Self

from forkpoint import background
from forkpoint.errors import ForkpointError
from forkpoint.history import batches, state
from forkpoint.history.batches import Batch
from forkpoint.history.point import History
from forkpoint.running.execution import Execution
from forkpoint.values.codec import Packed

if TYPE_CHECKING:
    import pandas

MOST = 1000
AT_ONCE = 8

under_way: set["ManyRuns"] = set()
"""Between two of its runs a batch has none going, and a reload must still wait for it."""

failures: dict[str, str] = {}
"""What kept a batch's further runs from starting, by its id."""


class ManyRuns:
    """Runs that a thread of their own starts one after another, as for a repeat or a bisect."""

    def __init__(self, batch_id: str) -> None:
        self.id = batch_id
        self._runs: list[Execution] = []
        self._cancelled = False
        self._launching = threading.Lock()
        """A run that began beside a stopped one would wait for its node, and be refused."""
        self._failure: Exception | None = None
        self._done = threading.Event()

    def _go_on(self, feed: Callable[[], None]) -> None:
        def work() -> None:
            try:
                feed()
            except Exception as error:
                failures[self.id], self._failure = str(error), error
            for run in self._runs:
                run.done.wait()
            under_way.discard(self)
            self._done.set()

        failures.pop(self.id, None)
        under_way.add(self)
        threading.Thread(target=copy_context().run, args=(work,), name="forkpoint-runs", daemon=True).start()

    def cancel(self) -> None:
        with self._launching:
            self._cancelled = True
        for run in self._runs:
            run.stop()

    def wait(self) -> Self:
        try:
            background.wait_for(self._done)
        except KeyboardInterrupt:
            self.cancel()
            raise
        if self._failure:
            raise self._failure
        return self


class Repeats(ManyRuns):
    """The runs of one `repeat`, as they go on in the background."""

    def __init__(self, history: History, start_id: str, count: int, launch: Callable[[], Execution]) -> None:
        if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MOST:
            raise ForkpointError(f"Repeat between 1 and {MOST} times, not {count!r}.")
        super().__init__(batches.new_id(start_id))
        self.count, self._history, self._start_run = count, history, launch
        self._let_go = 0
        """Runs that have ended and left `_runs`, since each holds its own copy of the state."""
        self._runs.append(self._launch())
        self._go_on(self._feed)

    def _launch(self) -> Execution:
        run = self._start_run()
        batches.add_run(self._history, self.id, run.start_id)
        return run

    def _feed(self) -> None:
        while not self._is_all_started and not self._cancelled:
            live = [run for run in self._runs if not run.done.is_set()]
            ended, self._runs = len(self._runs) - len(live), [*live]
            self._let_go += ended
            if len(live) < AT_ONCE:
                with self._launching:
                    self._runs += [] if self._cancelled else [self._launch()]
            else:
                live[0].done.wait(0.02)

    @property
    def _is_all_started(self) -> bool:
        return self._let_go + len(self._runs) == self.count

    @property
    def is_done(self) -> bool:
        """True as soon as the last run has ended, which is what makes a front look again."""
        is_fed = self._cancelled or self._failure is not None or self._is_all_started
        return is_fed and all(run.done.is_set() for run in self._runs)

    @property
    def batch(self) -> Batch:
        return batches.named(self._history, self.id)

    def table(self) -> "pandas.DataFrame":
        import pandas

        found = rows(self._history, self.batch)
        return pandas.DataFrame([*found.values()], index=pandas.Index([*found], name="snapshot"))


def going_on(batch_id: str) -> Repeats | None:
    repeats = (each for each in [*under_way] if isinstance(each, Repeats))
    return next((each for each in repeats if each.id == batch_id and not each.is_done), None)


def rows(history: History, batch: Batch) -> dict[str, dict[str, Any]]:
    """For each finished run, by its last snapshot's id: the state, `_path` and `_status`.

    The rows share one copy of each equal message, as the runs share the chat that they began with.
    """
    codec = history.codec
    once = functools.cache(codec.copy)

    def copied(value: Any) -> Any:
        if type(value) is list and all(type(item) is Packed for item in value):
            return [once(item) for item in value]
        return codec.copy(value)

    def values(snapshot_id: str) -> dict[str, Any]:
        keyed = state.keyed(history.at(history.entry(snapshot_id, "")))
        return {key: copied(value) for key, value in keyed.items()}

    return {run.id: values(run.id) | {"_path": run.path, "_status": run.outcome.status} for run in batch.runs}
