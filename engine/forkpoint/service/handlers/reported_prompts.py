"""A step's model request as a whole report."""

import json

from forkpoint.api.request import Request
from forkpoint.api.thread import Snapshot
from forkpoint.errors import ForkpointError
from forkpoint.history.lines import counted
from forkpoint.prompts import neighbours, rebuilding
from forkpoint.prompts.prompt import ModelCall
from forkpoint.service.handlers.commands import part_at, reported_chat, reported_step
from forkpoint.service.handlers.focus import focused
from forkpoint.service.kept_prompts import Rebuilt
from forkpoint.service.requests.reported_prompts import PromptReport, ReportPrompt
from forkpoint.service.service import Service, handles
from forkpoint.values.plain import plain

_WAYS = {"inside": "inside it", "before": "before it", "after": "after it"}


def _last_that_asked(end: Snapshot) -> Snapshot:
    shown = focused(end)
    if neighbours.shows_signs_of_a_call(shown._point):
        return shown
    before = neighbours.nearest(shown._point, ("before",))
    return shown.thread.snapshot(before["before"].id) if before else shown


def _calls(service: Service, snapshot: Snapshot, *, make_calls: bool) -> Rebuilt:
    recorded = rebuilding.recorded(snapshot._point)
    if recorded is not None:
        return Rebuilt(recorded)
    kept = service.prompts.of(snapshot)
    if kept is None or kept.failure or (kept.must_call and make_calls):
        service.prompts.rebuild(snapshot, make_calls=make_calls)
    return service.prompts.of(snapshot) or Rebuilt()


def _none_made(snapshot: Snapshot) -> ForkpointError:
    nearby = neighbours.nearest(snapshot._point, ("inside", "before", "after"))
    others = ", ".join(f"{step.id[-12:]} ({_WAYS[way]})" for way, step in nearby.items())
    remedy = f" These did: {others}." if others else ""
    return ForkpointError(f"The step {snapshot.id[-12:]} made no model request.{remedy}")


def _doubts(call: ModelCall, found: Rebuilt) -> tuple[str, ...]:
    doubts = [*rebuilding.doubts(call, found.calls)]
    if found.must_call:
        doubts.append("The step may make more requests, which only making its last one would show.")
    return tuple(doubts)


@handles
def report_prompt(service: Service, request: ReportPrompt) -> PromptReport:
    snapshot = service.debugger.thread(request.thread).snapshot(request.snapshot)
    if request.snapshot is None:
        snapshot = _last_that_asked(snapshot)
    found = _calls(service, snapshot, make_calls=request.make_calls)
    if found.failure:
        raise ForkpointError(found.failure)
    if not found.calls:
        raise _none_made(snapshot)
    if not 1 <= request.number <= len(found.calls):
        made = counted(len(found.calls), "model request")
        raise ForkpointError(f"There is no request {request.number}. The step made {made}, counted from 1.")
    call = found.calls[request.number - 1]
    asked = Request(snapshot, found.calls, request.number - 1)
    rest = {
        "tools": [vars(tool) for tool in asked.tools],
        "response_format": asked.response_format,
        "parameters": asked.parameters,
    }
    whole = {"messages": asked.messages, "reply": asked.reply, "body": asked.body, **rest}
    return PromptReport(
        step=reported_step(snapshot.step),
        number=request.number,
        count=len(found.calls),
        node=asked.node,
        model=asked.model,
        rebuilt=asked.rebuilt,
        doubts=_doubts(call, found),
        messages=reported_chat(asked.messages),
        reply=next(iter(reported_chat([asked.reply])), None),
        error=call.error or "",
        rest=json.dumps(plain(rest)),
        part=part_at(whole, request.path) if request.path else None,
    )
