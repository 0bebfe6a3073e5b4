"""Saving a check as a suite, and running the suite that is open."""

from dataclasses import replace
from pathlib import Path

from forkpoint.checking.planning import Selection, make_plan
from forkpoint.checking.runner import Check
from forkpoint.errors import ForkpointError
from forkpoint.service.checks import Asked
from forkpoint.service.handlers.checking import begin, forecast_of
from forkpoint.service.requests.checking import CheckChoice, CheckForecast, CheckSetup
from forkpoint.service.requests.suites import (
    AcceptSuite,
    ForecastSuite,
    OfferSuite,
    SaveSuite,
    StartSuite,
    SuiteOffer,
    SuiteSaved,
    VetSuitePath,
)
from forkpoint.service.service import Service, handles
from forkpoint.suites import file, saving
from forkpoint.suites.planning import OpenSuite
from forkpoint.workspace.exporting import encrypted_value


def _ended(asked: Asked) -> Check:
    if asked.status in ("planning", "running"):
        raise ForkpointError("The check is still under way. Wait for its end, or stop it.")
    if asked.check is None:
        raise ForkpointError("The check ended before any task ran, so there is nothing to save.")
    if asked.lacks_store_reads:
        raise ForkpointError(
            "The engine has restarted, and lost what this check read from the long-term store. "
            "Run the check again, and then save it."
        )
    return asked.check


def _open_path(service: Service) -> Path:
    if service.opened.suite is None:
        raise ForkpointError("No suite is open.")
    return service.opened.suite


def _record(path: Path, saved: saving.Saved) -> SuiteSaved:
    return SuiteSaved(str(path), saved.tasks, saved.summary, (*saved.notes,))


@handles
def offer_suite(service: Service, request: OfferSuite) -> SuiteOffer:
    asked, opened = service.held(request.check, Asked), service.opened
    try:
        threads = saving.threads_of(saving.savable(_ended(asked)))
    except ForkpointError as error:
        return SuiteOffer(is_encrypted=False, refusal=str(error))
    ledgers = (opened.unshared_history(thread).ledger for thread in threads)
    return SuiteOffer(is_encrypted=bool(opened.workspace.codec.cipher) and any(map(encrypted_value, ledgers)))


@handles
def vet_suite_path(service: Service, request: VetSuitePath) -> None:
    file.refuse_other_file(Path(request.path))


@handles
def save_suite(service: Service, request: SaveSuite) -> SuiteSaved:
    asked, path = service.held(request.check, Asked), Path(request.path)
    if request.accept and asked.is_stale:
        raise ForkpointError(
            "The code has changed since this check, so its outputs are not today's. Run the check again."
        )
    asked.compare_as(request.setup)
    export = service.debugger._suite_export(request.encrypt)
    saved = saving.save(
        _ended(asked), path, export, service.progress, accept=request.accept, encrypt=request.encrypt
    )
    return _record(path, saved)


@handles
def forecast_suite(service: Service, request: ForecastSuite) -> CheckForecast:
    plan = OpenSuite(service.opened, _open_path(service)).plan
    around = Selection(plan.threads, {task.node for task in plan.tasks}, plan.allowed, with_failed=True)
    return forecast_of(replace(plan, likely=make_plan(service.opened, around, service.progress).likely))


@handles
def start_suite(service: Service, request: StartSuite) -> str:
    suite = OpenSuite(service.opened, _open_path(service), request.allow)
    setup = CheckSetup(suite.comparison.compare, "\n".join(suite.comparison.ignore), request.at_once)
    return begin(service, CheckChoice(), setup, lambda progress: suite.plan, suite.store_reads)


@handles
def accept_suite(service: Service, request: AcceptSuite) -> SuiteSaved:
    path = _open_path(service)
    return _record(path, saving.accept(_ended(service.held(request.check, Asked)), path))
