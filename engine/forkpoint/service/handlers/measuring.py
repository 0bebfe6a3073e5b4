"""Tables of many runs or calls: repeats, and the totals of tokens and time."""

from collections.abc import Iterator, Sequence

from forkpoint.errors import ForkpointError
from forkpoint.history import batches, outcomes, usage
from forkpoint.history.batches import Group
from forkpoint.running import repeat
from forkpoint.service.handlers.runs import options_of
from forkpoint.service.requests.measuring import (
    AddUpUsage,
    CallsAsCsv,
    CancelRepeats,
    FollowRepeats,
    ListBatches,
    ListedBatch,
    RepeatOutcome,
    RepeatsAsCsv,
    RepeatsState,
    StartRepeats,
    UsageTotal,
    UsageTotals,
)
from forkpoint.service.service import Service, handles
from forkpoint.values.plain import shorten

_WIDTH = 240


@handles
def start_repeats(service: Service, request: StartRepeats) -> str:
    repeats = service.snapshot(request.place)._launch_repeats(request.count, options_of(request.setup))
    return repeats.id


@handles
def list_batches(service: Service, request: ListBatches) -> list[ListedBatch]:
    root = service.point(request.place).nesting[0]
    own = [batch for batch in batches.batches(root.history) if batch.start_id == root.entry.id]
    return [ListedBatch(batch.id, batch.label) for batch in reversed(own)]


def _outcomes(groups: Sequence[Group]) -> Iterator[RepeatOutcome]:
    texts = [(g.outcome.error, g.outcome.calls_text, g.outcome.reply, g.outcome.value) for g in groups]
    excerpts = [outcomes.apart(column, _WIDTH) for column in zip(*texts, strict=True)]
    for group, own in zip(groups, texts, strict=True):
        error, calls, reply, value = (cut[text] for cut, text in zip(excerpts, own, strict=True))
        yield RepeatOutcome(
            label=group.label,
            ends=group.ends,
            status=group.outcome.status,
            path=shorten(group.path, _WIDTH),
            error=error,
            calls=calls,
            reply=reply,
            value=value,
        )


@handles
def follow_repeats(service: Service, request: FollowRepeats) -> RepeatsState:
    # Asked first, so that a batch which is called done is read with all its runs.
    live = repeat.going_on(request.batch)
    history = service.opened.history(request.thread, is_urgent=True)
    batch, problem = batches.named(history, request.batch), repeat.failures.get(request.batch, "")
    groups = batches.by_calls(batch) if request.ignores_reply else batch.groups
    if request.expression.strip():
        try:
            groups = batches.by_value(history, batch, request.expression)
        except ForkpointError as error:
            problem = str(error)
    return RepeatsState(
        count=live.count if live else len(batch.runs) + batch.under_way,
        finished=len(batch.runs),
        is_done=not live and not batch.under_way,
        outcomes=tuple(_outcomes(groups)),
        problem=problem,
    )


@handles
def cancel_repeats(service: Service, request: CancelRepeats) -> None:
    if live := repeat.going_on(request.batch):
        live.cancel()


@handles
def repeats_as_csv(service: Service, request: RepeatsAsCsv) -> str:
    history = service.opened.history(request.thread, is_urgent=True)
    rows = repeat.rows(history, batches.named(history, request.batch))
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
