"""The one door through which a user changes history. Each action gives a fork and stores nothing."""

import itertools
from collections.abc import Mapping
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.history import questions, status, summary
from forkpoint.history.plans import Requested
from forkpoint.history.point import Point
from forkpoint.history.questions import Asking
from forkpoint.pregel import layout
from forkpoint.travel import acting, answers, changes
from forkpoint.travel.draft import Draft
from forkpoint.travel.fork import Fork, fork
from forkpoint.travel.fork_request import Redo, Request
from forkpoint.travel.settings import Settings


def edit(point: Point, values: Any, settings: Settings) -> Fork:
    def change(draft: Draft) -> tuple[Requested, str]:
        changes.edit(draft, values, settings)
        waiting = draft.values.get(layout.START)
        return Requested(), f"input = {summary.of_input(waiting, draft.codec)}" if draft.restarts else ""

    return fork(point, Request("edit", change), settings)


def act_as(point: Point, node: str, update: Any, task: str | None, settings: Settings) -> Fork:
    def change(draft: Draft) -> tuple[Requested, str]:
        return acting.act_as(draft, node, update, task, settings), ""

    return fork(point, Request("act_as", change), settings)


def goto(point: Point, node: str, settings: Settings) -> Fork:
    def change(draft: Draft) -> tuple[Requested, str]:
        changes.goto(draft, node)
        name = draft.tasks()[0].node
        return Requested(goto=name), f"go to {name}"

    return fork(point, Request("goto", change), settings)


def replay(point: Point, settings: Settings, *, carries: bool = True, replay_all: bool = False) -> Fork:
    return fork(point, Request("replay", carries=carries, replays_all=replay_all, hidden=True), settings)


def redo(point: Point, task: Redo, settings: Settings) -> Fork:
    return fork(point, Request("replay", redo=task), settings)


def _meant(point: Point, interrupt_id: str | None) -> Asking:
    found = {asking.question.id: asking for asking in questions.askings(point)}
    if not found:
        raise ForkpointError("No node called interrupt() at this snapshot. Use run() to continue it.")
    if interrupt_id is None:
        pending = [key for key, asking in found.items() if asking.question.pending]
        candidates = pending or [item.id for item in questions.interrupts(point)] or [*found]
    else:
        # Ids change with each fork, and a caller may still hold those from before it.
        key = interrupt_id.strip().lower()
        if key not in found:
            key = questions.request_of(point.nesting[0]).get("renamed", {}).get(key, key)
        candidates = [key] if key in found else []
    if len(candidates) != 1:
        listing = ", ".join(f"{key} of {asking.question.asker}" for key, asking in found.items())
        raise ForkpointError(f"Say which interrupt to answer, by its id. This snapshot has: {listing}.")
    return found[candidates[0]]


def answer(
    point: Point,
    values: Mapping[str | None, Any],
    settings: Settings,
    *,
    hidden: bool,
    replay_all: bool = False,
) -> Fork:
    pairs = [(_meant(point, key), point.codec.freeze(value)) for key, value in values.items()]
    for asking, value in pairs:
        answers.check(asking.question, point.codec.copy(value))
        refuse_missing_nodes(asking.point)
        later_ids = {layout.interrupt_id(asking.task.ns, position) for position in range(1, 100)}
        if asking.position is None and asking.question.id in later_ids:
            raise ForkpointError(
                "The source does not give out this node's earlier answers. Replay the step instead."
            )
    if any(questions.in_sequence(one, other) for (one, _), (other, _) in itertools.combinations(pairs, 2)):
        raise ForkpointError(
            "Two of these interrupts come from one node or subgraph, one after the other. "
            "Answer one at a time."
        )
    return fork(point, Request("answer", answers=pairs, replays_all=replay_all, hidden=hidden), settings)


def refuse_missing_nodes(point: Point) -> None:
    """LangGraph would skip such a node without a word."""
    if missing := [node for each in point.nesting for node in status.missing_nodes(each)]:
        raise ForkpointError(
            f"This snapshot is about to run `{missing[0]}`, which the graph no longer has. "
            'If the node was renamed, use "go to" with its new name.'
        )
