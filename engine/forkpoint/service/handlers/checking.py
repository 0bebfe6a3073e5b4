"""Checking many threads: the forecast, the run, and its verdicts in groups."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from forkpoint.api import picking
from forkpoint.checking.grouping import Group, grouped
from forkpoint.checking.ignoring import for_every_item
from forkpoint.checking.plan import CheckPlan
from forkpoint.checking.planning import Selection, make_plan
from forkpoint.checking.variant import Carried
from forkpoint.checking.verdict import Verdict
from forkpoint.errors import GoneError
from forkpoint.prompts.difference import digest
from forkpoint.running.store_reads import StoreReads
from forkpoint.service.checks import Asked, comparison_of
from forkpoint.service.handlers.playground import variant_at
from forkpoint.service.handlers.values import change_list
from forkpoint.service.records import Folds, Place, Progress
from forkpoint.service.requests.checking import (
    CheckChoice,
    CheckForecast,
    CheckOffer,
    CheckSetup,
    CheckState,
    FollowCheck,
    ForecastCheck,
    OfferCheck,
    PlannedNode,
    ShowVerdict,
    StartCheck,
    StopCheck,
    VariantPlace,
    VerdictDiff,
    VerdictGroup,
    VerdictRow,
)
from forkpoint.service.service import Service, handles

_GROUPS, _ROWS = 20, 10


@dataclass(frozen=True)
class _Forecast:
    choice: CheckChoice
    standing: object
    plan: CheckPlan


def _standing(service: Service) -> object:
    """A forecast holds for as long as this stays the same."""
    return service.opened.generation, service.opened.allowed_tools()


def _carried(service: Service, place: VariantPlace) -> Carried | None:
    return picking.carried(variant_at(service, place.call, place.variant))


def selection_of(service: Service, choice: CheckChoice) -> Selection:
    return replace(
        picking.picked(service.debugger, choice.threads, choice.search, choice.limit),
        nodes=None if choice.variant else choice.nodes or None,
        allow=choice.allow,
        with_failed=choice.with_failed,
        variant=_carried(service, choice.variant) if choice.variant else None,
    )


def plan_of(
    service: Service, choice: CheckChoice, forecast: str = "", progress: Progress | None = None
) -> CheckPlan:
    """The forecast's own plan, if that still holds."""
    try:
        known = service.held(forecast, _Forecast)
        if (known.choice, known.standing) == (choice, _standing(service)):
            return known.plan
    except GoneError:
        pass
    return make_plan(service.opened, selection_of(service, choice), progress or service.progress)


def begin(
    service: Service,
    choice: CheckChoice,
    setup: CheckSetup,
    plan: Callable[[Progress], CheckPlan],
    store_reads: StoreReads | None = None,
) -> str:
    """Gives the id under which the service holds it as an `Asked`."""
    asked = Asked(service.opened, choice, setup)
    asked.begin(plan, store_reads)
    service.latest_check = service.hold(asked)
    return service.latest_check


@handles
def offer_check(service: Service, request: OfferCheck) -> CheckOffer:
    nodes = dict.fromkeys(node for program in service.opened.programs for node in program.nodes)
    return CheckOffer((*nodes,), (*service.debugger.allowed_tools,), service.latest_check)


def forecast_of(plan: CheckPlan, handle: str = "") -> CheckForecast:
    tasks, calls = Counter(task.node for task in plan.tasks), Counter[str]()
    for task in plan.tasks:
        calls[task.node] += len(plan.likely_of(task).uses)
    return CheckForecast(
        id=handle,
        threads=len(plan.threads),
        tasks=len(plan.tasks),
        summary=plan.summary,
        cost=plan.likely_cost,
        nodes=tuple(PlannedNode(node, count, calls[node]) for node, count in tasks.items()),
        needs=(*plan.needs,),
        notes=(*plan.notes,),
    )


@handles
def forecast_check(service: Service, request: ForecastCheck) -> CheckForecast:
    comparison_of(request.setup)
    plan = plan_of(service, request.choice)
    return forecast_of(plan, service.hold(_Forecast(request.choice, _standing(service), plan)))


@handles
def start_check(service: Service, request: StartCheck) -> str:
    choice = request.choice
    return begin(
        service, choice, request.setup, lambda heard: plan_of(service, choice, request.forecast, heard)
    )


@handles
def stop_check(service: Service, request: StopCheck) -> None:
    service.held(request.check, Asked).stop()


def _place(verdict: Verdict) -> Place:
    return Place(verdict.thread_id, verdict.step_id)


def _group(group: Group, folds: Folds) -> VerdictGroup:
    part = f"check group {digest(repr(group))}"
    is_open = folds.is_whole or folds.is_open(part)
    shown = group.verdicts[: folds.window(part, _ROWS)] if is_open else ()
    return VerdictGroup(
        part=part,
        outcome=group.outcome,
        kind=group.kind,
        node=group.node,
        label=group.label,
        count=len(group.verdicts),
        threads=len(group.threads),
        rows=tuple(VerdictRow(each.number, _place(each), each.node, each.brief) for each in shown),
        hidden=len(group.verdicts) - len(shown) if is_open else 0,
    )


@handles
def follow_check(service: Service, request: FollowCheck) -> CheckState:
    asked = service.held(request.check, Asked)
    asked.compare_as(request.setup)
    # Asked first, so that a check which is called done is read with all its verdicts.
    status, check = asked.status, asked.check
    if check is None or status == "planning":
        return CheckState(status, *asked.planned, "", asked.choice, asked.setup, problem=asked.problem)
    verdicts = check.verdicts
    found = grouped(verdicts)
    shown = found[: request.folds.window("check groups", _GROUPS)]
    return CheckState(
        status=status,
        done=len(verdicts),
        total=check.total,
        summary=check.summary,
        choice=asked.choice,
        setup=asked.setup,
        groups=tuple(_group(group, request.folds) for group in shown),
        hidden=len(found) - len(shown),
        notes=(*(check.notes if status != "running" else ()), *check.plan.notes),
        needs=(*check.needs,),
        is_stale=asked.is_stale,
    )


@handles
def show_verdict(service: Service, request: ShowVerdict) -> VerdictDiff:
    asked = service.held(request.check, Asked)
    asked.compare_as(request.setup)
    if asked.check is None or request.number not in asked.check.results:
        raise GoneError(f"This check has no verdict number {request.number}.")
    verdict = asked.check.verdict(request.number)
    return VerdictDiff(
        place=_place(verdict),
        node=verdict.node,
        outcome=verdict.outcome,
        label=verdict.label,
        detail=verdict.detail,
        changes=change_list(request.folds, verdict.changes),
        ignorable=tuple({each.path: for_every_item(each.segments) for each in verdict.changes}.items()),
    )
