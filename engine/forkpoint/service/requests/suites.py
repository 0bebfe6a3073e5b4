"""Saving a check as a suite, and running one. Paths of files are absolute."""

from forkpoint.service.records import Record, Request
from forkpoint.service.requests.checking import AT_ONCE, CheckForecast, CheckSetup


class SuiteSaved(Record):
    path: str
    tasks: int
    summary: str
    """Such as `Saved 380 tasks of 200 threads in shop.suite.json (410,233 bytes).`"""
    notes: tuple[str, ...] = ()
    """Sentences on what was left out, what was accepted and what fails today."""


class SaveSuite(Request[SuiteSaved]):
    """Saves the tasks that a finished or stopped check ran, with its setup. Nothing runs again.

    Its progress counts threads. An earlier suite at `path` is replaced, and any other file is refused.
    """

    check: str
    path: str
    accept: bool = False
    """Expect today's output where it differs from the recording."""
    encrypt: bool | None = None
    """Must be given if a thread is encrypted."""
    setup: CheckSetup | None = None
    """What is compared and ignored, in place of the check's own."""


class SuiteOffer(Record):
    is_encrypted: bool
    refusal: str = ""
    """Why this check cannot be saved, such as that it tried a variant or that no task ran."""


class OfferSuite(Request[SuiteOffer]):
    check: str


class VetSuitePath(Request[None]):
    """Refuses a path that `SaveSuite` would, before a check is paid for."""

    path: str


class ForecastSuite(Request[CheckForecast]):
    """For the suite that is open as the source. Runs nothing."""


class StartSuite(Request[str]):
    """Runs the suite that is open as the source, and gives the id of that check."""

    at_once: int = AT_ONCE
    allow: str = ""
    """Tools that may run besides those that the suite names."""


class AcceptSuite(Request[SuiteSaved]):
    """Makes the outputs of that check the ones that the open suite expects."""

    check: str
