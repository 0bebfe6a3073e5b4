"""Finds the step that decided a bad outcome, by rerunning from the steps that would tell the most."""

from collections.abc import Callable, Iterable

from forkpoint.errors import ForkpointError
from forkpoint.history import batches, bisect_steps, bisects
from forkpoint.history.bisect_search import AT_ONCE
from forkpoint.history.bisects import Plan, Rerun
from forkpoint.history.point import History, Point
from forkpoint.running.bisect_judge import Judge
from forkpoint.running.execution import Execution
from forkpoint.running.options import RunOptions
from forkpoint.running.permission import covers, tool_names
from forkpoint.running.repeat import MOST, ManyRuns, under_way

Launch = Callable[[str, RunOptions], Execution]
"""Starts an unattended run from the snapshot with that id."""


def checked_budget(budget: int) -> int:
    if isinstance(budget, bool) or not isinstance(budget, int) or not 1 <= budget <= MOST:
        raise ForkpointError(f"The `budget` is between 1 and {MOST} runs, not {budget!r}.")
    return budget


def suspects_of(end: Point, allow: frozenset[str]) -> tuple[bisect_steps.Suspect, ...]:
    found = bisect_steps.suspects(end, lambda tool: covers(allow, tool))
    if not found:
        raise ForkpointError(
            "No step of this run could have gone otherwise. Bisect from the end of a run that went wrong."
        )
    return tuple(found)


class Bisecting(ManyRuns):
    """The reruns of one bisect, as they go on in the background, a few at a time."""

    def __init__(self, history: History, bisect_id: str, end_id: str, plan: Plan, launch: Launch) -> None:
        super().__init__(bisect_id)
        self._history, self._plan, self._start_run = history, plan, launch
        self._judge = Judge(plan.condition, history.at(history.entry(end_id, "")), plan.suspects[0].start_id)
        self._wave: list[tuple[Rerun, Execution]] = []
        earlier = next((each.reruns for each in bisects.bisects(history) if each.id == bisect_id), ())
        positions = bisects.Bisect(bisect_id, end_id, plan, earlier).next_positions(AT_ONCE)
        if not positions:
            raise ForkpointError("More runs would not help this bisect. Raise the `budget`, or start anew.")
        # The first is started here, so that what keeps any run from starting is the caller's error.
        self._launch(positions[0])
        bisects.record_plan(history, bisect_id, end_id, plan)
        self._go_on(lambda: self._feed(positions[1:]))

    @classmethod
    def begin(
        cls, point: Point, condition: str, budget: int, allow: str | Iterable[str], launch: Launch
    ) -> "Bisecting":
        """Of the run through this snapshot."""
        end, names = bisect_steps.end_of_run(point), tool_names(allow)
        plan = Plan(condition, checked_budget(budget), tuple(sorted(names)), suspects_of(end, names))
        return cls(end.history, batches.new_id(end.entry.id), end.entry.id, plan, launch)

    def _launch(self, position: int) -> None:
        with self._launching:
            if not self._cancelled:
                run = self._start_run(
                    self._plan.suspects[position].start_id, RunOptions(allow=self._plan.allow)
                )
                self._runs.append(run)
                self._wave.append((Rerun(position, run.start_id), run))
                bisects.awaiting.add(run.start_id)
                bisects.record_rerun(self._history, self.id, self._wave[-1][0])

    def _feed(self, positions: list[int]) -> None:
        while positions or self._wave:
            try:
                for position in positions:
                    self._launch(position)
            finally:
                self._judge_wave()
            positions = (
                [] if self._cancelled else bisects.named(self._history, self.id).next_positions(AT_ONCE)
            )

    def _judge_wave(self) -> None:
        wave, self._wave = self._wave, []
        try:
            for rerun, run in wave:
                run.done.wait()
                bisects.record_rerun(self._history, self.id, self._judge.judged(rerun, run))
        finally:
            bisects.awaiting.difference_update(rerun.first_id for rerun, _ in wave)


def going_on(bisect_id: str) -> Bisecting | None:
    return next((each for each in [*under_way] if isinstance(each, Bisecting) and each.id == bisect_id), None)
