"""Why each task is pending, and what a node's routers decide on new values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from langgraph.runtime import Runtime

from forkpoint import background
from forkpoint.errors import DamagedError, ForkpointError, MissingSettingsError
from forkpoint.graphs.code import may_return_command
from forkpoint.graphs.program import Graph, routers_after
from forkpoint.history.plans import Plan, Reason, Work, record_of
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, tasks_of
from forkpoint.history.timeline import step_of
from forkpoint.pregel import checkpoints, layout
from forkpoint.pregel.routers import routers_of, task_config, task_keys
from forkpoint.running.store_layer import LayeredStore
from forkpoint.stepping import holds
from forkpoint.travel.draft import Draft
from forkpoint.travel.restoring import want_of_context
from forkpoint.travel.settings import Settings

_STEPS_LEFT = 10_000


def is_route(channel: str) -> bool:
    return channel == layout.TASKS or layout.target(channel) is not None


def _reason(graph: Graph, by: str, channel: str) -> Reason:
    builder, target = getattr(graph, "builder", None), layout.target(channel)
    if layout.is_join(channel):
        return "join"
    if builder and (by, target) in builder.edges:
        return "edge"
    if not any(
        target is None or not branch.ends or target in branch.ends.values()
        for branch in routers_after(graph, by)
    ):
        return "command"
    return "unsure" if by != layout.START and may_return_command(graph.nodes[by].bound) else "router"


def routes_of(point: Point, tasks: Sequence[Task]) -> list[Work]:
    """The work that these finished tasks asked for, in the order LangGraph applies it."""
    graph, found = point.graph, []
    reasons: dict[tuple[str, str], Reason] = {}
    for task in sorted(tasks, key=lambda task: task.path):
        for write in task.output:
            if graph and is_route(write.channel):
                if (key := (task.node, write.channel)) not in reasons:
                    reasons[key] = _reason(graph, *key)
                found.append(Work(write.channel, point.codec.packed(write.blob), task.node, reasons[key]))
    return found


def stored_plan(point: Point) -> Plan | None:
    return record_of(point.ledger, point.entry).plan


def plan_of(point: Point) -> Plan:
    """Forkpoint's own children record their plan. For LangGraph's it is worked out from the writes."""
    graph, parent, kind = point.graph, point.parent, point.ledger.kind(point.entry)
    if plan := stored_plan(point):
        return plan
    values = checkpoints.values(point.checkpoint)
    present: list[tuple[str, Any]] = [
        (name, None) for name in values if layout.target(name) and not layout.is_join(name)
    ]
    present += [(layout.TASKS, send) for send in layout.sends(point.checkpoint)]
    makers, recorded, waited = step_of(point).nodes, [], set()
    try:
        if parent and (point.entry.is_fork or kind in ("fork", "update")):
            same_work = [task.node for task in tasks_of(parent)] == [task.node for task in tasks_of(point)]
            if same_work and (kind != "update" or not tasks_of(point) or not layout.sends(point.checkpoint)):
                return plan_of(parent)
        elif parent and kind == "loop":
            recorded = routes_of(parent, tasks_of(parent))
            ran = {layout.trigger(task.node) for task in tasks_of(parent) if not task.send}
            waited = checkpoints.values(parent.checkpoint).keys() - ran
    except DamagedError:
        pass
    if graph is None:
        return Plan((), tuple(Work(channel, value, "", "earlier") for channel, value in present))
    if kind == "update" and not makers and present:
        # `update_state` does not record the node it acted as. One node alone may lead to all this work.
        able = [
            n for n in graph.nodes if all(_reason(graph, n, channel) != "command" for channel, _ in present)
        ]
        makers = tuple(able) if len(able) == 1 else ()
    makers = tuple(node for node in makers if node in graph.nodes)
    return Plan(makers, tuple(_attributed(graph, makers, present, recorded, waited)))


def _attributed(
    graph: Graph,
    makers: Sequence[str],
    present: list[tuple[str, Any]],
    recorded: list[Work],
    waited: set[str],
) -> Iterator[Work]:
    senders = [work for work in recorded if work.channel == layout.TASKS]
    senders = senders[::-1] if len(senders) == sum(channel == layout.TASKS for channel, _ in present) else []
    for channel, value in present:
        if channel == layout.TASKS:
            known = [replace(senders.pop(), value=value)] if senders else []
        else:
            known = [
                *dict.fromkeys(replace(work, value=None) for work in recorded if work.channel == channel)
            ]
        if channel != layout.TASKS and channel in waited:
            known.append(Work(channel, value, "", "earlier"))
        guesses = (
            [] if known else [Work(channel, value, node, _reason(graph, node, channel)) for node in makers]
        )
        likeliest = sorted(guesses, key=lambda work: work.reason == "command")[:1]
        yield from known or likeliest or [Work(channel, value, "", "earlier")]


def static_work(graph: Graph, node: str, writes: Sequence[tuple[str, Any]]) -> list[Work]:
    reasons = {channel: _reason(graph, node, channel) for channel, _ in writes if is_route(channel)}
    return [
        Work(channel, value, node, reasons[channel] if reasons[channel] in ("edge", "join") else "command")
        for channel, value in writes
        if channel in reasons
    ]


def ask(draft: Draft, node: str, settings: Settings, output: Any = None) -> list[Work]:
    """Let the node's routers decide on the draft's values. They get a copy and a throwaway store."""
    graph, point = draft.graph, draft.point
    if not (routers := routers_of(graph, node)):
        return []
    root = point.history.program.graph if point.history.program else graph
    limit = int((root.config or {}).get("recursion_limit", _STEPS_LEFT))
    store = LayeredStore(
        graph.store or root.store, point.ledger.scratch(), point.nesting[0].entry, own_step=False
    )
    writes: list[tuple[str, Any]] = []
    runtime = Runtime(context=settings.context_for_routers(root), store=store)
    own = task_keys(graph, node, draft.live(), writes, runtime, step=draft.step, stop=draft.step + limit)
    config = task_config(root, settings.config(point.ledger.thread), own)

    async def decide() -> None:
        with settings.tracing():
            for router in routers:
                await router.ainvoke(output, config)

    holds.refuse_to_wait()
    try:
        with holds.passing_breakpoints():
            background.wait(decide())
    except MissingSettingsError:
        raise
    except (Exception, SystemExit) as error:
        if cause := want_of_context(error, runtime.context, root.context_schema):
            raise ForkpointError(cause) from error
        raise ForkpointError(
            f"The router after `{node}` fails on these values: {settings.scrub(repr(error))}. "
            'Change them, or use "go to" to choose the next node yourself.'
        ) from error
    decided = [Work(channel, draft.codec.freeze(value), node, "router") for channel, value in writes]
    for work in decided:
        if work.node not in graph.nodes:
            raise ForkpointError(
                f'The router after `{node}` chose `{work.node}`, which is no node. Use "go to".'
            )
    return decided


def settle_doubts(
    point: Point, work: Sequence[Work], node: str, decided: list[Work], settings: Settings
) -> list[Work]:
    """Tell a node's `Command(goto)` from its router's choices, which LangGraph stores alike."""
    doubted = {each.node for each in work if each.by == node and each.reason == "unsure"}
    routed = {each.node for each in decided}
    if not doubted <= routed:
        try:
            routed = {each.node for each in ask(Draft(point), node, settings)}
        except ForkpointError:
            routed = doubted
        # A router that now gives another answer for the old values proves nothing.
        routed = routed if routed <= {each.node for each in work if each.by == node} else doubted
    return [
        replace(each, reason="router" if each.node in routed else "command")
        if each.by == node and each.reason == "unsure"
        else each
        for each in work
    ]


def reroute(draft: Draft, settings: Settings, plan: Plan) -> None:
    work = [*plan.work]
    for node in plan.makers:
        if node in draft.graph.nodes and routers_after(draft.graph, node):
            decided = ask(draft, node, settings)
            work = settle_doubts(draft.point, work, node, decided, settings)
            is_held = any(node == done for done, _ in plan.done)
            work = [each for each in work if (each.by, each.reason) != (node, "router")]
            work += [replace(each, held=is_held) for each in decided]
    # LangGraph orders `Send`s by the nodes that made them.
    draft.schedule(replace(plan, work=tuple(sorted(work, key=lambda each: each.by))))
