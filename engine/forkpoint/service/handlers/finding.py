"""Finding steps: by text or condition, by a value that they wrote, by node, and beside another branch."""

import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import blame, compare, condition_search, lanes, search, visits
from forkpoint.history.conditions import reads_as_condition
from forkpoint.history.point import History, Point
from forkpoint.history.timeline import Step, timeline
from forkpoint.running import pause_condition
from forkpoint.service.handlers.timeline import step_record
from forkpoint.service.handlers.values import change_list
from forkpoint.service.records import Place
from forkpoint.service.requests.finding import (
    QUIET_PAIRS,
    BlameValue,
    CheckCondition,
    ClassifySearch,
    CompareBranches,
    FindBecameTrue,
    Findings,
    FindMention,
    FoundStep,
    ListOtherEnds,
    OtherEnd,
    OtherEnds,
    Route,
    SearchSteps,
    SideBySide,
    StepPair,
    ValueHistory,
    WatchExpression,
)
from forkpoint.service.service import Service, handles
from forkpoint.values.plain import brief

T = TypeVar("T")

_ALIKE_SHOWN = 2
_APART_SHOWN = 30


def _remembered(history: History, slot: str, key: Hashable, work: Callable[[], T]) -> T:
    """These read a whole thread, so the latest result of each kind is kept until the thread changes."""
    history.refresh(unless_recent=True)
    kept: dict[str, tuple[Hashable, T]] = history.derived("latest findings", dict)
    found = kept.get(slot)
    if found is None or found[0] != key:
        found = kept[slot] = key, work()
    return found[1]


def _holding(history: History, expression: str) -> condition_search.Found:
    return _remembered(history, "condition", expression, lambda: condition_search.find(history, expression))


def _hits(history: History, text: str) -> list[search.Hit]:
    return _remembered(history, "text", text, lambda: [*search.search(history, text)])


@handles
def search_steps(service: Service, request: SearchSteps) -> Findings:
    history = service.opened.history(request.thread, is_urgent=True)
    if request.kind == "condition":
        steps, doubts = _holding(history, request.text)
        first = [FoundStep(step_record(step)) for step in steps[: request.limit]]
        return Findings(tuple(step.id for step in steps), tuple(first), tuple(doubts))
    hits = _hits(history, request.text)
    first = [FoundStep(step_record(hit.step), f"{hit.key}: {hit.excerpt}") for hit in hits[: request.limit]]
    return Findings(tuple(hit.step.id for hit in hits), tuple(first))


@handles
def classify_search(service: Service, request: ClassifySearch) -> str:
    history, text = service.opened.history(request.thread, is_urgent=True), request.text.strip()
    if not reads_as_condition(text, condition_search.known_keys(history)):
        return "text"
    try:
        _holding(history, text)
    except ForkpointError:
        # `report.md` is no mistyped field of `report` in a thread that mentions such a file.
        return "text" if _hits(history, text) else "condition"
    return "condition"


@handles
def find_mention(service: Service, request: FindMention) -> str | None:
    hits = _hits(service.opened.history(request.thread, is_urgent=True), request.text)
    return hits[0].step.id if hits else None


@handles
def find_became_true(service: Service, request: FindBecameTrue) -> str | None:
    step = condition_search.became_true(service.point(request.place), request.expression)
    return step.id if step else None


@handles
def watch_expression(service: Service, request: WatchExpression) -> dict[str, tuple[str, float | None]]:
    watched = service.thread(request.thread).watch(request.expression)
    return {step: (value.text, value.number) for step, value in watched.items()}


@handles
def check_condition(service: Service, request: CheckCondition) -> str:
    opened = service.opened
    history = None if request.thread is None else opened.history(request.thread)
    program = (history and history.program) or opened.loaded.program
    return pause_condition.checked(request.expression, history, program).text


@handles
def blame_value(service: Service, request: BlameValue) -> ValueHistory:
    point, limit = service.point(request.place), request.limit
    revisions = _remembered(
        point.history,
        "blame",
        (point.entry.id, request),
        lambda: blame.revisions(point, request.path, limit + 1),
    )
    shown = (
        FoundStep(
            step_record(each.step._replace(nodes=each.nodes)),
            "removed" if each.value is NOTHING else brief(each.value, 120, point.codec.thaw),
            step_record(each.inner) if each.inner else None,
        )
        for each in revisions[:limit]
    )
    return ValueHistory(tuple(shown), has_more=len(revisions) > limit)


def _tip(point: Point) -> Point:
    history = point.history
    return history.at(history.entry(lanes.tip_below(timeline(history), point.nesting[0].entry.id)))


@handles
def list_other_ends(service: Service, request: ListOtherEnds) -> OtherEnds:
    thread, limit = service.thread(request.place.thread), request.limit
    tip = _tip(service.point(request.place))
    summaries = {step.id: step.summary for step in timeline(tip.history)}
    branches = [
        OtherEnd(Place(thread.id, end), name, summaries[end])
        for end, name in thread.branch_names().items()
        if end != tip.entry.id
    ]
    others = [each for each in service.debugger.threads(limit=limit + 2) if each.id != thread.id]
    return OtherEnds(
        tuple(branches[:limit]),
        hidden_branches=max(len(branches) - limit, 0),
        threads=tuple(OtherEnd(Place(each.id), each.id, each.overview().title) for each in others[:limit]),
        has_more_threads=len(others) > limit,
    )


def _route(name: str, end: Point, steps: Iterable[Step | None]) -> Route:
    made = [step.nodes for step in steps if step and step.kind in ("loop", "act_as")]
    edges = {edge for before, after in itertools.pairwise(made) for edge in itertools.product(before, after)}
    visited = {*itertools.chain(*made), *visits.visits(end), *visits.failed(end)}
    return Route(name, tuple(sorted(visited)), tuple(sorted(edges)))


@handles
def compare_branches(service: Service, request: CompareBranches) -> SideBySide:
    left, right, folds = _tip(service.point(request.place)), service.point(request.other), request.folds
    is_one_thread = request.place.thread == request.other.thread
    if is_one_thread:
        left, right = sorted((left, right), key=lambda end: end.entry.id)
        known = service.thread(request.place.thread).branch_names()
        names = [known.get(end.entry.id, "branch") for end in (left, right)]
    else:
        names = [f"thread {place.thread}" for place in (request.place, request.other)]
    ends = left.entry.id, request.other.thread, right.entry.id
    result = _remembered(left.history, "compare", ends, lambda: compare.compare(left, right))
    shows_quiet = folds.is_open(QUIET_PAIRS)
    pairs = [pair for pair in result.pairs if shows_quiet or not pair.is_quiet]
    parting = next((position for position, pair in enumerate(pairs) if not pair.alike), len(pairs))
    start = max(parting - folds.window("shared", _ALIKE_SHOWN), 0)
    shown = [
        StepPair(
            step_record(pair.left) if pair.left else None,
            step_record(pair.right) if pair.right else None,
            alike=pair.alike,
            is_first_difference=position == parting,
        )
        for position, pair in enumerate(pairs[start : parting + folds.window("apart", _APART_SHOWN)], start)
    ]
    return SideBySide(
        _route(names[0], left, (pair.left for pair in result.pairs)),
        _route(names[1], right, (pair.right for pair in result.pairs)),
        tuple(shown),
        change_list(folds, result.changes),
        earlier=start,
        later=len(pairs) - start - len(shown),
        quiet=sum(pair.is_quiet for pair in result.pairs),
        shows_quiet=shows_quiet,
        is_one_thread=is_one_thread,
    )
