"""The three changes to a draft: edit its values, act as a node, go to a node."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langgraph._internal._typing import MISSING
from langgraph.types import Command, Send

from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.graphs.program import Graph, node_names, pick
from forkpoint.graphs.schema import NOTHING
from forkpoint.graphs.topology import edges_of, reaches
from forkpoint.history import chat, status
from forkpoint.history.diff import same
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, continuations, is_open, tasks_of
from forkpoint.stores import layout
from forkpoint.travel import given, routing
from forkpoint.travel.conform import conform
from forkpoint.travel.draft import Draft, Plan, Work
from forkpoint.travel.settings import Settings


def edit(draft: Draft, values: Any, settings: Settings) -> None:
    graph, codec, before = draft.graph, draft.codec, draft.state()
    takes_input = layout.START in draft.values
    allowed = [*schema.state_channels(graph), *[layout.START] * takes_input]
    for name, value in given.by_channel(graph, values, allowed).items():
        if name == layout.START:
            draft.put(name, codec.freeze(given.new_input(graph, value, before, codec)))
            draft.restarts = True
        elif type(graph.channels[name]).__name__ == "UntrackedValue":
            raise ForkpointError(f"`{name}` is an UntrackedValue, which no checkpoint holds. Leave it out.")
        elif not same(new := given.exact(graph, name, value, draft.value(name), codec), draft.value(name)):
            draft.put(name, new)
    given.check_model(graph, before, draft.state(), codec)
    decide_again(draft, settings)


def decide_again(draft: Draft, settings: Settings) -> None:
    plan = routing.plan_of(draft.point)
    routing.reroute(draft, settings, replace(plan, work=tuple(_with_edited_calls(draft, plan.work))))


def _calls_by_id(values: Any, draft: Draft) -> dict[Any, chat.ToolCall]:
    read = [chat.read(draft.codec.thaw(item)) for item in values[-20:]] if type(values) is list else []
    return {call.id: call for message in read if message for call in message.calls}


def sent_calls(argument: Any) -> list[dict[str, Any]]:
    """The tool calls in a `Send`'s argument, as prebuilt agents pass them to their tool node."""
    inner = argument.get("tool_call", argument) if isinstance(argument, dict) else argument
    items = inner if isinstance(inner, list) else [inner]
    return [item for item in items if isinstance(item, dict) and {"id", "name", "args"} <= item.keys()]


def _with_edited_calls(draft: Draft, work: Sequence[Work]) -> Iterator[Work]:
    """A `Send` holds one more copy of a tool call. If no router rebuilds it, it is changed here."""
    old = {key: call for value in draft.edited.values() for key, call in _calls_by_id(value, draft).items()}
    new = {key: call for name in draft.edited for key, call in _calls_by_id(draft.value(name), draft).items()}
    for each in work:
        send = draft.codec.freeze(each.value) if old and isinstance(each.value, Send) else None
        copies = [call for call in sent_calls(send.arg) if call["id"] in old] if send else []
        if all(call["id"] in new for call in copies):
            for call in copies:
                call.update(name=new[call["id"]].name, args=new[call["id"]].args)
            yield replace(each, value=send) if copies else each


def _take_pending_input(draft: Draft) -> None:
    """An input waits outside the values. It becomes part of them, rather than being lost."""
    if layout.START in draft.values and layout.START in draft.graph.nodes:
        waiting = draft.codec.copy(draft.values[layout.START], runnable=True)
        writes = routing.static_writes(draft.graph, layout.START, waiting)
        draft.write([write for write in writes if layout.is_state(write[0])])
        draft.put(layout.START, MISSING)


def _drop_full_joins(draft: Draft, nodes: set[str]) -> None:
    for name in [name for name in draft.values if layout.is_join(name) and layout.target(name) in nodes]:
        if layout.pulls(draft.checkpoint, {layout.target(name) or "": [name]}):
            draft.put(name, MISSING)


def goto(draft: Draft, node: str) -> None:
    graph = draft.graph
    node = pick("node", node, node_names(graph))
    if layout.trigger(node) not in graph.channels:
        raise ForkpointError(
            "An @entrypoint has one step, so there is nowhere to go to. Replay its input instead."
        )
    due = {task.node for task in tasks_of(draft.point)}
    _take_pending_input(draft)
    _drop_full_joins(draft, due)
    deferred = [work for work in routing.plan_of(draft.point).work if not work.held and work.node not in due]
    draft.schedule(Plan((), (*deferred, Work(layout.trigger(node), None, "", "goto"))), only=node)
    draft.restarts = True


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
        t for t in own if t.send and any(call["id"] in answered for call in sent_calls(t.send.arg))
    ] or own


