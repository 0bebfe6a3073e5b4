"""What a step asked its model: which requests are known, and what came before each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from forkpoint.api.thread import Snapshot
from forkpoint.history.point import History, Point
from forkpoint.history.task_names import task_name
from forkpoint.history.tasks import tasks_of
from forkpoint.history.timeline import agents_of
from forkpoint.prompts import neighbours, rebuilding, showing
from forkpoint.prompts.prompt import ModelCall
from forkpoint.service.handlers.sent import shown_prompt
from forkpoint.service.handlers.timeline import step_record
from forkpoint.service.kept_prompts import Rebuilt
from forkpoint.service.requests.prompts import (
    CallChoice,
    NearbyCall,
    ReadPrompt,
    RebuildPrompts,
    SincePrevious,
    StepPrompts,
)
from forkpoint.service.service import Service, handles
from forkpoint.stepping import holds
from forkpoint.values.plain import shorten

_CHOICES = 6
_ABOUT = 80


def known_calls(service: Service, snapshot: Snapshot) -> Sequence[ModelCall] | None:
    """None where only a rebuild can tell."""
    recorded = rebuilding.recorded(snapshot._point)
    if recorded is not None:
        return recorded
    rebuilt = service.prompts.of(snapshot)
    return rebuilt.calls if rebuilt and not rebuilt.failure else None


def _start(history: History, call: ModelCall) -> Point:
    ns, checkpoint_id = call.start
    return history.at(history.entry(checkpoint_id, ns))


def _own_node(call: ModelCall) -> str:
    return call.node.rpartition(":")[2]


def _choices(history: History, calls: Sequence[ModelCall], count: int) -> tuple[CallChoice, ...]:
    made = Counter(call.task_id for call in calls)
    tasks = Counter(start for start, _ in {(call.start, call.task_id) for call in calls})

    def choice(call: ModelCall) -> CallChoice:
        start = _start(history, call)
        order = f"call {call.order + 1}" if made[call.task_id] > 1 else ""
        rivals = tasks_of(start) if tasks[call.start] > 1 else ()
        given = "".join(task_name(start, task) for task in rivals if task.id == call.task_id)
        last = shorten("".join(map(showing.text_of, call.prompt.messages[-1:])), _ABOUT)
        names = (*agents_of(history, start.entry), _own_node(call))
        return CallChoice(names, " · ".join(filter(None, (order, given or last))))

    return tuple(map(choice, calls[:count]))


def _follows(call: ModelCall, other: ModelCall) -> bool:
    """Tasks that run side by side do not follow each other."""
    if call.start == other.start:
        return call.task_id == other.task_id
    return (call.node, call.start[0]) == (other.node, other.start[0])


def _previous(
    service: Service, snapshot: Snapshot, calls: Sequence[ModelCall], number: int
) -> tuple[SincePrevious | None, ModelCall | None]:
    """The agent's call before this one: in this step, or else the last of its node in an earlier one."""
    call = calls[number]
    if own := [each for each in calls[:number] if _follows(call, each)]:
        return SincePrevious(), own[-1]
    for step in neighbours.earlier_runs(_start(snapshot._point.history, call), _own_node(call)):
        earlier = snapshot.thread.snapshot(step.id)
        since, known = SincePrevious(step_record(step)), known_calls(service, earlier)
        if known is None:
            failure = (service.prompts.of(earlier) or Rebuilt()).failure
            return replace(since, is_known=False, failure=failure), None
        if same := [each for each in known if each.node == call.node and each.start != call.start]:
            return since, same[-1]
    return None, None


@handles
def read_prompt(service: Service, request: ReadPrompt) -> StepPrompts:
    snapshot, folds = service.snapshot(request.place), request.folds
    point, calls, rebuilt = snapshot._point, known_calls(service, snapshot), service.prompts.of(snapshot)
    outcome = rebuilt or Rebuilt()
    found = StepPrompts(
        "known",
        was_rebuilt=rebuilt is not None,
        failure=outcome.failure,
        lacks_values=outcome.lacks_values,
        needs_tool=outcome.needs_tool,
        must_call=outcome.must_call,
    )
    if not calls:
        is_likely = calls is None and neighbours.shows_signs_of_a_call(point)
        ways = neighbours.nearest(point, ("inside",) if is_likely else ("inside", "before", "after"))
        nearby = tuple(NearbyCall(way, step_record(step)) for way, step in ways.items())
        standing = "likely" if is_likely else "possible" if calls is None else "known"
        return replace(found, standing=standing, nearby=nearby)
    number = min(max(request.number, 0), len(calls) - 1)
    count = max(folds.window("prompt calls", _CHOICES), number + 1)
    choices = _choices(point.history, calls, count) if len(calls) > 1 else ()
    shown = shown_prompt(folds, number, calls[number], *_previous(service, snapshot, calls, number))
    shown = replace(shown, doubts=tuple(rebuilding.doubts(calls[number], calls)))
    return replace(found, choices=choices, hidden=max(len(calls) - count, 0), shown=shown)


@handles
def rebuild_prompts(service: Service, request: RebuildPrompts) -> None:
    # Inside, the refusal would be kept as the step's outcome.
    holds.refuse_to_wait()
    service.prompts.rebuild(service.snapshot(request.place), make_calls=request.make_calls)
