"""Acts as a node: applies an update as its output, and works out what is pending afterwards."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from langgraph.types import Command, Send

from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.graphs.program import node_names, pick
from forkpoint.graphs.schema import NOTHING
from forkpoint.graphs.topology import edges_of, reaches
from forkpoint.history import status
from forkpoint.history.plans import Plan, Requested, Work
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, continuations, is_open, tasks_of
from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.pregel.routers import static_writes
from forkpoint.travel import given, routing
from forkpoint.travel.changes import drop_full_joins, take_pending_input
from forkpoint.travel.draft import Draft
from forkpoint.travel.settings import Settings
from forkpoint.values.conform import conform


def _output(draft: Draft, node: str, update: Any) -> Any:
    """The update as the node would have returned it."""
    graph, codec = draft.graph, draft.codec
    if isinstance(update, Command):
        targets = [update.goto] if isinstance(update.goto, str | Send) else [*update.goto]
        if update.graph or update.resume is not None:
            raise ForkpointError(
                "Only a Command's `update` and `goto` can be given. Act on the graph that is meant."
            )
        names = [*node_names(graph), layout.END]
        onward = [
            Send(pick("node", t.node, names), t.arg) if isinstance(t, Send) else pick("node", t, names)
            for t in targets
        ]
        return Command(update=_output(draft, node, update.update), goto=onward)
    if update is None or not hasattr(graph, "builder"):
        return codec.copy(update, runnable=True)
    allowed = schema.input_channels(graph) if node == layout.START else [*schema.state_channels(graph)]
    parts = given.by_channel(graph, update, allowed).items()
    found = {name: given.update(graph, name, value, draft.value(name), codec) for name, value in parts}
    return found.get(layout.ROOT, found)


def _replaced(point: Point, node: str, output: Any, task_id: str | None, done: list[Task]) -> list[Task]:
    """The pending tasks whose place the update takes."""
    own = [task for task in tasks_of(point) if task.node == node and task.path not in status.held(point)[0]]
    if task_id is not None:
        if not (own := [task for task in own if task.id == task_id]):
            raise ForkpointError(
                f"`{node}` has no pending task `{task_id}` here. Pick one of the snapshot's tasks."
            )
        return own
    own = [task for task in own if task not in done] or own
    update = output.update if isinstance(output, Command) else output
    lists = [
        value
        for value in (update.values() if isinstance(update, dict) else [update])
        if isinstance(value, list)
    ]
    answered = {message.call_id for value in lists for item in value if (message := chat.read(item))}
    return [
        t for t in own if t.send and any(call["id"] in answered for call in layout.sent_calls(t.send.arg))
    ] or own


def _recorded_commands(point: Point, node: str) -> list[Work] | None:
    """Where the node went when it really ran from here, or None if it never did."""
    ran = [task for task in tasks_of(point) if task.node == node and task.finished]
    if ran:
        edges = edges_of(point.graph) if point.graph else []
        declared = {edge.end for edge in edges if (edge.start, edge.kind) == (node, "command")}
        return [
            replace(work, reason="command")
            for work in routing.routes_of(point, ran)
            if work.reason == "command" or (work.reason == "unsure" and work.node in declared)
        ]
    return next(
        (found for c in continuations(point) if (found := _recorded_commands(c, node)) is not None), None
    )


def _commands_for(draft: Draft, node: str, plan: Plan, is_pending: bool) -> list[Work]:
    """The successors of a node that has no edges and was given no `Command`."""
    if not is_pending and node in plan.makers:
        return [
            replace(work, held=False) for work in plan.work if (work.by, work.reason) == (node, "command")
        ]
    if (recorded := _recorded_commands(draft.point, node)) is not None:
        return recorded
    edges = [edge for edge in edges_of(draft.graph) if edge.start == node]
    choices = [edge.end for edge in edges]
    if any(edge.kind != "command" for edge in edges) or choices in ([], [layout.END]):
        return []
    if len(choices) > 1:
        raise ForkpointError(
            f"`{node}` chooses its successor with Command(goto=...). Say which: {', '.join(choices)}."
        )
    return [Work(layout.trigger(choices[0]), None, node, "command")]


def _step_completed(plan: Plan, node: str, due: set[str], siblings: list[Task], work: list[Work]) -> Plan:
    """The node was the step's last unfinished one, so all that the step's tasks asked for is due."""
    waiting = [replace(each, held=False) for each in plan.work if each.held or each.node not in due]
    makers = (*(name for name, _ in plan.done), *(task.node for task in siblings), node)
    return Plan(tuple(dict.fromkeys(makers)), (*waiting, *work))


def _one_of_several(plan: Plan, node: str, replaced: list[Task], work: list[Work]) -> Plan:
    """Other tasks of the step are still to run, and the node's successors wait for them."""
    acted = [name for name, _ in plan.done]
    others = [each if each.held else replace(each, by="", reason="earlier") for each in plan.work]
    return Plan(
        tuple(dict.fromkeys([*acted, node])),
        (*others, *(replace(each, held=True) for each in work)),
        (*plan.done, *((task.node, task.send) for task in replaced)),
    )


