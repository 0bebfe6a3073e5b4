"""Starts the bisect of a snapshot's run, and holds what `Snapshot.bisect` gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from forkpoint import background
from forkpoint.history import bisects
from forkpoint.history.bisects import Verdict
from forkpoint.running.bisect import Bisecting, Launch

if TYPE_CHECKING:
    from forkpoint.api.thread import Snapshot, Thread


@dataclass(frozen=True)
class Bisection:
    step: "Snapshot | None"
    """The snapshot that the deciding step made: the last step that, run again, can still end well.

    None if no step decides it. Unless `verdict` is `found`, it is only the likeliest so far.
    """
    confidence: float
    """The probability that `step` is right."""
    runs: int
    verdict: Verdict
    good: "Snapshot | None"
    """The end of a rerun that ended well, from as near to `step` as there is one."""
    needs: tuple[str, ...]
    """The tools at whose calls reruns stopped before they could be judged."""


def launcher(thread: "Thread") -> Launch:
    return lambda start_id, options: (
        thread.snapshot(start_id).launch(None, options, _is_unattended=True, _is_apart=True)._execution
    )


def begin(snapshot: "Snapshot", condition: str, budget: int, allow: str | Iterable[str]) -> Bisecting:
    return Bisecting.begin(snapshot._ready()[0], condition, budget, allow, launcher(snapshot.thread))


def bisect(snapshot: "Snapshot", condition: str, budget: int, allow: str | Iterable[str]) -> Bisection:
    with background.hosting():
        bisect_id = begin(snapshot, condition, budget, allow).wait().id
    thread = snapshot.thread
    found = bisects.named(thread._history, bisect_id)
    return Bisection(
        step=thread.snapshot(found.step_id) if found.step_id else None,
        confidence=found.confidence,
        runs=len(found.reruns),
        verdict=found.verdict,
        good=thread.snapshot(found.good_id) if found.good_id else None,
        needs=found.needs,
    )
