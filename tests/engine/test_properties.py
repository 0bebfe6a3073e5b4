"""Random graphs and random actions, from fixed seeds, against the four promises."""

import random
import sqlite3
from contextlib import closing

import pytest
from langchain_core.messages import HumanMessage
from langgraph.graph import START

import internals
from forkpoint import ForkpointError
from forkpoint.values.codec import Codec
from forkpoint.values.skimming import Skimmer
from graphs import snapshots
from random_graphs import finish_in_app, recorded, with_inner


def finish(snapshot):
    """Run to the end, giving every question the same answer."""
    snapshot = snapshot.run()
    while snapshot.next:
        pending = [question for question in snapshot.questions if question.pending]
        assert snapshot.error is None
        snapshot = snapshot.answer("yes", pending[0].id) if pending else snapshot.run()
    return snapshot


def facts(snapshot):
    fresh = snapshot.thread.snapshot(snapshot.id)
    return fresh.values, fresh.next, fresh.parent_id, fresh.nodes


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
        assert {*snapshot.nodes} == {task.node for task in internals.made_by(snapshot)}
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
            node = rng.choice([n for n in start.next if n != START] or internals.graph_nodes(start))
            preview = start.act_as(node, {"total": 100}, preview=True)
            assert preview.values["total"] >= start.values["total"] + 100 - 9
        elif action == "goto":
            node = rng.choice(
                start.nodes if start.nodes and START not in start.nodes else internals.graph_nodes(start)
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
        tip = internals.outermost(made)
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
