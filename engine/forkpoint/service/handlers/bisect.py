"""Finding the step that decided a bad outcome."""

import math
from collections import Counter
from collections.abc import Iterator

from forkpoint.api import bisection
from forkpoint.history import bisect_rows, bisect_search, bisect_steps, bisects, spending
from forkpoint.history.bisects import Bisect
from forkpoint.history.lines import counted
from forkpoint.history.point import History
from forkpoint.history.prices import Cost
from forkpoint.running import bisect, repeat
from forkpoint.running.permission import tool_names
from forkpoint.service.requests.bisect import (
    BisectForecast,
    BisectState,
    BisectStep,
    ContinueBisect,
    FollowBisect,
    ForecastBisect,
    ListBisects,
    ListedBisect,
    StartBisect,
    StopBisect,
    UntoldRuns,
)
from forkpoint.service.service import Service, handles
from forkpoint.values.plain import shorten

_ALL_STEPS_UP_TO = 40
_STEPS_PRICED = 5
_REASONS = 8


@handles
def start_bisect(service: Service, request: StartBisect) -> str:
    return bisection.begin(
        service.snapshot(request.place), request.condition, request.budget, request.allow
    ).id


@handles
def continue_bisect(service: Service, request: ContinueBisect) -> None:
    if bisect.going_on(request.bisect):
        return
    thread = service.thread(request.thread)
    earlier = bisects.named(service.opened.history(request.thread, is_urgent=True), request.bisect)
    history = thread.snapshot(earlier.end_id)._ready()[0].history
    plan = earlier.plan._replace(budget=bisect.checked_budget(request.budget))
    bisect.Bisecting(history, earlier.id, earlier.end_id, plan, bisection.launcher(thread))


@handles
def stop_bisect(service: Service, request: StopBisect) -> None:
    if live := bisect.going_on(request.bisect):
        live.cancel()


@handles
def forecast_bisect(service: Service, request: ForecastBisect) -> BisectForecast:
    end = bisect_steps.end_of_run(service.point(request.place))
    history = end.history
    steps = [each for each in bisect.suspects_of(end, tool_names(request.allow)) if each.id]
    spread = steps[:: math.ceil(len(steps) / _STEPS_PRICED)]
    costs = [spending.of_runs(history.at(history.entry(each.start_id)), 1) for each in spread]
    # Nothing is priced after the last model call.
    known = [cost.dollars for cost in costs if cost.dollars is not None]
    one = Cost(sum(known) / len(known), costs[0].unpriced) if known else Cost(None, 1)
    runs = min(bisect_search.usual_runs(len(steps)), request.budget)
    most = str(one.times(request.budget)) if known else ""
    return BisectForecast(len(steps), runs, one.times(runs).as_forecast, most)


@handles
def list_bisects(service: Service, request: ListBisects) -> list[ListedBisect]:
    point = service.point(request.place)
    history, end_id = point.history, bisect_steps.end_of_run(point).entry.id
    rows = [*zip(bisects.bisects(history), bisect_rows.as_batches(history), strict=False)][::-1]
    own = [pair for pair in rows if pair[0].end_id == end_id]
    own = own or [pair for pair in rows if end_id in pair[1].step_ids]
    return [ListedBisect(each.id, f"{shorten(each.plan.condition, 60)} · {row.label}") for each, row in own]


def _steps(history: History, found: Bisect) -> Iterator[BisectStep]:
    suspects, answer = found.plan.suspects, found.belief.answer
    tried, skipped = {run.position for run in found.reruns}, 0
    for position, suspect in enumerate(suspects):
        is_listed = suspect.id and (len(suspects) <= _ALL_STEPS_UP_TO or position == answer)
        if not is_listed and position not in tried:
            skipped += bool(suspect.id)
            continue
        own = [run for run in found.reruns if run.position == position]
        good, bad = (tuple(run.end_id for run in own if run.result == result) for result in ("good", "bad"))
        running = sum(run.result == "running" for run in own)
        step, chance = bisects.step_at(history, suspect.id), found.belief.of(position)
        yield BisectStep(
            id=suspect.id,
            name=bisects.name_of(history, suspects, position),
            summary=step.summary if step else "",
            good=good,
            bad=bad,
            untold=len(own) - len(good) - len(bad) - running,
            running=running,
            interval=bisect_search.interval(len(bad), len(good) + len(bad)) if good or bad else None,
            chance="" if found.verdict == "blocked" or chance < 0.01 else _percent(chance),
            is_answer=position == answer and bool(suspect.id),
            skipped=skipped,
        )
        skipped = 0


def _percent(chance: float) -> str:
    """Rounded down, and never to certainty."""
    return f"{min(math.floor(chance * 100), 99)}%"


def _finding(history: History, found: Bisect, *, is_running: bool) -> str:
    sure = _percent(found.confidence)
    name = bisects.name_of(history, found.plan.suspects, found.belief.answer or 0)
    so_far = f"The likeliest so far is {name}, at {sure}." if found.step_id else "No step stands out so far."
    if is_running:
        return so_far
    match found.verdict:
        case "found":
            return (
                f"Decided at {name}: the last step from which a rerun can still end well. Confidence: {sure}."
            )
        case "always bad":
            return (
                "No step decides it: no rerun ended well. Look at the input, the prompts, the code and the "
                f"recorded tool results. Confidence: {sure}."
            )
        case "chance":
            return f"No step decides it: reruns end well by chance, wherever they begin. Confidence: {sure}."
        case "blocked":
            untold = counted(len(found.untold), "run")
            return f"No sure answer: {untold} stopped before the condition could judge. {so_far}"
        case "out of budget":
            return f"The budget ran out before the answer was sure. {so_far}"
        case "unfinished":
            return f"Stopped before the answer was sure. {so_far}"


def _untold(found: Bisect) -> tuple[UntoldRuns, ...]:
    ends = {run.reason: run.end_id for run in found.untold}
    counts = Counter(run.reason for run in found.untold)
    listed = [UntoldRuns(shorten(text, 240), n, ends[text]) for text, n in counts.most_common(_REASONS)]
    if others := counts.total() - sum(each.count for each in listed):
        listed.append(UntoldRuns("other reasons", others, ""))
    return tuple(listed)


@handles
def follow_bisect(service: Service, request: FollowBisect) -> BisectState:
    # Asked first, so that one which is called over is read with all its runs.
    is_live = bisect.going_on(request.bisect) is not None
    history = service.opened.history(request.thread, is_urgent=True)
    found = bisects.named(history, request.bisect)
    is_running = is_live and found.verdict == "unfinished"
    return BisectState(
        condition=found.plan.condition,
        budget=found.plan.budget,
        allow=", ".join(found.plan.allow),
        verdict="running" if is_running else found.verdict,
        finding=_finding(history, found, is_running=is_running),
        runs=len(found.reruns),
        cost=str(spending.spent(history, (run.first_id for run in found.reruns))),
        steps=tuple(_steps(history, found)),
        step=found.step_id,
        bad=found.end_id,
        good=found.good_id,
        untold=_untold(found),
        bad_early=sum(run.result == "bad" and bool(run.reason) for run in found.reruns),
        needs=found.needs,
        problem=repeat.failures.get(found.id, ""),
    )
