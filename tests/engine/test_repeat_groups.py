"""How repeats are grouped and labelled, and that the workspace keeps them."""

import itertools

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import MessagesState

from agents import deep
from forkpoint.history import batches, outcomes
from forkpoint.history.outcomes import Outcome
from forkpoint.running import results
from forkpoint.service.records import Place
from forkpoint.service.requests.measuring import FollowRepeats, ListBatches
from forkpoint.service.service import LocalEngine
from graphs import before, build
from tool_loops import refunding

OPENING = "Thank you for getting in touch about your order, which we have looked into with care. " * 4


def replying(*replies):
    """Each run gives the next reply: a text, a tool's name with its arguments, or an error."""
    turns = itertools.cycle(replies)

    def model(state):
        reply = next(turns)
        if isinstance(reply, Exception):
            raise reply
        calls = [] if isinstance(reply, str) else [{"name": reply[0], "args": reply[1], "id": str(id(state))}]
        return {"messages": [AIMessage("" if calls else reply, tool_calls=calls)]}

    return build("start>model", {"model": model}, MessagesState).compile()


def repeated(debugger, count):
    start = debugger.start("hello", "t", pause_before=["model"])
    return start, start._launch_repeats(count).wait().batch


def table(debugger, batch, *grouping):
    return LocalEngine(debugger).ask(FollowRepeats("t", batch.id, *grouping))


@pytest.mark.parametrize("expression", ["", "messages[-1].content", "messages[-1]"])
def test_replies_that_begin_alike_are_told_apart(debug, expression):
    debugger = debug(replying(*[OPENING + "It is denied."] * 4, *[OPENING + "It is approved."] * 3))
    denied, approved = table(debugger, repeated(debugger, 14)[1], expression).outcomes
    assert (len(denied.ends), len(approved.ends)) == (8, 6)
    for outcome, word in ((denied, "denied"), (approved, "approved")):
        assert word in outcome.label
        assert word in outcome.reply + outcome.value


@pytest.mark.parametrize(
    ("replies", "label"),
    [
        ([("refund", {}), ("refund", {}), ("lookup", {})], "6 repeats: 4 refund, 2 lookup"),
        ([("refund", {}), "One", "Two"], "6 repeats: 4 no call, 2 refund"),
        ([("pay", {"to": 1}), ("pay", {"to": 2})], "6 repeats: 3 pay(to=1), 3 pay(to=2)"),
        ([("pay", {"a": 1, "b": 2}), ("pay", {"b": 2, "a": 1})], "6 repeats: 6 alike"),
        (["Yes", "Yes", ValueError("no")], "6 repeats: 4 done, 2 failed"),
        ([*"abcdef"], "6 repeats: 6 different"),
    ],
)
def test_a_batchs_label_says_how_its_runs_differ(debug, replies, label):
    assert repeated(debug(replying(*replies)), 6)[1].label == label


def test_the_reply_can_be_ignored_and_a_mistyped_expression_is_named(debug):
    debugger = debug(replying("One", "Two"))
    _, batch = repeated(debugger, 2)
    assert [len(each.ends) for each in table(debugger, batch, "", True).outcomes] == [2]
    mistyped = table(debugger, batch, "mesages[-1]")
    assert ("Did you mean `messages`" in mistyped.problem, len(mistyped.outcomes)) == (True, 2)


def test_runs_without_a_chat_are_grouped_by_what_they_changed(debug):
    numbers = itertools.cycle([1, 1, 2])
    _, batch = repeated(debug(replying("a")), 1)
    graph = build("start>a", {"a": lambda s: {"x": next(numbers)}}).compile()
    start = debug(graph).start({"x": 0}, pause_before=["a"])
    assert (batch.label, start._launch_repeats(3).wait().batch.label) == (
        "1 repeat",
        "3 repeats: 2 x=1, 1 x=2",
    )


