"""Apply to source: what would be written to the app's store, and writing it."""

from collections.abc import Sequence

from forkpoint.errors import GoneError
from forkpoint.history.status import due_nodes
from forkpoint.history.timeline import Step
from forkpoint.service.handlers.focus import branch_end
from forkpoint.service.handlers.timeline import step_record
from forkpoint.service.handlers.values import change_list
from forkpoint.service.requests.applying import AppCall, ApplyPlan, ConfirmApply, LastSteps, PlanApply
from forkpoint.service.service import Service, handles
from forkpoint.travel.apply import Application
from forkpoint.values.plain import brief

_STEPS_SHOWN = 30


def _last(steps: Sequence[Step]) -> LastSteps:
    return LastSteps(tuple(map(step_record, steps[-_STEPS_SHOWN:])), max(len(steps) - _STEPS_SHOWN, 0))


@handles
def plan_apply(service: Service, request: PlanApply) -> ApplyPlan:
    snapshot, folds = branch_end(service.snapshot(request.place)), request.folds
    try:
        handle, plan = request.earlier, service.held(request.earlier, Application)
    except GoneError:
        plan = snapshot.apply_to_source()
        handle = service.hold(plan)
    root = next(iter(snapshot.enclosing), snapshot)
    return ApplyPlan(
        handle=handle,
        destination=plan.destination,
        checkpoints=plan.checkpoints,
        is_encrypted=plan.is_encrypted,
        warnings=tuple(plan.warnings),
        next=due_nodes(root._point),
        calls=tuple(
            AppCall(c.call.name, brief(c.call.args, 200), c.already_ran) for c in root.upcoming_calls()
        ),
        steps=_last(plan.steps),
        left_behind=_last(plan.left_behind),
        changes=change_list(folds, plan.changes),
        inner_changes=tuple((name, change_list(folds, inner)) for name, inner in plan.inner_changes.items()),
    )


@handles
def confirm_apply(service: Service, request: ConfirmApply) -> None:
    service.held(request.handle, Application).confirm(force=request.force)
