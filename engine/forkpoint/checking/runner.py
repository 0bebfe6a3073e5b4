"""Runs the tasks of a plan, several at once, and keeps their results as they come."""

import threading
from collections.abc import Iterator, Mapping
from contextvars import Context, copy_context
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from forkpoint import background
from forkpoint.checking import grouping, naming
from forkpoint.checking.comparing import Comparison
from forkpoint.checking.grouping import Group
from forkpoint.checking.recorded import Planned
from forkpoint.checking.trial import Trial
from forkpoint.checking.verdict import Result, Verdict
from forkpoint.errors import ForkpointError
from forkpoint.running.execution import Execution
from forkpoint.running.store_reads import StoreReads
from forkpoint.service.requests.checking import AT_ONCE, MOST_AT_ONCE
from forkpoint.values.secrets import scrub

if TYPE_CHECKING:
    from forkpoint.checking.plan import CheckPlan

_ROUNDS_AHEAD = 8
"""How far tasks run ahead of a loop over the verdicts, which may be left early and would pay for them."""
_CLOSING_SECONDS = 5.0


def checked_at_once(count: int) -> int:
    if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MOST_AT_ONCE:
        raise ForkpointError(f"Run between 1 and {MOST_AT_ONCE} tasks at once, not {count!r}.")
    return count


class Check:
    def __init__(
        self,
        plan: "CheckPlan",
        comparison: Comparison,
        at_once: int = AT_ONCE,
        store_reads: StoreReads | None = None,
    ) -> None:
        self.plan, self.comparison, self.at_once = plan, comparison, checked_at_once(at_once)
        self.store_reads = store_reads or StoreReads()
        self.results: dict[int, Result] = dict(enumerate(plan.unchecked))
        """By number: first what cannot be checked, then the plan's tasks."""
        self.total = len(plan.unchecked) + len(plan.tasks)
        self.is_stopped = False
        script = plan.variant.script if plan.variant else None
        self._trial = Trial(plan.opened, plan.allowed, self.store_reads, script, self._run)
        self._verdicts: dict[int, Verdict] = {}
        self._next, self._limit = len(plan.unchecked), self.total
        self._under_way: dict[int, Planned] = {}
        self._runs: set[Execution] = set()
        self._workers = 0
        self._context: Context | None = None
        self._changed = threading.Condition()
        self._news, self._over = threading.Event(), threading.Event()

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"  {group} ({group.node})" for group in self.groups())])

    @property
    def done(self) -> int:
        return len(self.results)

    @property
    def is_over(self) -> bool:
        return self._over.is_set()

    @property
    def threads_in_use(self) -> set[str]:
        return {task.thread for task in self._under_way.copy().values()}

    def verdict(self, number: int) -> Verdict:
        with self._changed:
            if number not in self._verdicts:
                self._verdicts[number] = replace(self.comparison.verdict(self.results[number]), number=number)
            return self._verdicts[number]

    @property
    def verdicts(self) -> list[Verdict]:
        """Those so far, in the plan's order."""
        return [*map(self.verdict, sorted(self.results.copy()))]

    def groups(self) -> list[Group]:
        return grouping.grouped(self.verdicts)

    @property
    def summary(self) -> str:
        verdicts = self.verdicts
        left = f", {self.total - len(verdicts):,} not run" if self.is_stopped else ""
        return grouping.summary(verdicts) + left

    @property
    def needs(self) -> list[str]:
        """The tools that tasks were skipped for."""
        skipped = (each for each in self.results.copy().values() if each.ending == "skipped")
        return sorted({tool for each in skipped for tool in naming.tools_needed(each.detail)})

    @property
    def notes(self) -> list[str]:
        """On the ignored paths that have matched nothing."""
        return self.comparison.notes if self.verdicts else []

    def compare_again(self, comparison: Comparison) -> None:
        """Judge the same outputs in another way. Nothing runs again."""
        with self._changed:
            self.comparison, self._verdicts = comparison, {}

    def ended_with(self, results: Mapping[int, Result]) -> Self:
        """In place of running it: the results that another process got."""
        self.results = {**results}
        self.stop()
        self._next = self.total
        return self.start()

    def start(self) -> Self:
        """Run in the background."""
        with self._changed:
            if self._context is None:
                self._context = copy_context()
                self._workers = 0 if self.is_stopped else min(self.at_once, self.total - self._next)
                self.plan.opened.checks.add(self)
                self._end_if_idle()
                for _ in range(self._workers):
                    # Daemons, since a node that hangs must not keep the process from ending.
                    run = copy_context().run
                    threading.Thread(
                        target=run, args=(self._work,), name="forkpoint-check", daemon=True
                    ).start()
        return self

    def _end_if_idle(self) -> None:
        if not self._workers:
            self.plan.opened.checks.discard(self)
            self._over.set()
        self._news.set()

    def _is_too_far_ahead(self) -> bool:
        return self._limit <= self._next < self.total

    def _claim(self) -> int | None:
        with self._changed:
            self._changed.wait_for(lambda: self.is_stopped or not self._is_too_far_ahead())
            if self.is_stopped or self._next == self.total:
                return None
            number, self._next = self._next, self._next + 1
            self._under_way[number] = self.plan.tasks[number - len(self.plan.unchecked)]
            return number

    def _work(self) -> None:
        try:
            while (number := self._claim()) is not None:
                result = self._result(self._under_way[number])
                with self._changed:
                    del self._under_way[number]
                    # A task that Stop cut short has shown nothing.
                    if result.ending == "finished" or not self.is_stopped:
                        self.results[number] = result
                self._news.set()
        finally:
            with self._changed:
                self._workers -= 1
                self._end_if_idle()

    def _result(self, planned: Planned) -> Result:
        try:
            return self._trial.result(planned)
        except ForkpointError as error:
            return Result(planned, "unchecked", str(error))
        except Exception as error:  # Reducers and classes of the user's run here, and may raise anything.
            return Result(planned, "unchecked", scrub(repr(error)))

    def _run(self, execution: Execution) -> None:
        with self._changed:
            if self.is_stopped:
                raise ForkpointError("The check was stopped.")
            self._runs.add(execution)
        try:
            execution.start().done.wait()
        finally:
            self._runs.discard(execution)

    def stop(self) -> None:
        """The results so far are kept."""
        with self._changed:
            self.is_stopped = self.done < self.total
            self._changed.notify_all()
            for execution in self._runs.copy():
                execution.stop()

    def close(self) -> None:
        self.stop()
        self.start()._over.wait(_CLOSING_SECONDS)

    def _let_run(self, limit: int) -> None:
        with self._changed:
            self._limit = limit
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Verdict]:
        """Each verdict in the plan's order, as soon as it is there. Leaving early stops the check."""
        is_paced = self._context is None
        ahead = _ROUNDS_AHEAD * self.at_once if self.at_once > 1 else 1
        try:
            for number in range(self.total):
                if is_paced:
                    self._let_run(number + ahead)
                self._wait_for(number)
                if number in self.results:
                    yield self.verdict(number)
            self._wait_for(self.total)
        finally:
            self.close()

    def _wait_for(self, number: int) -> None:
        """Until that result is there or the check is over. Meanwhile the main thread runs sync nodes."""
        with background.hosting():
            context = self.start()._context
        while context and number not in self.results and not self.is_over:
            context.copy().run(background.wait_for, self._news)
            self._news.clear()
        # Another reader may have missed what this one cleared.
        self._news.set()

    def wait(self) -> Self:
        self._let_run(self.total)
        try:
            self._wait_for(self.total)
        finally:
            self.close()
        return self
