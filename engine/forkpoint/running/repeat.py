"""Runs from one snapshot many times at once, to tell an edit's effect from a model's noise."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import state, status
from forkpoint.history.conditions import Condition
from forkpoint.history.plain import brief
from forkpoint.history.point import History, Point
from forkpoint.history.timeline import timeline
from forkpoint.running.execution import Execution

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
        self._failure: ForkpointError | None = None
        self._feeder = threading.Thread(target=self._feed, name="forkpoint-repeat", daemon=True)
        self._feeder.start()

    def _feed(self) -> None:
        try:
            while len(self._runs) < self.count and not self._cancelled:
                live = [run for run in self._runs if not run.done.is_set()]
                if len(live) < AT_ONCE:
                    self._runs.append(self._launch())
                else:
                    live[0].done.wait(0.02)
        except ForkpointError as error:
            self._failure = error
        for run in self._runs:
            if self._cancelled:
                run.stop()
            run.done.wait()

    @property
    def finished(self) -> int:
        return sum(run.done.is_set() for run in self._runs)

    @property
    def is_done(self) -> bool:
        return not self._feeder.is_alive()

    def cancel(self) -> None:
        self._cancelled = True
        for run in self._runs:
            run.stop()

    def wait(self) -> "Repeats":
        self._feeder.join()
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

    def table(self) -> "pandas.DataFrame":
        """A row for each finished run, by its last snapshot's id: the state, `_path` and `_status`."""
        import pandas

        ends = self._ends()
        rows = [
            p.codec.copy(state.keyed(p)) | {"_path": path, "_status": status.status(p).name}
            for p, path in ends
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

        rows = [(path, status.status(p).name, brief(value(p), 120), p.entry.id) for p, path in self._ends()]
        frame = pandas.DataFrame(rows, columns=["path", "status", "value", "snapshot"])
        groups = frame.groupby(["path", "status", "value"], as_index=False)
        counted = groups.agg(runs=("snapshot", "size"), snapshot=("snapshot", "first"))
        return counted.sort_values("runs", ascending=False).drop(columns=[] if condition else ["value"])
