"""Tables of many runs or calls: repeats, and the totals of tokens and time."""

from forkpoint.errors import GoneError
from forkpoint.history import usage
from forkpoint.running.repeat import Repeats
from forkpoint.service.handlers.runs import options_of
from forkpoint.service.requests.measuring import (
    AddUpUsage,
    AreRepeatsDone,
    CallsAsCsv,
    CancelRepeats,
    FollowRepeats,
    RepeatOutcome,
    RepeatsAsCsv,
    RepeatsState,
    StartRepeats,
    UsageTotal,
    UsageTotals,
)
from forkpoint.service.service import Service, handles


@handles
def start_repeats(service: Service, request: StartRepeats) -> str:
    snapshot = service.snapshot(request.place)
    return service.hold(snapshot._launch_repeats(request.count, options_of(request.setup)))


@handles
def follow_repeats(service: Service, request: FollowRepeats) -> RepeatsState:
    repeats = service.held(request.handle, Repeats)
    is_done, groups = repeats.is_done, repeats.outcomes(request.expression)
    outcomes = tuple(
        RepeatOutcome(runs=len(ends), snapshot=ends[0], **outcome._asdict())
        for outcome, ends in groups.items()
    )
    # Waiting raises what kept further runs from starting.
    ends = tuple(repeats.wait().end_ids()) if is_done else ()
    return RepeatsState(repeats.count, repeats.finished, is_done, outcomes, ends)


@handles
def are_repeats_done(service: Service, request: AreRepeatsDone) -> bool:
    try:
        return service.held(request.handle, Repeats).is_done
    except GoneError:
        return True


@handles
def cancel_repeats(service: Service, request: CancelRepeats) -> None:
    service.held(request.handle, Repeats).cancel()


@handles
def repeats_as_csv(service: Service, request: RepeatsAsCsv) -> str:
    rows = service.held(request.handle, Repeats).rows()
    columns = [*dict.fromkeys(key for row in rows.values() for key in row)]
    return usage.csv_of(["snapshot", *columns], ([end, *map(row.get, columns)] for end, row in rows.items()))


@handles
def add_up_usage(service: Service, request: AddUpUsage) -> UsageTotals:
    history = service.opened.history(request.thread, is_urgent=True)
    totals = usage.node_totals(history)
    if totals and request.by == "branch":
        totals = usage.branch_totals(history, service.thread(request.thread).branch_names())
    rows = [(name, *total) for name, total in totals.items()]
    text = usage.csv_of((request.by, *usage.Total._fields), rows)
    return UsageTotals(tuple(UsageTotal(name, *total) for name, total in totals.items()), text)


@handles
def calls_as_csv(service: Service, request: CallsAsCsv) -> str:
    return usage.csv_of(usage.CallRow._fields, usage.call_rows(service.opened.history(request.thread)))
