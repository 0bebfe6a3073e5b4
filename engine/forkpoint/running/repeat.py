"""Runs from one snapshot many times at once, to tell an edit's effect from a model's noise."""

import functools
import threading
from collections.abc import Callable
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, NamedTuple

from forkpoint import background
from forkpoint.errors import ForkpointError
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

under_way: set["Repeats"] = set()
"""Between two of its runs a repeat has none going, and a reload must still wait for it."""


class Outcome(NamedTuple):
    path: str
    status: str
    value: str


class Repeats:
    """The runs of one `repeat`, as they go on in the background."""

    def __init__(self, history: History, start_id: str, count: int, launch: Callable[[], Execution]) -> None:
        if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MOST:
            raise ForkpointError(f"Repeat between 1 and {MOST} times, not {count!r}.")
        self.count, self.start_id = count, start_id
        self._history, self._launch = history, launch
        self._runs = [launch()]
        self._cancelled = False
        self._launching = threading.Lock()
        """A run that began beside a stopped one would wait for its node, and be refused."""
        self._failure: Exception | None = None
        self._done = threading.Event()
        under_way.add(self)
        feed = functools.partial(copy_context().run, self._feed)
        threading.Thread(target=feed, name="forkpoint-repeat", daemon=True).start()

    def _feed(self) -> None:
        try:
            while len(self._runs) < self.count and not self._cancelled:
                live = [run for run in self._runs if not run.done.is_set()]
                if len(live) < AT_ONCE:
                    with self._launching:
                        self._runs += [] if self._cancelled else [self._launch()]
                else:
                    live[0].done.wait(0.02)
        except Exception as error:
            self._failure = error
        for run in self._runs:
            run.done.wait()
        under_way.discard(self)
        self._done.set()

    @property
    def finished(self) -> int:
        return sum(run.done.is_set() for run in self._runs)

    @property
    def is_done(self) -> bool:
        return self._done.is_set()

    def cancel(self) -> None:
        with self._launching:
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

    def end_ids(self) -> list[str]:
        return [end.entry.id for end, _ in self._ends()]

    def rows(self) -> dict[str, dict[str, Any]]:
        """For each finished run, by its last snapshot's id: the state, `_path` and `_status`."""
        return {
            end.entry.id: end.codec.copy(state.keyed(end)) | {"_path": path, "_status": self._status(end)}
            for end, path in self._ends()
        }

    def table(self) -> "pandas.DataFrame":
        import pandas

        rows = self.rows()
        return pandas.DataFrame([*rows.values()], index=pandas.Index([*rows], name="snapshot"))

    def outcomes(self, expression: str = "") -> dict[Outcome, list[str]]:
        """The last snapshots of the runs that ended alike, the commonest outcome first."""
        condition = Condition(expression) if expression.strip() else None
        groups: dict[Outcome, list[str]] = {}
        for end, path in self._ends():
            value = brief(condition.value(state.keyed(end, end.codec.shared)), 120) if condition else ""
            groups.setdefault(Outcome(path, self._status(end), value), []).append(end.entry.id)
        return dict(sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])))