def _recorded_commands(point: Point, node: str) -> list[Work] | None:
    """Where the node went when it really ran from here, or None if it never did."""
    ran = [task for task in tasks_of(point) if task.node == node and task.finished]
    if ran:
        return [work for work in routing.routes_of(point, ran) if work.reason == "command"]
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


def _same_lane(graph: Graph, node: str, plan: Plan, due: set[str]) -> set[str]:
    """The pending nodes that acting as `node` overtakes. Those of parallel lanes go on."""
    edges, origins = edges_of(graph), {*plan.makers}
    after = reaches(edges, node, origins)
    return {other for other in due if other in after or node in reaches(edges, other, origins)} or due


def act_as(draft: Draft, node: str, update: Any, task_id: str | None, settings: Settings) -> tuple[str, Any]:
    """Gives the node's exact name, and the update as it was applied."""
    graph, point, codec = draft.graph, draft.point, draft.codec
    node = pick("node", node, graph.nodes)
    before, plan, tasks = draft.state(), routing.plan_of(point), tasks_of(point)
    output = _output(draft, node, update)
    if node == layout.START and layout.START in draft.values and isinstance(output, Mapping | None):
        waiting = codec.copy(draft.values[layout.START], runnable=True)
        output = {**waiting, **(output or {})} if isinstance(waiting, Mapping) else output or waiting
    elif node != layout.START:
        _take_pending_input(draft)
    applied = codec.freeze(
        {"update": output.update, "goto": output.goto} if isinstance(output, Command) else {"update": output}
    )
    held, carrying = status.held(point)[0], is_open(point)
    done = [task for task in tasks if task.path in held or (carrying and task.finished)]
    replaced = _replaced(point, node, output, task_id, done)
    siblings = [task for task in done if task not in replaced and task.path not in held]
    writes = routing.static_writes(graph, node, output)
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
        waiting_on = [replace(each, held=False) for each in plan.work if each.held or each.node not in due]
        makers = (*(name for name, _ in plan.done), *(task.node for task in siblings), node)
        plan = Plan(tuple(dict.fromkeys(makers)), (*waiting_on, *routing.routes_of(point, siblings), *work))
    elif replaced:
        plan = Plan(
            (*(name for name in plan.makers if any(name == d for d, _ in plan.done) and name != node), node),
            (
                *(w if w.held else replace(w, by="", reason="earlier") for w in plan.work),
                *(replace(w, held=True) for w in work),
            ),
            (*plan.done, *((task.node, task.send) for task in replaced)),
        )
    elif node in plan.makers:
        earlier = routing.settle_doubts(point, plan.work, node, decided, settings)
        is_held = any(node == name for name, _ in plan.done)
        keeps = [
            w for w in earlier if w.by != node or (w.reason == "command" and not isinstance(output, Command))
        ]
        fresh = [
            replace(w, held=is_held) for w in work if w.reason != "command" or isinstance(output, Command)
        ]
        plan = replace(plan, work=(*keeps, *fresh))
    else:
        overtaken = _same_lane(graph, node, plan, due)
        _drop_full_joins(draft, overtaken)
        goes_on = tuple(task for task in plan.done if task[0] not in overtaken) if due - overtaken else ()
        others = [w for w in plan.work if (w.by in dict(goes_on) if w.held else w.node not in overtaken)]
        plan = Plan((node,), (*others, *work), goes_on)
    arrived = [each for each in plan.work if each.reason == "join" and not each.held]
    for each in arrived:
        draft.arrive(each)
    draft.schedule(replace(plan, work=tuple(each for each in plan.work if each not in arrived)))
    return node, applied


def _check_result(draft: Draft, before: Mapping[str, Any]) -> None:
    graph, codec = draft.graph, draft.codec
    for name, old in draft.edited.items():
        hint = schema.state_hint(graph, name)
        if draft.value(name) is not NOTHING and not schema.holds_messages(hint, graph.channels[name]):
            conform(draft.value(name), hint, old, (layout.state_key(name),), codec)
    given.check_model(graph, before, draft.state(), codec)