def test_labels_are_distinct_where_texts_part_in_several_places():
    replies = [f"{OPENING}{verdict} {OPENING}{amount}" for verdict in ("yes", "no") for amount in (10, 25)]
    for reply, label in zip(replies, outcomes.labels([Outcome(reply=each) for each in replies]), strict=True):
        assert all(word in label for word in reply.replace(OPENING, "").split())
    assert len({*outcomes.labels([Outcome(reply="a b"), Outcome(reply="a  b")])}) == 2


def test_a_batch_outlives_its_engine_and_an_export(debug, tmp_path):
    graph = replying("Yes", "Yes", "No")
    debugger = debug(graph)
    start, batch = repeated(debugger, 3)
    shown = table(debugger, batch)
    later = start.thread.snapshot(batch.runs[0].id).run("And then?")
    file = start.thread.export(tmp_path / "t.forkpoint")
    debugger.close()
    elsewhere = debug(graph, workspace=tmp_path / "elsewhere")
    elsewhere.import_thread(file)
    for each in (debug(graph), elsewhere):
        assert [found.id for found in LocalEngine(each).ask(ListBatches(Place("t", start.id)))] == [batch.id]
        assert table(each, batch) == shown
        assert later.id not in batches.batches(each.thread("t")._history)[0].step_ids


def test_a_deleted_run_leaves_its_batch(debug):
    start, batch = repeated(debug(replying("Yes")), 3)
    start.thread.snapshot(batch.runs[1].id).delete_branch()
    assert [each.label for each in batches.batches(start.thread._history)] == ["2 repeats: 2 alike"]


def test_repeats_from_inside_a_subagent_belong_to_the_step_around_it(opened):
    _, end = opened(deep.graph)
    inner = end.thread.snapshot(end.thread.search("kafka is down")[0].step.parent_id)
    batch = inner._launch_repeats(2).wait().batch
    assert (batch.start_id, [len(each.ends) for each in batch.groups]) == (inner.enclosing[0].id, [2])
    assert before(end, "model").id not in batch.step_ids


def test_runs_that_differ_only_inside_a_subagent_are_told_apart(debug):
    helper = replying(("refund", {}), ("refund", {}), ("lookup", {}))

    def model(state):
        helper.invoke({"messages": ["Go"]})
        return {"messages": [AIMessage("Done")]}

    _, batch = repeated(debug(build("start>model", {"model": model}, MessagesState).compile()), 3)
    assert batch.label == "3 repeats: 2 model › refund, 1 model › lookup"


def test_a_call_that_a_subgraph_hands_on_counts_once(debug):
    graph = build("start>model", {"model": replying(("refund", {}))}, MessagesState).compile()
    assert [group.outcome.calls for group in repeated(debug(graph), 2)[1].groups] == [(("refund", ""),)]


def test_a_subagents_calls_from_before_the_repeat_are_left_out(opened):
    _, end = opened(deep.graph)
    inner = end.thread.snapshot(end.thread.search("kafka is down")[0].step.parent_id)
    (group,) = inner._launch_repeats(2).wait().batch.groups
    assert [name for name, _ in group.outcome.calls if "›" in name] == ["ops › write_file"]


def test_a_loop_of_calls_is_counted_and_the_path_has_no_middleware(debug):
    assert Outcome(calls=(("a", ""), ("a", ""), ("b", "x=1"))).calls_text == "a() ×2, b(x=1)"
    graph = build("start>a a>Limit.after_model Limit.after_model>b").compile()
    start = debug(graph).start({"x": 0}, pause_before=["a"])
    assert start._launch_repeats(1).wait().batch.groups[0].path == "a → b"


def test_a_run_does_not_read_again_what_the_earlier_repeats_got_from_their_tools(opened, monkeypatch):
    _, end = opened(refunding()[0])
    read, results_at = [], results.results_at

    def counting(point, events):
        read.append(point.entry)
        return results_at(point, events)

    monkeypatch.setattr(results, "results_at", counting)
    start = before(end, "llm")
    for _ in range(6):
        assert [*start.repeat(1)["_status"]] == ["done"]
    ours = [entry.id for entry in read if entry.ours]
    assert len({*ours}) >= 5
    assert max(map(ours.count, ours)) <= 2
