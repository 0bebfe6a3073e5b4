"""Says in a line each why a changed snapshot is as it is, and what is wrong with its messages."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from forkpoint.graphs.program import qualified, routers_after
from forkpoint.graphs.schema import NOTHING, reducer_name, state_channels
from forkpoint.history import questions, state, status
from forkpoint.history.plans import Reason
from forkpoint.history.point import Point
from forkpoint.history.tasks import tasks_of
from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.running.upcoming import calls_are_due
from forkpoint.travel import routing
from forkpoint.values import diff
from forkpoint.values.plain import brief

_BECAUSE: dict[Reason, str] = {
    "edge": "{by} leads there",
    "join": "{by} leads there",
    "router": "the router after {by} chose it",
    "unsure": "{by} chose it",
    "command": "{by} went there with Command(goto)",
    "goto": "you chose it",
    "earlier": "it was already pending",
}


@dataclass(frozen=True)
class Problem:
    """Something in a chat that model providers refuse."""

    key: str
    text: str


def _values(point: Point) -> Iterator[str]:
    parent, graph, thaw = point.parent, point.graph, point.codec.thaw
    if parent is None or graph is None:
        return
    before, after = state.keyed(parent), state.keyed(point)
    update = questions.request_of(point).get("update")
    for name, channel in state_channels(graph).items():
        key, reducer = layout.state_key(name), reducer_name(channel)
        old, new = before.get(key, NOTHING), after.get(key, NOTHING)
        if not reducer or diff.same(old, new) or chat.is_chat(new, thaw):
            continue
        does = "adds it to" if reducer in ("add", "iadd") else f"({reducer}) combines it with"
        given = update.get(name, NOTHING) if isinstance(update, dict) else NOTHING
        if point.ledger.kind(point.entry) == "edit":
            yield f"{key} is exactly {brief(new, 30, thaw)}: an edit bypasses its reducer"
        elif given is not NOTHING and not diff.same(given, new):
            result, earlier = brief(new, 30, thaw), brief(old, 30, thaw)
            yield f"{key} is {result}, not {brief(given, 30)}: its reducer {does} {earlier}"


def _next(point: Point) -> Iterator[str]:
    plan, due = routing.stored_plan(point), status.next_nodes(point)
    program, root = point.history.program, point.nesting[0].entry.origin
    for node in dict.fromkeys(due) if plan else ():
        work = next((work for work in plan.work if work.node == node), None) if plan else None
        because = (
            _BECAUSE[work.reason].format(by=work.by.strip("_")) if work else "all that it waits for is done"
        )
        if node != layout.START:
            when = ", once this step's other tasks end" if work and work.held else ""
            yield f"next is {node} because {because}{when}"
        if program and root and qualified(point.path, node) in program.gates & {*root.fresh}:
            yield f"the run will pause before {node} first: this change brought that pause in"
    if plan and not due:
        deciders = [n for n in plan.makers if routers_after(point.graph, n)]
        yield "nothing runs next" + (
            f": the router after {deciders[0].strip('_')} chose the end" if deciders else ""
        )
    kept = [task.node for task in tasks_of(point) if task.finished and task.path not in status.held(point)[0]]
    if kept and not point.ledger.children(point.entry):
        totals = Counter(task.node for task in tasks_of(point))
        names = [
            n if count == totals[n] else f"{n} ({count} of {totals[n]})" for n, count in Counter(kept).items()
        ]
        yield f"{', '.join(names)} has finished and will not run again"


def explain(point: Point) -> list[str]:
    return [*_values(point), *_next(point)] if point.entry.is_fork else []


def problems(point: Point) -> list[Problem]:
    found = []
    for key, value in state.keyed(point).items():
        if chat.is_chat(value, point.codec.thaw):
            messages = chat.read_all(map(point.codec.thaw, value))
            # The last message's calls are simply still to run.
            turn = chat.last_said(messages)
            for position, call in chat.unanswered(messages):
                if position != turn or not calls_are_due(point):
                    found.append(Problem(key, f"{key}[{position}] calls {call.name}, and no result follows"))
            found += [Problem(key, f"{key}[{n}] is a result with no call") for n in chat.orphans(messages)]
    return [*dict.fromkeys(found)]
