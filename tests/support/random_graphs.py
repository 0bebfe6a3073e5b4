"""Random graphs from a seed, and threads that an app recorded with them."""

import operator
import random
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from features import delta


def extend(items, batches):
    return [*items, *(item for batch in batches for item in batch)]


class State(TypedDict):
    total: Annotated[int, operator.add]
    peak: Annotated[int, lambda old, new: max(old, new)]
    trail: Annotated[list, delta(extend, snapshot_frequency=4)]
    mode: int


def random_graph(rng, depth=0):
    """A chain of stages, each of a random shape. Every node is deterministic."""
    builder, names = StateGraph(State), (f"n{depth}_{n}" for n in range(99))

    def node(action=None):
        name, weight = next(names), rng.randint(1, 5)
        plain = lambda s: {"total": weight, "peak": s["total"] % 7, "trail": [name]}  # noqa: E731
        builder.add_node(name, action or plain)
        return name

    last = START
    for _ in range(rng.randint(2, 4 - depth)):
        shape = rng.choice(
            ["plain", "router", "lanes", "send", "ask", "command", *["subgraph"] * (depth < 2)]
        )
        end = node()
        if shape == "router":
            sides = [node(), node()]
            builder.add_conditional_edges(last, lambda s, sides=sides: sides[s["mode"] % 2], sides)
            feeders = sides
        elif shape == "lanes":
            short, long, longer = node(asking(1) if rng.random() < 0.4 else None), node(), node()
            builder.add_edge(last, short).add_edge(last, long).add_edge(long, longer).add_edge(
                [short, longer], end
            )
            feeders = []
        elif shape == "send":
            # After a "go to" it gets the state instead of a number.
            worker = node(lambda n: {"total": n, "trail": [f"sent {n}"]} if type(n) is int else None)
            builder.add_conditional_edges(
                last, lambda s, w=worker: [Send(w, n) for n in range(1 + s["mode"] % 3)], [worker]
            )
            feeders = [worker]
        elif shape == "command":
            builder.add_edge(last, node(lambda s, end=end: Command(update={"total": 2}, goto=end)))
            feeders = []
        else:
            inner = random_graph(rng, depth + 1) if shape == "subgraph" else asking(rng.randint(1, 2))
            feeders = [node(None if shape == "plain" else inner)]
            builder.add_edge(last, feeders[0])
        for feeder in feeders:
            builder.add_edge(feeder, end)
        last = end
    return builder.add_edge(last, END).compile()


def asking(times):
    return lambda state: {"trail": [interrupt(n) for n in range(times)]}


def with_inner(found):
    for snapshot in found:
        yield snapshot
        for node in {task.node for task in snapshot.tasks}:
            yield from with_inner(each for each in snapshot.inner(node) if snapshot in each.enclosing[-1:])


def finish_in_app(own, input):
    result = own.run(input)
    while "__interrupt__" in result:
        result = own.run(Command(resume={item.id: "yes" for item in result["__interrupt__"]}))
    return result


def recorded(seed, app):
    rng = random.Random(seed)
    own = app(random_graph(rng))
    finish_in_app(own, {"mode": rng.randint(0, 5), "total": 0})
    return rng, own
