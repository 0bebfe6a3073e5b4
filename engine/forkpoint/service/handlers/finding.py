"""Finding steps: by text or condition, by a value that they wrote, by node, and beside another branch."""

import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from forkpoint.graphs import code
from forkpoint.graphs.program import node_names
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import blame, compare, lanes, search
from forkpoint.history.point import History, Point
from forkpoint.history.timeline import Step, timeline
from forkpoint.service.handlers.timeline import step_record
from forkpoint.service.handlers.values import change_list
from forkpoint.service.records import Place
from forkpoint.service.requests.finding import (
    BlameValue,
    CompareBranches,
    Findings,
    FoundStep,
    ListOtherEnds,
    NodeCode,
    NodeFacts,
    OtherEnd,
    OtherEnds,
    ReadNode,
    Route,
    SearchSteps,
    SideBySide,
    StepPair,
    ValueHistory,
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


@handles
def search_steps(service: Service, request: SearchSteps) -> Findings:
    history = service.opened.history(request.thread, is_urgent=True)

    def look() -> list[tuple[Step, str]]:
        if request.kind == "condition":
            return [(step, "") for step in search.find(history, request.text)]
        return [(hit.step, f"{hit.key}: {hit.excerpt}") for hit in search.search(history, request.text)]

    found = _remembered(history, "search", (request.kind, request.text), look)
    first = (FoundStep(step_record(step), text) for step, text in found[: request.limit])
    return Findings(tuple(step.id for step, _ in found), tuple(first))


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


def _sources(point: Point, node: str) -> list[code.SourceCode]:
    """A node's code. Where `outer:inner` fits several graphs, that of the one this snapshot lies in."""
    *path, name = node.split(":")
    own = [each.graph for each in point.nesting if each.path == tuple(path) and each.graph]
    graphs = point.history.program.graphs if point.history.program else []
    found = own or [graph for place, graph in graphs if place == tuple(path)]
    bound = [graph.nodes[name].bound for graph in found if name in node_names(graph)]
    return [*dict.fromkeys(source for each in bound for source in code.source_of(each))]


@handles
def read_node(service: Service, request: ReadNode) -> NodeFacts:
    snapshot = service.snapshot(request.place)
    steps = snapshot.thread.steps_of(request.node)
    sources = (
        NodeCode(str(each.file), each.line, each.text) for each in _sources(snapshot._point, request.node)
    )
    return NodeFacts(tuple(sources), tuple(map(step_record, steps[: request.limit])), len(steps))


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


def _route(name: str, steps: Iterable[Step | None]) -> Route:
    made = [step.nodes for step in steps if step and step.kind in ("loop", "act_as")]
    edges = {edge for before, after in itertools.pairwise(made) for edge in itertools.product(before, after)}
    return Route(name, tuple(sorted({node for nodes in made for node in nodes})), tuple(sorted(edges)))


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
    parting = len(result.pairs) if result.divergence is None else result.divergence
    start = max(parting - folds.window("shared", _ALIKE_SHOWN), 0)
    shown = [
        StepPair(
            step_record(pair.left) if pair.left else None,
            step_record(pair.right) if pair.right else None,
            alike=pair.alike,
            is_first_difference=position == result.divergence,
        )
        for position, pair in enumerate(
            result.pairs[start : parting + folds.window("apart", _APART_SHOWN)], start
        )
    ]
    return SideBySide(
        _route(names[0], (pair.left for pair in result.pairs)),
        _route(names[1], (pair.right for pair in result.pairs)),
        tuple(shown),
        change_list(folds, result.changes),
        earlier=start,
        later=len(result.pairs) - start - len(shown),
        is_one_thread=is_one_thread,
    )
