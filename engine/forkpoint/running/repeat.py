"""Runs from one snapshot many times at once, to tell an edit's effect from a model's noise."""

import functools
import threading
from collections.abc import Callable
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from forkpoint import background
from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import state, status
from forkpoint.history.conditions import Condition
from forkpoint.history.point import History, Point
from forkpoint.history.timeline import timeline
from forkpoint.running.execution import Execution
from forkpoint.values.plain import brief

if TYPE_CHECKING:
    import pandas

MOST = 1000
AT_ONCE = 8


class Repeats:
    """The runs of one `repeat`, as they go on in the background."""

    def __init__(self, history: History, start_id: str, count: int, launch: Callable[[], Execution]) -> None:
        if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MOST:
            raise ForkpointError(f"Repeat between 1 and {MOST} times, not {count!r}.")
        self.count, self.start_id = count, start_id
        self._history, self._launch = history, launch
        self._runs = [launch()]
        self._cancelled = False
        self._failure: Exception | None = None
        self._done = threading.Event()
        feed = functools.partial(copy_context().run, self._feed)
        threading.Thread(target=feed, name="forkpoint-repeat", daemon=True).start()

    def _feed(self) -> None:
        try:
            while len(self._runs) < self.count and not self._cancelled:
                live = [run for run in self._runs if not run.done.is_set()]
                if len(live) < AT_ONCE:
                    self._runs.append(self._launch())
                else:
                    live[0].done.wait(0.02)
        except Exception as error:
            self._failure = error
        for run in self._runs:
            if self._cancelled:
                run.stop()
            run.done.wait()
        self._done.set()

    @property
    def finished(self) -> int:
        return sum(run.done.is_set() for run in self._runs)

    @property
    def is_done(self) -> bool:
        return self._done.is_set()

    def cancel(self) -> None:
        self._cancelled = True
        for run in self._runs:
            run.stop()

    def wait(self) -> "Repeats":
        try:
            background.wait_for(self._done)
        except KeyboardInterrupt:
            self.cancel()
            raise
        if self._failure:
            raise self._failure
        return self

    def _ends(self) -> list[tuple[Point, str]]:
        """Where each finished run stopped, and the nodes it went through."""
        stops = [run.stop_id for run in self._runs if run.done.is_set() and run.stop_id]
        history = self._history
        steps, ends = {step.id: step for step in timeline(history)}, []
        for stop in filter(steps.__contains__, stops):
            path, step = [], steps.get(stop)
            while step and step.id != self.start_id:
                path += ["+".join(step.nodes)] * (step.kind == "loop")
                step = steps.get(step.parent_id or "")
            ends.append((history.at(history.entry(stop, "")), " → ".join(reversed(path))))
        return ends

    def _status(self, end: Point) -> str:
        """Stopping before a call is an outcome of its own."""
        holds = next(run.holds for run in self._runs if run.stop_id == end.entry.id)
        name = status.status(end).name
        return ", ".join(sorted(holds)) if holds and name == "paused" else name

    def table(self) -> "pandas.DataFrame":
        """A row for each finished run, by its last snapshot's id: the state, `_path` and `_status`."""
        import pandas

        ends = self._ends()
        rows = [
            p.codec.copy(state.keyed(p)) | {"_path": path, "_status": self._status(p)} for p, path in ends
        ]
        return pandas.DataFrame(
            rows, index=pandas.Index([point.entry.id for point, _ in ends], name="snapshot")
        )

    def outcomes(self, expression: str = "") -> "pandas.DataFrame":
        """The runs counted by path, status and the expression's value, each group with one run's snapshot."""
        import pandas

        condition = Condition(expression) if expression.strip() else None

        def value(point: Point) -> Any:
            return condition.value(state.keyed(point, point.codec.shared)) if condition else NOTHING

        rows = [(path, self._status(p), brief(value(p), 120), p.entry.id) for p, path in self._ends()]
        frame = pandas.DataFrame(rows, columns=["path", "status", "value", "snapshot"])
        groups = frame.groupby(["path", "status", "value"], as_index=False)
        counted = groups.agg(runs=("snapshot", "size"), snapshot=("snapshot", "first"))
        return counted.sort_values("runs", ascending=False).drop(columns=[] if condition else ["value"])
