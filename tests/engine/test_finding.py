"""Search, watch, blame, compare, calls, recorded replay, repeat, regression checks and notes."""

import itertools
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from langgraph.graph import END

from forkpoint import ForkpointError
from forkpoint.demos import approval, support
from forkpoint.history import batches
from graphs import before, build, snapshots, texts
from weather_agent import weather_agent


@pytest.fixture
def refund(started):
    return started(support.graph, {"messages": ["Please refund order 1002."]})


def test_conditions_find_steps_and_where_they_became_true(refund):
    thread = refund.thread
    assert [step.nodes for step in thread.find(" order.total < 0 ")] == [
        ("subtract_coupon",),
        ("add_tax",),
        ("pricing",),
        ("decide",),
        ("reply",),
    ]
    assert refund.became_true("order.total < 0").nodes == ("pricing",)
    assert len(thread.find("any('nothing' in m.content.lower() for m in messages)")) == 1
    assert thread.find("messages[9].content") == []
    totals = thread.watch("order.total")
    assert [totals[step.id].number for step in thread.timeline()] == [None] * 3 + [120.0] + [-1518.0] * 3


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("order.total <", "invalid syntax"),
        ("messages.clear()", "`clear` cannot be called"),
        ("order.__class__", "is not data"),
        ("open('x')", "`open` cannot be called"),
        ("(lambda: 1)", "Lambda is not supported"),
        ("order.total < 'a'", "fails at every step"),
        ("9 ** 9 ** 9", "cannot be used"),
    ],
)
def test_an_expression_can_only_read(refund, expression, cause):
    with pytest.raises(ForkpointError, match=cause):
        refund.thread.find(expression)


def test_text_is_found_at_the_step_that_brought_it_in(refund):
    assert [hit.step.nodes for hit in refund.thread.search("NOTHING to")] == [("reply",)]
    assert refund.thread.search("1500")[0].key == "coupon"
    edited = refund.edit({"customer": "Straße"})
    assert [hit.step.id for hit in refund.thread.search("STRASSE")] == [edited.id]


def test_blame_names_the_step_the_node_and_the_step_inside(refund):
    assert refund.blame("coupon").nodes == ("find_coupon",)
    assert refund.blame("order.item").nodes == ("find_order",)
    latest, first = refund.revisions("order['total']")
    assert (latest.value, latest.inner.nodes, first.value) == (-1518.0, ("add_tax",), 120.0)
    with pytest.raises(ForkpointError, match="never held `nope`"):
        refund.blame("nope")


def test_blame_follows_a_message_that_moved(refund):
    swapped = refund.edit({"messages": refund.values["messages"][::-1]})
    assert swapped.blame("messages[0].content").id == refund.id
    assert swapped.blame("messages").id == swapped.id


def test_branches_and_threads_are_compared(debug):
    debugger = debug(support.graph)
    wrong, twin = debugger.start("Refund 1002"), debugger.start("Refund 1002")
    result = wrong.compare(before(wrong, "pricing").edit({"coupon": 15}).run())
    assert (result.divergence, result.pairs[4].left, result.pairs[4].right.kind) == (4, None, "edit")
    assert [pair.left.nodes for pair in result.pairs[5:]] == [pair.right.nodes for pair in result.pairs[5:]]
    assert ("refund", 0.0, 115.5) in [(c.path, c.before, c.after) for c in result.changes]
    assert (wrong.compare(twin).divergence, wrong.compare(twin).changes) == (None, [])


def test_calls_hold_the_exact_prompt_and_add_up(debug):
    paused = debug(approval.graph).start("What is the weather in LA?")
    paused.run().name_branch("=first")
    end = paused.run()
    (call,) = end.calls()
    assert [message.type for message in call.input] == ["system", "human", "ai", "tool"]
    assert (call.input[0].text, call.output.text) == (approval.PROMPT, texts(end)[-1])
    assert call.parameters["tools"][0]["function"]["name"] == "search"
    assert end.thread.totals("node").calls.to_dict() == {"action": 2, "llm": 3}
    by_branch = end.thread.totals("branch")
    assert by_branch.calls.to_dict() == {"branch 2": 3, "=first": 3}
    assert by_branch.input_tokens["=first"] == paused.calls()[0].input_tokens + call.input_tokens


def test_a_sources_usage_comes_from_its_messages(debug, app):
    own = app(approval.graph)
    own.run({"messages": [approval.SystemMessage("hi")]})
    thread = debug(None, own.path).thread("t")
    used = thread.snapshot().values["messages"][-1].usage_metadata
    assert thread.totals().output_tokens.to_dict() == {"llm": used["output_tokens"]}


def test_a_tool_node_answers_from_the_recording_or_pauses(started):
    ran = []
    end = started(weather_agent(ran, "Oslo", "Rome"), {"messages": ["go"]})
    replayed = before(end, "model").run(recorded=["tools"])
    assert (texts(replayed), len(ran)) == (texts(end), 2)
    assert end.thread.snapshot(replayed.parent_id).step.mark == "recorded"
    past = before(end, "tools", "tools")
    edited = past.edit(past.changed_at({"messages[1].tool_calls[0].args.city": "Lima"}))
    assert [each.already_ran for each in edited.upcoming_calls()] == [False, True]
    paused = edited.run(recorded=["tools"])
    assert (paused.status.detail, len(ran)) == ("nothing recorded matches tools", 2)
    assert (texts(paused.run())[-1], ran[2:]) == ("Results: mild in Lima; mild in Rome", ["Lima"])
    assert texts(past.run(recorded=["tools"])) == texts(end)


