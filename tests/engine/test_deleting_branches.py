"""Deleting takes one branch and leaves the others as they were. Undo and names follow whole branches."""

import random

import pytest

import internals
from agents.catalog import AGENTS
from forkpoint import ForkpointError
from forkpoint.values.plain import plain
from graphs import before, build, snapshots


def chain():
    return build("start>a a>b b>c").compile()


def ids(thread):
    return [step.id for step in thread.timeline()]


def all_snapshots(thread):
    def within(rows):
        for row in rows:
            yield row.step.id
            yield from within(internals.rows_inside(thread, row.step.id)) if row.step.nested else ()

    return [thread.snapshot(key) for key in dict.fromkeys(within(internals.rows(thread)))]


def seen(thread):
    return {
        s.id: plain([s.values, s.parent_id, s.step.summary, s.diff(), s.note]) for s in all_snapshots(thread)
    }


def tables(thread):
    database = thread._opened.database
    names = ("checkpoints", "writes", "events", "notes", "runs")
    return [database.rows(f"SELECT rowid, * FROM {name} ORDER BY rowid") for name in names]


def test_on_a_shared_step_only_the_branch_of_its_lane_goes(debug):
    end = debug(chain()).start({"x": 0})
    shared, fork = before(end, "a"), before(end, "b")
    other = fork.edit({"x": 1}).run()
    assert [step.nodes for step in shared.deletion().steps] == [("b",), ("c",)]
    assert shared.delete_branch() == fork.id
    assert [*end.thread.branch_names()] == [other.id]
    assert fork.run().values["log"] == ["a", "b", "c"]


def test_on_a_first_row_a_named_branch_that_grew_from_it_stays(started):
    first = before(started(chain(), {"x": 0}), "a").edit({"x": 1})
    end = first.run()
    grown = first.thread.snapshot(end.parent_id).edit({"x": 2}).run()
    grown.name_branch("keep")
    first.delete_branch()
    assert end.id not in ids(first.thread)
    assert internals.names(first.thread) == {grown.id: "keep"}


@pytest.mark.parametrize("place", ["b", "the end"])
def test_after_two_edits_both_go(started, place):
    end = started(chain(), {"x": 0})
    original, fork = ids(end.thread), before(end, "b") if place == "b" else end
    assert fork.edit({"x": 1}).edit({"x": 2}).run().delete_branch() == fork.id
    assert ids(end.thread) == original


def test_a_threads_only_branch_is_not_deleted(debug):
    end = debug(chain()).start({"x": 0})
    for snapshot in snapshots(end.thread):
        with pytest.raises(ForkpointError, match="only branch"):
            snapshot.delete_branch()
    with pytest.raises(ForkpointError, match="preview"):
        end.edit({"x": 1}, preview=True).delete_branch()


def test_one_of_many_repeats_goes(started):
    end = started(chain(), {"x": 0})
    tips = before(end, "b").repeat(3).index
    end.thread.snapshot(tips[1]).delete_branch()
    assert {*end.thread.branch_names()} == {end.id, tips[0], tips[2]}


def test_a_name_holds_for_every_step_of_its_branch_as_it_grows(started):
    end = started(chain(), {"x": 0})
    first = before(end, "a").edit({"x": 1})
    first.name_branch("draft")
    tip = first.run()
    assert (tip.branch_name, end.branch_name, internals.names(end.thread)) == ("draft", "", {tip.id: "draft"})
    end.thread.snapshot(tip.parent_id).name_branch(" final ")
    assert (first.branch_name, internals.names(end.thread)) == ("final", {tip.id: "final"})
    first.name_branch("")
    assert internals.names(end.thread) == {}


def test_a_deleted_branchs_name_does_not_pass_to_another(started):
    first = before(started(chain(), {"x": 0}), "a").edit({"x": 1})
    first.name_branch("mine")
    tip = first.run()
    other = first.edit({"x": 2})
    assert tip.deletion().name == "mine"
    tip.delete_branch()
    assert other.branch_name == ""
    assert (tip.thread.undo_delete().branch_name, other.branch_name) == ("mine", "")


