"""What one tab has chosen for a check of many threads, and what it last saw of that check.

It is kept apart from the form, since results are read in other threads, where the form is closed.
"""

import contextlib
import re
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import streamlit as st

from forkpoint.errors import EngineEndedError, ForkpointError, GoneError
from forkpoint.service.requests.checking import (
    CheckChoice,
    CheckForecast,
    CheckSetup,
    CheckState,
    FollowCheck,
    ForecastCheck,
    VerdictRow,
)
from forkpoint.service.requests.suites import SuiteSaved
from forkpoint_ui.page.session import Session

NEWEST = 200
"""So many threads are taken unless the user asks for more, since even counting their calls reads them."""


class Counting:
    """A forecast that is made in the background, so that the fields can be typed into meanwhile."""

    def __init__(self, session: Session, choice: CheckChoice, conditions: object) -> None:
        self.conditions, self.listing = conditions, session.pulse.listing
        self.progress = 0, 0
        self.was_shown = False
        worker, engine = ThreadPoolExecutor(1), session.project.engine(session.graph)
        self.forecast: Future[CheckForecast] = worker.submit(engine.ask, ForecastCheck(choice), self._hear)
        worker.shutdown(wait=False)

    def _hear(self, done: int, total: int) -> None:
        self.progress = done, total


@dataclass
class CheckDesk:
    choice: CheckChoice = field(default_factory=lambda: CheckChoice(limit=NEWEST))
    setup: CheckSetup = field(default_factory=CheckSetup)
    is_chosen: bool = False
    """The fields have been given their first values."""
    variant_change: str = ""
    counting: Counting | None = None
    check: str = ""
    state: CheckState | None = None
    refusal: str = ""
    """What is wrong with `setup`."""
    is_gone: bool = False
    """The engine has lost the check, as in a crash, so `state` is all that is left of it."""
    rows: tuple[VerdictRow, ...] = ()
    """The group that a result was last opened from."""
    opened: int | None = None
    saved: SuiteSaved | None = None

    def choose(self, choice: CheckChoice) -> None:
        self.choice, self.is_chosen = choice, True

    def begin(self, check: str) -> None:
        self.check = check
        self.state = self.opened = self.saved = None
        self.is_gone, self.rows = False, ()

    def allow(self, tool: str) -> None:
        self.choose(replace(self.choice, allow=_extended(self.choice.allow, tool)))

    def ignore(self, path: str) -> None:
        self.setup = replace(self.setup, ignore=_extended(self.setup.ignore, path))

    def follow(self, session: Session) -> CheckState | None:
        """The results, compared as the fields now say, or as before if those are refused."""
        self.refusal = ""
        if not self.check or self.is_gone:
            return self.state
        try:
            self.state = session.ask(FollowCheck(self.check, session.folds, self.setup))
        except GoneError:
            self.is_gone = True
        except EngineEndedError:
            raise
        except ForkpointError as error:
            self.state, self.refusal = session.ask(FollowCheck(self.check, session.folds)), str(error)
        return self.state

    def in_brief(self, session: Session) -> str:
        if self.is_running:
            # The other panes meet the same fault, and say so.
            with contextlib.suppress(ForkpointError):
                self.follow(session)
        if self.state is None:
            return ""
        if self.state.status == "done":
            return self.state.summary
        return "running" if self.is_running else "unfinished"

    def is_stale(self, session: Session) -> bool:
        """Whether the code has changed since the check ran."""
        with contextlib.suppress(GoneError):
            return session.status.is_stale or session.recall(FollowCheck(self.check)).is_stale
        return False

    @property
    def compared(self) -> CheckSetup | None:
        """That of the results on show, which is the fields' unless they were refused."""
        return self.state.setup if self.state else None

    @property
    def is_running(self) -> bool:
        return not self.is_gone and self.state is not None and self.state.status in ("planning", "running")


def _extended(listed: str, item: str) -> str:
    if item in map(str.strip, re.split(r"[,\n]", listed)):
        return listed
    return ", ".join(filter(None, (listed.strip(", \r\n"), item)))


def desk_of(session: Session) -> CheckDesk:
    desk: CheckDesk = st.session_state.setdefault(f"check desk|{session.graph}", CheckDesk())
    return desk
