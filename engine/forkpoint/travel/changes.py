"""Two changes to a draft: edit its values, and go to a node."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langgraph.types import Send

from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.graphs.program import node_names, pick
from forkpoint.history.plans import Plan, Work
from forkpoint.history.tasks import tasks_of
from forkpoint.messages import chat
from forkpoint.pregel import checkpoints, layout
from forkpoint.pregel.compat import MISSING
from forkpoint.pregel.routers import static_writes
from forkpoint.travel import given, routing
from forkpoint.travel.draft import Draft
from forkpoint.travel.settings import Settings
from forkpoint.values.diff import differ, same


def edit(draft: Draft, values: Any, settings: Settings) -> None:
    graph, codec, before = draft.graph, draft.codec, draft.state()
    allowed = [*schema.state_channels(graph)]
    if layout.START in draft.values:
        allowed.append(layout.START)
    for name, value in given.by_channel(graph, values, allowed).items():
        if name == layout.START:
            new = given.waiting_input(graph, value, draft.values[name], before, codec)
            if not same(new, draft.values[name]):
                draft.put(name, new)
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


def hand_down(draft: Draft, edit: Mapping[str, Any], settings: Settings) -> None:
    """A subgraph under way has its own copy of the edited keys, and would hand the old values back."""
    if draft.point.graph is None:
        if shared := edit.keys() & checkpoints.versions(draft.checkpoint).keys():
            raise ForkpointError(
                f"A subgraph is under way with its own copy of `{layout.state_key(min(shared))}`, which "
                f'cannot be edited. {draft.point.author.doubt} Use "go to" to start it again first.'
            )
        return
    for name, (old, new) in edit.items():
        if name in draft.graph.channels and name in draft.values:
            if differ(draft.value(name), old, draft.codec):
                inner = ":".join(draft.point.path)
                raise ForkpointError(
                    f"The subgraph `{inner}` is under way and has changed "
                    f"`{layout.state_key(name)}` itself. "
                    f'Edit it inside the subgraph, or "go to" `{inner}` to start that again.'
                )
            draft.put(name, new)
    if draft.edited:
        decide_again(draft, settings)


def _calls_by_id(values: Any, draft: Draft) -> dict[Any, chat.ToolCall]:
    read = [chat.read(draft.codec.thaw(item)) for item in values[-20:]] if type(values) is list else []
    return {call.id: call for message in read if message for call in message.calls}


def _with_edited_calls(draft: Draft, work: Sequence[Work]) -> Iterator[Work]:
    """A `Send` holds one more copy of a tool call. If no router rebuilds it, it is changed here."""
    old = {key: call for value in draft.edited.values() for key, call in _calls_by_id(value, draft).items()}
    new = {key: call for name in draft.edited for key, call in _calls_by_id(draft.value(name), draft).items()}
    for each in work:
        send = draft.codec.freeze(each.value) if old and isinstance(each.value, Send) else None
        copies = [call for call in layout.sent_calls(send.arg) if call["id"] in old] if send else []
        if all(call["id"] in new for call in copies):
            for call in copies:
                call.update(name=new[call["id"]].name, args=new[call["id"]].args)
            yield replace(each, value=send) if copies else each


def take_pending_input(draft: Draft) -> None:
    """An input waits outside the values. It becomes part of them, rather than being lost."""
    if layout.START in draft.values and layout.START in draft.graph.nodes:
        waiting = draft.codec.copy(draft.values[layout.START], runnable=True)
        writes = static_writes(draft.graph, layout.START, waiting)
        draft.write([write for write in writes if layout.is_state(write[0])])
        draft.put(layout.START, MISSING)


def drop_full_joins(draft: Draft, nodes: set[str]) -> None:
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
    take_pending_input(draft)
    drop_full_joins(draft, due)
    deferred = [work for work in routing.plan_of(draft.point).work if not work.held and work.node not in due]
    draft.schedule(Plan((), (*deferred, Work(layout.trigger(node), None, "", "goto"))), only=node)
    draft.restarts = True
