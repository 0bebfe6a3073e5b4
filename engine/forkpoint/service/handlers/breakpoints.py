"""The breakpoints and recorded nodes that the workspace keeps for the graph."""

from forkpoint.running import breakpoints
from forkpoint.service.handlers.finding import check_condition
from forkpoint.service.requests.breakpoints import (
    BreakpointList,
    ListBreakpoints,
    PauseWhen,
    SwitchBreakpoint,
)
from forkpoint.service.requests.finding import CheckCondition
from forkpoint.service.service import Service, handles


@handles
def list_breakpoints(service: Service, request: ListBreakpoints) -> BreakpointList:
    kept = service.opened.breakpoints.read()
    return BreakpointList(
        before=tuple(kept.before), after=tuple(kept.after), recorded=tuple(kept.recorded), when=kept.when
    )


@handles
def switch_breakpoint(service: Service, request: SwitchBreakpoint) -> None:
    opened = service.opened
    if request.is_on:
        # A factory's graphs differ in their nodes.
        program = next((each for each in opened.programs if request.node in each.nodes), None)
        nodes = breakpoints.resolved(program or opened.program, request.node)
    else:
        nodes = frozenset({request.node})
    for node in nodes:
        opened.breakpoints.switch(request.kind, node, is_on=request.is_on)


@handles
def pause_when(service: Service, request: PauseWhen) -> None:
    text = request.expression.strip()
    checked = text and check_condition(service, CheckCondition(text, request.thread))
    service.opened.breakpoints.set_condition(checked)
