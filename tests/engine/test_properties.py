"""Random graphs and random actions, from fixed seeds, against the four promises."""

import operator
import random
import sqlite3
from contextlib import closing
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import HumanMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from forkpoint import ForkpointError
from forkpoint.values.codec import Codec
from forkpoint.values.skimming import Skimmer
from graphs import snapshots


def extend(items, batches):
    return [*items, *(item for batch in batches for item in batch)]


class State(TypedDict):
    total: Annotated[int, operator.add]
    peak: Annotated[int, lambda old, new: max(old, new)]
    trail: Annotated[list, DeltaChannel(extend, snapshot_frequency=4)]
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


def finish(snapshot):
    """Run to the end, giving every question the same answer."""
    snapshot = snapshot.run()
    while snapshot.next:
        pending = [question for question in snapshot.questions if question.pending]
        assert snapshot.error is None
        snapshot = snapshot.answer("yes", pending[0].id) if pending else snapshot.run()
    return snapshot


def with_inner(found):
    for snapshot in found:
        yield snapshot
        for node in {task.node for task in snapshot.tasks}:
            yield from with_inner(each for each in snapshot.inner(node) if snapshot in each.enclosing[-1:])


def facts(snapshot):
    fresh = snapshot.thread.snapshot(snapshot.id)
    return fresh.values, fresh.next, fresh.parent_id, fresh.nodes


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


@pytest.mark.parametrize("seed", range(30))
def test_snapshots_equal_langgraphs_and_replays_end_the_same(seed, app, debug):
    rng, own = recorded(seed, app)
    thread = debug(own.graph, own.path).thread("t")
    found = [*with_inner(snapshots(thread))]
    for snapshot in found:
        place = {"thread_id": "t", "checkpoint_ns": snapshot.step.ns, "checkpoint_id": snapshot.id}
        theirs = own.graph.get_state({"configurable": place})
        assert (snapshot.values, snapshot.next) == (theirs.values, theirs.next)
        assert snapshot.interrupts == theirs.interrupts
        assert {*snapshot.nodes} == {task.node for task in snapshot.made_by}
    assert len(found) == own.connection.execute("SELECT count(*) FROM checkpoints").fetchone()[0]
    ending = own.history()[-1].values
    for snapshot in rng.sample(found, 4):
        assert finish(snapshot).values == ending


def random_action(rng, start):
    """Gives the snapshot that the action made, or None if it was refused for a good reason."""
    action = rng.choice(["edit", "edit", "act_as", "goto", "step", "answer"])
    try:
        if action == "edit":
            asked = {"total": rng.randint(-9, 9), "mode": rng.randint(0, 5), "trail": ["edited"]}
            asked = dict(rng.sample([*asked.items()], rng.randint(1, 3)))
            preview = start.edit(asked, preview=True)
            assert preview.values == start.values | asked
        elif action == "act_as":
            node = rng.choice([n for n in start.next if n != START] or start.graph_nodes())
            preview = start.act_as(node, {"total": 100}, preview=True)
            assert preview.values["total"] >= start.values["total"] + 100 - 9
        elif action == "goto":
            node = rng.choice(
                start.nodes if start.nodes and START not in start.nodes else start.graph_nodes()
            )
            preview = start.goto(node, preview=True)
            assert preview.next == (node,)
        elif action == "answer" and start.questions:
            return start.answer("no", start.questions[-1].id, run=rng.random() < 0.5)
        else:
            return start.run(single_step=True)
    except ForkpointError as refusal:
        assert "is under way and has changed" in str(refusal) or "KeyError('mode')" in str(refusal)
        return None
    shown, made = (preview.values, preview.next), preview.save()
    assert facts(made)[:2] == shown
    return made


@pytest.mark.parametrize("seed", range(100, 130))
def test_actions_store_what_was_asked_and_change_nothing_earlier(seed, app, debug):
    rng, own = recorded(seed, app)
    digest, thread = own.digest(), debug(own.graph, own.path).thread("t")
    known = {snapshot: facts(snapshot) for snapshot in with_inner(snapshots(thread))}
    for _ in range(8):
        if made := random_action(rng, rng.choice([*known][-6:] if rng.random() < 0.5 else [*known])):
            made.run(single_step=True)
            assert {snapshot: facts(snapshot) for snapshot in known} == known
            known |= {snapshot: facts(snapshot) for snapshot in with_inner([made])}
    assert own.digest() == digest


@pytest.mark.parametrize("seed", [*range(200, 215), 235, 312])
def test_the_app_goes_on_from_an_apply_as_forkpoint_would(seed, app, debug, tmp_path):
    rng, own = recorded(seed, app)
    for turn in range(2):
        digest, thread = own.digest(), debug(own.graph, own.path).thread("t")
        earlier = own.history()
        made = rng.choice([each for each in with_inner(snapshots(thread)) if not each.step.ours])
        for _ in range(rng.randint(1, 3)):
            made = random_action(rng, made) or made
        tip = made.outermost
        if not tip.step.ours:
            continue
        plan, shown = tip.apply_to_source(), (tip.values, tip.next)
        # The same branch is finished in a copy of the workspace, which knows nothing of the apply.
        with closing(sqlite3.connect(tmp_path / "workspace" / "workspace.sqlite")) as connection:
            (tmp_path / f"copy-{turn}").mkdir()
            with closing(sqlite3.connect(tmp_path / f"copy-{turn}" / "workspace.sqlite")) as copy:
                connection.backup(copy)
        ending = finish(
            debug(own.graph, own.path, workspace=f"copy-{turn}").thread("t").snapshot(tip.id)
        ).values
        assert own.digest() == digest
        plan.confirm(force=True)
        now = own.history()
        assert now[: len(earlier)] == earlier
        assert (now[-1].config["configurable"]["checkpoint_id"], now[-1].values) == (tip.id, shown[0])
        assert facts(tip)[:2] == shown
        assert finish_in_app(own, None) == ending == own.history()[-1].values


@pytest.mark.parametrize("seed", range(10))
def test_skimming_neighbours_decodes_what_plain_decoding_does(seed):
    rng, codec, messages = random.Random(seed), Codec(), []
    skimmer, skipped = Skimmer(codec, codec.shared), 0
    for number in range(150):
        new = rng.choice([HumanMessage(str(number))] * 20 + ["not an object"])
        place = rng.randrange(len(messages) + 1)
        edits = [messages[:-1], [*messages[:place], new, *messages[place + 1 :]], *[[*messages, new]] * 6]
        messages = rng.choice(edits)
        # A copy of the same bytes elsewhere must not be taken for the list itself.
        decoys = [{}, {"nested": [messages]}, {"bytes": codec.dump(messages)[1]}, {"copy": messages}]
        blob = codec.dump({"channel_values": rng.choice(decoys) | {"messages": messages}})
        skipped += skimmer._cut(blob)[0]
        assert skimmer(blob) == codec.fresh(blob)
    assert skipped > 0