def _once_more(plan: Plan, node: str, work: list[Work], *, has_goto: bool) -> Plan:
    """The node made this snapshot. It routes anew, but its `Command(goto)` stands unless one is given."""
    is_held = any(node == name for name, _ in plan.done)
    stands = [each for each in plan.work if each.by != node or (each.reason == "command" and not has_goto)]
    new = [replace(each, held=is_held) for each in work if each.reason != "command" or has_goto]
    return replace(plan, work=(*stands, *new))


def _overtaking(draft: Draft, plan: Plan, node: str, due: set[str], work: list[Work]) -> Plan:
    """The node is neither pending nor a maker. It replaces its own lane's work, and other lanes go on."""
    edges, origins = edges_of(draft.graph), {*plan.makers}
    after = reaches(edges, node, origins)
    lane = {other for other in due if other in after or node in reaches(edges, other, origins)} or due
    drop_full_joins(draft, lane)
    done = tuple(task for task in plan.done if task[0] not in lane) if due - lane else ()
    others = [each for each in plan.work if (each.by in dict(done) if each.held else each.node not in lane)]
    return Plan((node,), (*others, *work), done)


def act_as(draft: Draft, node: str, update: Any, task_id: str | None, settings: Settings) -> Requested:
    """Gives the node's exact name, and the update as it was applied."""
    graph, point, codec = draft.graph, draft.point, draft.codec
    node = pick("node", node, graph.nodes)
    before, plan, tasks = draft.state(), routing.plan_of(point), tasks_of(point)
    output = _output(draft, node, update)
    if node == layout.START and layout.START in draft.values and isinstance(output, Mapping | None):
        waiting = codec.copy(draft.values[layout.START], runnable=True)
        output = {**waiting, **(output or {})} if isinstance(waiting, Mapping) else output or waiting
    elif node != layout.START:
        take_pending_input(draft)
    applied: Requested = codec.freeze(
        {"update": output.update, "goto": output.goto} if isinstance(output, Command) else {"update": output}
    )
    held, carrying = status.held(point)[0], is_open(point)
    done = [task for task in tasks if task.path in held or (carrying and task.finished)]
    replaced = _replaced(point, node, output, task_id, done)
    siblings = [task for task in done if task not in replaced and task.path not in held]
    writes = static_writes(graph, node, output)
    own = [write for write in writes if not routing.is_route(write[0])]
    work = routing.static_work(graph, node, writes)
    work += [] if isinstance(output, Command) else _commands_for(draft, node, plan, bool(replaced))
    due = {task.node for task in tasks}
    draft.completed = bool(replaced) and all(task in replaced or task in done for task in tasks)
    if draft.completed:
        results = [(t.path, [(w.channel, codec.runnable(w.blob)) for w in t.output]) for t in siblings]
        ordered = sorted([*results, (replaced[0].path, own)], key=lambda result: result[0])
        state_writes = [write for _, result in ordered for write in result if layout.is_state(write[0])]
        draft.write(state_writes, ran=due & graph.nodes.keys())
    else:
        draft.write(own)
    _check_result(draft, before)
    draft.step += 1
    decided = routing.ask(draft, node, settings, output if isinstance(output, dict) else None)
    work += decided
    if draft.completed:
        plan = _step_completed(plan, node, due, siblings, [*routing.routes_of(point, siblings), *work])
    elif replaced:
        plan = _one_of_several(plan, node, replaced, work)
    elif node in plan.makers:
        plan = replace(plan, work=tuple(routing.settle_doubts(point, plan.work, node, decided, settings)))
        plan = _once_more(plan, node, work, has_goto=isinstance(output, Command))
    else:
        plan = _overtaking(draft, plan, node, due, work)
    arrived = [each for each in plan.work if each.reason == "join" and not each.held]
    for each in arrived:
        draft.arrive(each)
    draft.schedule(replace(plan, work=tuple(each for each in plan.work if each not in arrived)))
    return Requested(node=node) | applied


def _check_result(draft: Draft, before: Mapping[str, Any]) -> None:
    graph, codec = draft.graph, draft.codec
    for name, old in draft.edited.items():
        hint = schema.state_hint(graph, name)
        if draft.value(name) is not NOTHING and not schema.holds_messages(hint, graph.channels[name]):
            conform(draft.value(name), hint, old, (layout.state_key(name),), codec)
    given.check_model(graph, before, draft.state(), codec)