def test_what_grows_from_a_named_tip_and_gets_its_own_name_is_another_branch(started):
    one = before(started(chain(), {"x": 0}), "b").edit({"x": 1}).run()
    one.name_branch("one")
    two = one.edit({"x": 2})
    two.name_branch("two")
    assert internals.names(one.thread) == {one.id: "one", two.id: "two"}
    with pytest.raises(ForkpointError, match="`two` grew from"):
        one.delete_branch()
    assert (two.delete_branch(), internals.names(one.thread)) == (one.id, {one.id: "one"})


def test_undo_goes_back_deletion_by_deletion_also_after_other_work(started):
    end = started(chain(), {"x": 0})
    thread, (one, two) = end.thread, (before(end, "b").edit({"x": x}).run() for x in (1, 2))
    two.set_note("look")
    whole = seen(thread)
    one.delete_branch(), two.delete_branch()
    later = before(end, "a").run()
    assert [thread.undo_delete(), thread.undo_delete(), thread.can_undo_delete] == [two, one, False]
    assert whole.items() < seen(thread).items()
    assert {*thread.branch_names()} == {end.id, one.id, two.id, later.id}
    with pytest.raises(ForkpointError, match="No branch"):
        thread.undo_delete()


def test_undo_is_refused_where_the_step_has_run_again(debug):
    end = debug(chain()).start({"x": 0})
    fork = before(end, "b")
    edited = fork.edit({"x": 1})
    end.delete_branch(), edited.delete_branch()
    again = fork.run()
    end.thread.undo_delete()
    with pytest.raises(ForkpointError, match="has run again"):
        end.thread.undo_delete()
    assert {*end.thread.branch_names()} == {again.id, edited.id}


def test_in_an_import_the_step_of_a_deleted_branch_runs_anew(debug):
    calls = []
    graph = build("start>a a>b", calls=calls).compile()
    end = debug(graph).start({"x": 0})
    before(end, "b").edit({"x": 1})
    imported = debug(graph, workspace="colleague").import_thread(end.thread.export("t.forkpoint"))
    imported.snapshot(imported.snapshot(end.id).delete_branch()).run()
    assert calls == ["a", "b", "b"]


@pytest.mark.parametrize("name", ["deep", "supervisor", "approval"])
def test_on_real_agents_the_others_stay_as_they_were_and_undo_is_exact(debug, name):
    rng = random.Random(name)
    thread = debug(AGENTS[name].graph).start("Please see to it.").thread
    for _ in range(4):
        start = rng.choice([each for each in all_snapshots(thread) if each.next])
        (start.edit({}) if rng.random() < 0.6 else start).run()
    whole, stored = seen(thread), tables(thread)
    for tip in thread.branch_names():
        shown = {step.id for step in thread.snapshot(tip).deletion().steps}
        expected = [key for key in ids(thread) if key not in shown]
        thread.snapshot(tip).delete_branch()
        assert ids(thread) == expected
        assert seen(thread).items() < whole.items()
        assert thread.undo_delete().id == tip
        assert tables(thread) == stored


def test_a_fork_inside_a_subgraph_keeps_the_inner_steps_that_lead_to_it(debug):
    end = debug(build("start>sub", {"sub": build("start>i i>j j>k").compile()}).compile()).start({"x": 0})
    inner = next(each for each in before(end, "sub").inner("sub") if each.next == ("j",))
    edited = inner.edit({"x": 1})
    end.delete_branch()
    assert [change.path for change in edited.diff()] == ["x"]
    assert (edited.run().values["log"], inner.run().values["log"]) == (["i", "j", "k"],) * 2


def test_a_branch_keeps_each_name_that_format_1_put_on_its_steps(debug):
    edit = before(debug(chain()).start({"x": 0}), "b").edit({"x": 1})
    end = edit.run()
    for snapshot, name in ((edit, "cheaper"), (end, "works")):
        end.thread._opened.workspace.set_note(end.thread.id, snapshot.id, "name", name)
    assert end.thread.snapshot(end.id).branch_name == "cheaper / works"
    end.name_branch("final")
    assert end.thread.snapshot(edit.id).branch_name == "final"
