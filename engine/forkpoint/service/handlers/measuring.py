"""Tables of many runs or calls: repeats, and the totals of tokens, time and cost."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.history import batches, outcomes, spending, timeline, totals
from forkpoint.history.batches import Group
from forkpoint.history.prices import in_dollars
from forkpoint.running import repeat
from forkpoint.service.handlers.runs import options_of
from forkpoint.service.requests.measuring import (
    AddUpUsage,
    CallsAsCsv,
    CancelRepeats,
    FollowRepeats,
    ForecastRuns,
    ListBatches,
    ListedBatch,
    RepeatOutcome,
    RepeatsAsCsv,
    RepeatsState,
    StartRepeats,
    TotalsAsCsv,
    UsageTotal,
    UsageTotals,
)
from forkpoint.service.service import Service, handles
from forkpoint.values.csv_text import csv_of
from forkpoint.values.plain import shorten

_WIDTH = 240
_TOTALS = 200


@handles
def start_repeats(service: Service, request: StartRepeats) -> str:
    repeats = service.snapshot(request.place)._launch_repeats(request.count, options_of(request.setup))
    return repeats.id


@handles
def forecast_runs(service: Service, request: ForecastRuns) -> str:
    cost = spending.of_runs(service.point(request.place), request.count)
    if cost.dollars is None:
        return f"{cost.as_forecast}. It takes an earlier run from here whose model has a known price."
    return f"{cost.as_forecast}, going by what has run from here before."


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
        spent=str(spending.of_steps(history, batch.step_ids)),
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
    return csv_of(["snapshot", *columns], ([end, *map(row.get, columns)] for end, row in rows.items()))


def _as_text(name: str, total: totals.Total, step_id: str) -> UsageTotal:
    def text(column: str, form: Callable[[Any], str] = "{:,}".format) -> str:
        amount = getattr(total, column)
        if amount is None:
            return "unknown"
        if column != "seconds" and not total.model_calls:
            return ""
        return f"≥ {form(amount)}" if column in total.partial.split(", ") else form(amount)

    return UsageTotal(
        name,
        step_id,
        model_calls=total.model_calls,
        tool_calls=total.calls - total.model_calls,
        input_tokens=text("input_tokens"),
        cached_tokens=text("cached_tokens"),
        output_tokens=text("output_tokens"),
        reasoning_tokens=text("reasoning_tokens"),
        seconds=text("seconds", "{:,.2f}".format),
        cost=text("cost", in_dollars),
        weight=(total.input_tokens or 0) + (total.output_tokens or 0),
    )


@handles
def add_up_usage(service: Service, request: AddUpUsage) -> UsageTotals:
    history, by = service.opened.history(request.thread, is_urgent=True), request.by
    calls = totals.call_rows(history)
    if not calls:
        return UsageTotals()
    found = totals.totals(history, by, service.thread(request.thread).branch_names)
    shown = [*found]
    if len(shown) > _TOTALS:
        by_size = sorted(found, key=lambda key: (found[key].cost or 0, found[key].input_tokens or 0))
        shown = by_size[: -_TOTALS - 1 : -1]
    names = {
        step.id: f"{', '.join(step.nodes) or step.kind}: {step.summary}"
        for step in (timeline.timeline(history) if by == "step" else ())
    }
    return UsageTotals(
        rows=tuple(_as_text(names.get(key, key), found[key], key if by == "step" else "") for key in shown),
        whole=_as_text("Whole thread", totals.Sum().plus(calls).total, ""),
        left_out=len(found) - len(shown),
        unpriced=tuple(sorted({row.name for row in calls if row.kind == "model" and row.cost is None})),
        has_apps_steps=any(not step.ours for step in timeline.timeline(history)),
    )


@handles
def totals_as_csv(service: Service, request: TotalsAsCsv) -> str:
    history, by = service.opened.history(request.thread), request.by
    found = totals.totals(history, by, service.thread(request.thread).branch_names)
    return csv_of((by, *totals.Total._fields), [(name, *total) for name, total in found.items()])


@handles
def calls_as_csv(service: Service, request: CallsAsCsv) -> str:
    return csv_of(totals.CallRow._fields, totals.call_rows(service.opened.history(request.thread)))
