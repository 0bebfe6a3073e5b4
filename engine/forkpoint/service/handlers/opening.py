"""Opens what a front names."""

import json

from forkpoint.api.debugger import Debugger
from forkpoint.errors import ForkpointError
from forkpoint.project import demo_targets, targets
from forkpoint.service.requests.opening import Opening, Ready
from forkpoint.service.service import Service, handles


def debugger_for(opening: Opening) -> Debugger:
    is_demo = opening.graph is None and bool(opening.name)
    listed = targets(opening.graph) if opening.graph else demo_targets()
    target = next((each for each in listed if each.name == opening.name), None)
    if opening.name and target is None:
        raise ForkpointError(f"{opening.graph} no longer has the graph `{opening.name}`. Pick another.")
    settings = {"context": json.loads(opening.context), "configurable": json.loads(opening.configurable)}
    debugger = Debugger(
        target,
        opening.db,
        opening.workspace,
        store=opening.store,
        headers=opening.headers or None,
        trace=opening.trace,
        tolerant=opening.tolerant,
        **settings,
    )
    if is_demo:
        from forkpoint.demos.catalog import seed_demo

        seed_demo(debugger)
        debugger._configure(**settings)
    return debugger


@handles
def ready(service: Service, request: Ready) -> None:
    """That there is a service is the answer."""
