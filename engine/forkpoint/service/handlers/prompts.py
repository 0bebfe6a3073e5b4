"""What a step asked its model: which requests are known, and what came before each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from forkpoint.api.thread import Snapshot
from forkpoint.history.task_names import task_name
from forkpoint.history.tasks import tasks_of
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
from forkpoint.values.plain import shorten

_CHOICES = 6
_ABOUT = 80


def _known(service: Service, snapshot: Snapshot) -> Sequence[ModelCall] | None:
    """None where only a rebuild can tell."""
    recorded = rebuilding.recorded(snapshot._point)
    if recorded is not None:
        return recorded
    rebuilt = service.prompts.of(snapshot)
    if rebuilt and not rebuilt.failure:
        return rebuilt.calls
    return None if neighbours.ran_nodes(snapshot.step) else ()


def _choices(snapshot: Snapshot, calls: Sequence[ModelCall], count: int) -> tuple[CallChoice, ...]:
    start = snapshot._point.parent
    tasks = {task.id: task for task in tasks_of(start)} if start else {}
    made = Counter(call.task_id for call in calls)

    def choice(call: ModelCall) -> CallChoice:
        task = tasks.get(call.task_id)
        order = f"call {call.order + 1}" if made[call.task_id] > 1 else ""
        given = task_name(start, task) if start and task and len(made) > 1 else ""
        last = "".join(map(showing.text_of, call.prompt.messages[-1:]))
        return CallChoice(call.node, " · ".join(filter(None, (order, given or shorten(last, _ABOUT)))))

    return tuple(map(choice, calls[:count]))


def _previous(
    service: Service, snapshot: Snapshot, calls: Sequence[ModelCall], number: int
) -> tuple[SincePrevious | None, ModelCall | None]:
    """The task's own call before this one, or else the last that its node made in an earlier step."""
    call = calls[number]
    if own := [each for each in calls[:number] if (each.task_id, each.node) == (call.task_id, call.node)]:
        return SincePrevious(), own[-1]
    for step in neighbours.earlier_runs(snapshot._point, call.node):
        earlier = snapshot.thread.snapshot(step.id)
        since, known = SincePrevious(step_record(step)), _known(service, earlier)
        if known is None:
            return replace(
                since, is_known=False, failure=(service.prompts.of(earlier) or Rebuilt()).failure
            ), None
        if same := [each for each in known if each.node == call.node]:
            return since, same[-1]
    return None, None


@handles
def read_prompt(service: Service, request: ReadPrompt) -> StepPrompts:
    snapshot, folds = service.snapshot(request.place), request.folds
    point, calls, rebuilt = snapshot._point, _known(service, snapshot), service.prompts.of(snapshot)
    outcome = rebuilt or Rebuilt()
    found = StepPrompts(
        "known",
        was_rebuilt=rebuilt is not None,
        failure=outcome.failure,
        lacks_values=outcome.lacks_values,
        question=outcome.question,
    )
    if calls is None and neighbours.asked_a_model(point.history, snapshot.step):
        return replace(found, standing="likely")
    if not calls:
        nearby = tuple(NearbyCall(way, step_record(step)) for way, step in neighbours.nearest(point).items())
        return replace(found, standing="possible" if calls is None else "known", nearby=nearby)
    number = min(max(request.number, 0), len(calls) - 1)
    count = max(folds.window("prompt calls", _CHOICES), number + 1)
    choices = _choices(snapshot, calls, count) if len(calls) > 1 else ()
    shown = shown_prompt(folds, number, calls[number], *_previous(service, snapshot, calls, number))
    return replace(found, choices=choices, hidden=max(len(calls) - count, 0), shown=shown)


@handles
def rebuild_prompts(service: Service, request: RebuildPrompts) -> None:
    service.prompts.rebuild(service.snapshot(request.place), make_calls=request.make_calls)
