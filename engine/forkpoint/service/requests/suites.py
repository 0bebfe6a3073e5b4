"""Saving a check as a suite, and running one. Paths of files are absolute."""

from forkpoint.service.records import Record, Request


class SuiteSaved(Record):
    path: str
    tasks: int
    summary: str
    """Such as `Saved 380 tasks of 200 threads (410 kB).`"""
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


class SuiteOffer(Record):
    is_encrypted: bool
    refusal: str = ""
    """Why this check cannot be saved, such as that it tried a variant or that no task ran."""


class OfferSuite(Request[SuiteOffer]):
    check: str
