"""Apply to source: what would be written to the app's store, and writing it."""

from forkpoint.service.records import Folds, Place, Record, Request
from forkpoint.service.requests.timeline import TimelineStep
from forkpoint.service.requests.values import ChangeList


class LastSteps(Record):
    steps: tuple[TimelineStep, ...] = ()
    earlier: int = 0
    """How many come before these."""


class AppCall(Record):
    """A tool call that the app will really make."""

    name: str
    arguments: str
    already_ran: bool


class ApplyPlan(Record):
    handle: str
    destination: str
    checkpoints: int
    is_encrypted: bool
    warnings: tuple[str, ...]
    next: tuple[str, ...]
    calls: tuple[AppCall, ...]
    steps: LastSteps
    left_behind: LastSteps
    """The app's steps that no longer count."""
    changes: ChangeList
    inner_changes: tuple[tuple[str, ChangeList], ...]
    """By subgraph."""


class PlanApply(Request[ApplyPlan]):
    place: Place
    earlier: str = ""
    """The handle of a plan to show again, if it is still held."""
    folds: Folds = Folds()


class ConfirmApply(Request[None]):
    handle: str
    force: bool = False
