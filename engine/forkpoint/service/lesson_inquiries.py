"""The steps of a lesson that bisect, read a prompt, sample it, or continue from a reply.

They concern the first model call of the step that the lesson has come to.
"""

import json
from typing import Any

from forkpoint.api import bisection
from forkpoint.api.thread import Snapshot
from forkpoint.errors import ForkpointError
from forkpoint.history import bisects
from forkpoint.history.conditions import Condition
from forkpoint.prompts import changing, variants
from forkpoint.prompts.variants import Variant
from forkpoint.running import bisect
from forkpoint.service.requests.bisect import BUDGET
from forkpoint.service.requests.lessons import LessonStep

_ENOUGH_SAMPLES = 5


def holds(condition: str, values: Any) -> bool:
    return not condition or Condition(condition).holds(
        values if isinstance(values, dict) else {"messages": values}
    )


def proof(origin: Snapshot, step: LessonStep, prompt_shown: str) -> Snapshot | None:
    """Where the lesson goes on from, if the learner has done this step."""
    thread = origin.thread
    match step.do.kind:
        case "sample":
            return origin if any(_shows(each, step) for each in variants.of_call(origin._point, 0)) else None
        case "bisect":
            ids = [each.step_id for each in bisects.bisects(thread._history) if each.verdict == "found"]
        case "use":
            ledger = origin._point.ledger
            ids = [event.checkpoint_id for event in ledger.layers[0].events(thread.id, [variants.USED])]
        case _:
            ids = [origin.id] if prompt_shown == origin.id else []
    return next(
        (each for each in map(thread.snapshot, ids) if holds(step.check.when, _facts(each, step))), None
    )


def _facts(snapshot: Snapshot, step: LessonStep) -> Any:
    """What a check's condition is about: for `use` the reply, as for `sample`."""
    return {"reply": snapshot.requests()[0]._call.reply} if step.do.kind == "use" else snapshot.values


def _shows(variant: Variant, step: LessonStep) -> bool:
    replies = [each.message for each in variant.samples if each.message]
    if len(replies) < min(_ENOUGH_SAMPLES, json.loads(step.do.value)) or (
        step.do.add and not variant.changed
    ):
        return False
    return all(holds(step.check.when, {"reply": reply}) for reply in replies)


def perform(origin: Snapshot, step: LessonStep) -> Snapshot:
    """Do the step, and give the snapshot to show. A bisect goes on in the background."""
    value = json.loads(step.do.value)
    if step.do.kind == "bisect":
        if not any(bisect.going_on(each.id) for each in bisects.bisects(origin.thread._history)):
            bisection.begin(origin, value, BUDGET, ())
        return origin
    requests = origin.requests()
    if not requests:
        raise ForkpointError(
            f"The lesson asks about a model call, and `{' + '.join(origin.nodes)}` made none."
        )
    request = requests[0]
    if step.do.kind == "sample":
        system = f"{changing.system_text(request._call.prompt)}\n{step.do.add}".strip()
        request.sample(value, system=system if step.do.add else None)
    elif step.do.kind == "use":
        replies = [reply for each in request.variants() for reply in each.replies if reply.message]
        for reply in reversed(replies):
            if holds(step.check.when, {"reply": reply.message}):
                return reply.use()
        raise ForkpointError("No kept sample fits this step. Sample again in the playground.")
    return origin
