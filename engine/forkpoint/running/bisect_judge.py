"""Says whether a rerun of a bisect ended well or badly, or that its condition cannot tell."""

from forkpoint.errors import ForkpointError
from forkpoint.history import condition_search, state, status
from forkpoint.history.bisects import Rerun, Result
from forkpoint.history.conditions import Condition
from forkpoint.history.point import Point
from forkpoint.running.execution import Execution
from forkpoint.sources.rows import RunRecord

_OF_THE_RUN = frozenset({"_status", "_error"})
"""Names that a condition has beside the state's keys, for a bad outcome that is a failure."""


class Judge:
    def __init__(self, text: str, end: Point, first_id: str) -> None:
        """Refuses a condition that is false at `end`. `first_id` is where the earliest rerun begins."""
        if not isinstance(text, str) or not text.strip():
            raise ForkpointError(
                "Give a `condition` that holds when a run has ended badly, like `total < 0`."
            )
        history = self._history = end.history
        condition = self._condition = Condition(text)
        if unknown := condition.unknown_keys(condition_search.known_keys(history) | _OF_THE_RUN):
            raise condition.refusal(unknown[0])
        self._is_about_the_run = not condition.named.isdisjoint(_OF_THE_RUN)
        standing = status.status(end)
        if standing.name == "running":
            raise ForkpointError("This run is still under way. Wait for it, or stop it.")
        if not self._holds(end, standing.name, standing.detail if standing.name == "failed" else ""):
            raise condition.refusal(self._why_false(end))
        self._arises = not self._holds(history.at(history.entry(first_id)).nesting[0], "running")
        """If so, a run that stops short where it holds has gone wrong, and is not merely unfinished."""

    def _holds(self, point: Point, run_status: str, error: str = "") -> bool:
        values = state.keyed(point, point.codec.shared)
        own = {"_status": run_status, "_error": error}
        return self._condition.holds(
            {name: own[name] for name in self._condition.named & own.keys()} | values
        )

    def _why_false(self, end: Point) -> str:
        if slips := self._condition.slips():
            return f"it fails at the end of this run. {slips[0].cause}"
        if not self._is_about_the_run and not condition_search.applies(end.history, "", self._condition):
            return (
                "it is judged on the root graph's state at the end of a run, and names no key of that state."
            )
        return "it is false at the end of this run. Describe the bad outcome, so that it is true there."

    def judged(self, rerun: Rerun, run: Execution) -> Rerun:
        history = self._history
        history.refresh()
        record = next((each for each in history.ledger.runs() if each.id == run.id), None)
        if run.failure or record is None or not record.stop_id:
            return rerun._replace(result="broke", reason=str(run.failure or "it was deleted"))
        needs = (
            hold.removeprefix("needs ").partition("(")[0] for hold in run.holds if hold.startswith("needs ")
        )
        rerun = rerun._replace(end_id=record.stop_id, needs=tuple(dict.fromkeys(needs)))
        try:
            end = history.at(history.entry(record.stop_id, ""))
            holds = self._holds(end, record.status, record.reason if record.status == "failed" else "")
            is_bad = holds and self._can_tell(record)
        except ForkpointError as error:
            return rerun._replace(result="broke", reason=str(error))
        if record.status == "done":
            return rerun._replace(result="bad" if is_bad else "good")
        if record.status == "stopped":
            return rerun._replace(result="broke", reason="stopped")
        result: Result = "bad" if is_bad else "waits" if record.status == "paused" else "broke"
        return rerun._replace(
            result=result, reason=record.reason or status.status(end).detail or record.status
        )

    def _can_tell(self, run: RunRecord) -> bool:
        """Whether the condition, holding where the run stopped, shows that it went wrong."""
        if run.status in ("done", "stopped"):
            return run.status == "done"
        if self._is_about_the_run:
            return run.status != "paused"
        if run.status == "paused":
            return self._arises
        # An error may have kept it from putting right what was wrong at its start.
        return self._arises and not self._holds(
            self._history.at(self._history.entry(run.start_id, "")), "running"
        )