def test_any_node_answers_from_the_recording_while_its_input_is_unchanged(started):
    calls = []
    end = started(build("start>a a>pay pay>b", calls=calls).compile(), {"x": 0})
    assert (before(end, "a").run(recorded=["pay"]).values, calls.count("pay")) == (end.values, 1)
    assert (before(end, "a").edit({"x": 1}).run(recorded=["pay"]).next, calls.count("pay")) == (("pay",), 1)


def test_repeats_run_at_once_and_are_grouped(debug):
    tosses, together = itertools.count(), threading.Barrier(3, timeout=20)
    builder = build(
        "start>toss", {"toss": lambda s: (together.wait(), {"x": next(tosses) % 3})[1], "win": None}
    )
    builder.add_conditional_edges("toss", lambda s: END if s["x"] else "win")
    start = debug(builder.compile()).start({"x": 9}, pause_before=["toss"])
    repeats = start._launch_repeats(6).wait()
    table = repeats.table()
    assert sorted(table.x) == [0, 0, 1, 1, 2, 2]
    assert [start.thread.snapshot(key).values["x"] for key in table.index] == [*table.x]
    groups = batches.by_value(start._point.history, repeats.batch, "x > 0")
    assert [(each.path, each.label, len(each.ends)) for each in groups] == [
        ("toss", "true", 4),
        ("toss → win", "false", 2),
    ]
    assert len(start.repeat(3)) == 3


def test_repeats_can_be_cancelled(debug):
    release = threading.Event()
    start = debug(build("start>a", {"a": lambda s: release.wait() and None}).compile()).start(
        {"x": 0}, pause_before=["a"]
    )
    repeats = start._launch_repeats(50)
    repeats.cancel()
    table = repeats.wait().table()
    release.set()
    assert len(table) <= 8
    assert {*table["_status"]} == {"stopped"}


def test_check_reports_what_todays_code_does_differently(debug, app, monkeypatch):
    own = app(support.graph)
    own.run({"messages": ["Please refund order 1002."]})
    debugger = debug(support.graph, own.path)
    steps = debugger.thread("t").timeline()
    assert [verdict.outcome for verdict in debugger.check(["*"])] == ["same"] * 7
    monkeypatch.setattr(support, "TAX", 0.0)
    monkeypatch.setattr(support, "ORDERS", {})
    failed, different = debugger.check(["add_tax", "find_order"])
    assert (failed.outcome, failed.detail) == ("failed", "KeyError('1002')")
    assert [(c.path, c.before, c.after) for c in different.changes] == [("order.total", -1518.0, -1380.0)]
    assert debugger.thread("t").timeline() == steps


def test_a_saved_test_passes_now_and_fails_when_the_node_changes(debug, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    source = Path(__file__).parents[1].joinpath("support", "shop.py").read_text()
    Path("my_shop.py").write_text(source)
    end = debug("my_shop.py:graph").start({"messages": ["hi '''"], "items": 2}).answer("yes")
    inside = before(end, "taxing").inner("taxing")[-1]
    for number, snapshot in enumerate([*snapshots(end.thread)[2:], inside]):
        assert "forkpoint" not in snapshot.save_as_test(f"checks/test_{number}.py").read_text().lower()

    def outcome():
        return subprocess.run(
            [sys.executable, "-B", "-m", "pytest", "-q", "checks"], capture_output=True, text=True
        ).stdout

    assert "8 passed" in outcome()
    Path("my_shop.py").write_text(source.replace("total + 1", "total + 200"))
    assert "2 failed, 6 passed" in outcome()
    with pytest.raises(ForkpointError, match="File exists"):
        end.save_as_test("checks/test_0.py")


def test_notes_names_and_deleting(debug, app):
    own = app(build("start>a a>b").compile())
    own.run({"x": 0})
    debugger = debug(own.graph, own.path)
    end = debugger.thread("t").snapshot()
    steps = end.thread.timeline()
    kept, doomed = before(end, "a").run(), before(end, "b").edit({"x": 1}).run()
    end.set_note(" as deployed ")
    kept.name_branch("replay")
    assert (end.note, end.thread.branch_names()[kept.id], len(doomed.deletion().steps)) == (
        "as deployed",
        "replay",
        2,
    )
    assert doomed.delete_branch() == before(end, "b").id
    assert (len(end.thread.timeline()), kept.values) == (len(steps) + 2, end.values)
    with pytest.raises(ForkpointError, match="belongs to the source"):
        end.delete_branch()
    end.thread.delete()
    assert (debugger.thread("t").timeline(), end.note) == (steps, "")


def test_blame_sees_a_message_that_was_removed_and_brought_back(refund):
    messages = refund.values["messages"]
    without = refund.edit({"messages": messages[:-1]})
    back = without.edit({"messages": messages[:-2]}).edit({"messages": messages})
    assert [revision.step.id for revision in back.revisions("messages[-1]")] == [
        back.id,
        without.id,
        refund.id,
    ]
