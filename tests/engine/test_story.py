"""A thread told as its agent's story: what is folded, grouped, flagged and timed."""

import inspect
import sys
from datetime import timedelta

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import after_model, before_model
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import MessagesState
from langgraph.types import interrupt

from agents.catalog import AGENTS, REQUEST
from agents.model import Scripted, call
from agents.world import balance, restart, search
from forkpoint.demos.catalog import seed_demo
from forkpoint.history import story
from forkpoint.pregel import layout
from forkpoint.project import demo_targets
from graphs import Log, before, build, snapshots


def placed(end, opened=(), **options):
    history = end.thread.snapshot()._point.history
    history.refresh()
    return story.story(
        history, opened if isinstance(opened, dict) else dict.fromkeys(opened, True), **options
    )


def told(end, opened=(), **options):
    return [each.line for each in placed(end, opened, **options)]


def title(line):
    return line.title or "+".join(line.step.nodes) or line.step.kind


def titles(end, opened=(), **options):
    return [*map(title, told(end, opened, **options))]


def badges(line):
    return [badge.text for badge in line.badges]


def groups_of(end):
    return [line for line in told(end) if line.look == "group"]


def revealed(end, snapshot_id):
    return told(end, story.folds_around(end._point.history, [snapshot_id], {}))


def agent(*turns, middleware=()):
    model = Scripted(role="agent", turns=[*turns])
    return create_agent(model, [search, balance, restart], middleware=middleware)


def hook(decorator, name, result=None):
    return decorator(name=name)(lambda state, runtime: result)


@pytest.fixture
def report(debug):
    debugger = debug(next(target for target in demo_targets() if target.name == "report"))
    seed_demo(debugger)
    return [thread.snapshot() for thread in debugger.threads()]


def test_middleware_is_folded_and_the_input_is_one_line_until_all_is_shown(started):
    end = started(agent("Hello", middleware=[hook(before_model, "a"), hook(before_model, "b")]), REQUEST)
    assert titles(end) == ["user", "2 middleware steps", "model"]
    assert told(end)[0].summary == '"Please see to it."'
    everything = ["input", "__start__", "a.before_model", "b.before_model", "model"]
    assert titles(end, shows_all=True) == everything


def test_middleware_that_changes_the_messages_or_asks_is_not_folded(started):
    asks = after_model(name="asks")(lambda state, runtime: interrupt("Send it?") and None)
    adds = hook(before_model, "adds", {"messages": [HumanMessage("Be brief.")]})
    end = started(agent("Hello", middleware=[adds, asks, hook(after_model, "idle")]), REQUEST)
    assert titles(end) == ["user", "adds.before_model", "model", "asks.after_model"]
    assert (told(end)[-1].detail, badges(told(end)[-1])) == ('"Send it?"', ["asks"])


def test_steps_that_change_nothing_are_folded_under_their_names_unless_one_has_a_note(debug):
    idle = dict.fromkeys("bcd", lambda state: None)
    end = debug(build("start>a a>b b>c c>d d>e", idle).compile()).start({"log": []})
    assert [(title(line), line.summary) for line in told(end)][2] == ("3 quiet steps", "b, c, d")
    before(end, "e").set_note("look here")
    assert titles(end) == ["input", "a", "2 quiet steps", "d", "e"]


@pytest.mark.parametrize("name", ["deep", "supervisor", "approval", "functional"])
def test_every_snapshot_of_a_real_agent_gets_its_own_line_once_it_is_wanted(name, opened):
    _, end = opened(AGENTS[name].graph, *AGENTS[name].answers)
    ledger = end._point.ledger
    for key in (key for ns in {"", *ledger.namespaces()} for key in ledger.entries(ns)):
        assert key in [line.id for line in revealed(end, key) if line.step]


def test_parallel_subagents_are_separate_groups_with_task_calls_tokens_and_outcome(opened):
    _, end = opened(AGENTS["deep"].graph)
    researcher, ops = groups_of(end)
    assert (researcher.title, researcher.summary, badges(researcher)) == (
        "researcher",
        "2 tool calls · 45 tokens",
        ["done"],
    )
    assert (ops.title, ops.summary, badges(ops)) == (
        "ops",
        "3 tool calls · 45 tokens",
        ["1 failed call", "done"],
    )
    assert ops.detail.startswith('"check kafka" → "Operated')
    assert "→ task(researcher), task(ops)" in [line.summary for line in told(end)]
    inside = [each.line for each in placed(end, [ops.fold]) if each.lane]
    assert (inside[0].title, inside[0].summary) == ("task", '"check kafka"')
    assert {line.step.agents for line in inside if line.step} == {("ops",)}


def test_a_node_that_is_a_subgraph_has_one_line_and_nested_ones_nest(debug):
    inner = build("start>deepest").compile()
    middle = build("start>middle", {"middle": inner}).compile()
    end = debug(build("start>outer", {"outer": middle}).compile()).start({"log": []})
    assert titles(end) == ["input", "outer"]
    (step,) = end.thread.steps_of("outer:middle:deepest")
    lines = placed(end, story.folds_around(end._point.history, [step.id], {}))
    assert [(each.lane, title(each.line)) for each in lines if each.line.look != "input"] == [
        (0, "outer"),
        (1, "middle"),
        (2, "deepest"),
    ]


def test_a_failed_subagent_is_open_at_its_failing_call_and_stays_in_view_after_a_retry(report):
    failed = report[1]
    last = told(failed)[-1]
    assert (last.title, badges(last)) == ("read_prices", ["error"]) and "contact us" in last.detail
    assert [badges(group) for group in groups_of(failed)] == [["done"], ["failed"]]
    assert not [line for line in told(failed) if line.badges and "Middleware" in title(line)]
    failed.run()
    assert "contact us" in groups_of(failed)[1].detail


def test_a_closed_group_tells_of_the_loop_inside_it(report):
    assert badges(groups_of(report[0])[2]) == ["loop", "5 failed calls", "done"]


def test_older_subgraphs_of_a_long_thread_are_read_only_when_opened(debug, app, monkeypatch):
    monkeypatch.setattr(story, "GROUPS_READ", 2)
    graph = build("start>a a>b b>c c>d", dict.fromkeys("abcd", build("start>inner").compile())).compile()
    own = app(graph)
    own.run({"log": []})
    end = debug(graph, own.path).thread("t").snapshot()
    assert [line.look for line in told(end)] == ["input", "step", "step", "group", "group"]
    assert told(end)[1].id not in end._point.ledger._metadata
    assert len([ns for ns in end._point.ledger._links if ns]) == 2
    assert titles(end, [told(end)[1].fold])[:4] == ["input", "a", "input", "inner"]


def test_equal_calls_in_a_row_are_a_loop_whose_later_rounds_are_folded(started):
    end = started(agent(*[[call("restart", service="db")]] * 5, "Gave up"), REQUEST)
    assert [(title(line), badges(line)) for line in told(end)] == [
        ("user", []),
        ("model", ["loop ×5"]),
        ("4 more calls like that", ["4 failed calls"]),
        ("tools", ["1 failed call"]),
        ("model", []),
    ]
    assert titles(end, [told(end)[2].fold]).count("tools") == 5


@pytest.mark.parametrize(
    ("queries", "flags"),
    [("ababab", ["loop ×3"] * 2), ("aa", []), ("abc", []), ("abacad", []), ("baaab", ["loop ×3"])],
)
def test_only_three_rounds_of_the_same_calls_make_a_loop(debug, queries, flags):
    end = debug(agent(*([call("search", query=query)] for query in queries), "Done")).start(REQUEST)
    assert [text for line in told(end) for text in badges(line)] == flags


def test_the_same_call_for_each_of_three_requests_is_no_loop(debug):
    end = debug(agent([call("balance", account="a")], "Done")).start(REQUEST).run(REQUEST).run(REQUEST)
    assert [line for line in told(end) if line.badges] == []


CALL = {"name": "search", "args": {"query": "x"}, "id": "c1"}


@pytest.mark.parametrize(
    ("fields", "flag"),
    [
        ({"invalid_tool_calls": [{**CALL, "args": "{", "error": None}]}, "malformed call"),
        ({"response_metadata": {"finish_reason": "length"}}, "cut off"),
    ],
)
def test_a_flawed_reply_is_marked(started, fields, flag):
    nodes = {"model": lambda state: {"messages": [AIMessage("", **fields)]}}
    end = started(build("start>model", nodes, MessagesState).compile(), REQUEST)
    assert badges(told(end)[-1]) == [flag]


def test_a_call_that_closes_the_run_is_not_marked(started):
    nodes = {"model": lambda state: {"messages": [AIMessage("", tool_calls=[CALL])]}}
    end = started(build("start>model", nodes, MessagesState).compile(), REQUEST)
    assert badges(told(end)[-1]) == []


def test_a_call_lacks_its_result_only_on_the_branch_that_went_on_without_it(debug, app):
    graph = agent([call("search", query="x")], "Done")
    own = app(graph)
    own.run(REQUEST, interrupt_before=["tools"])
    waiting = debug(graph, own.path).thread("t").snapshot()
    assert [line for line in told(waiting) if line.badges] == []
    waiting.run()
    own.run(REQUEST)
    assert [title(line) for line in told(waiting) if "no result" in badges(line)] == ["user"]


def test_branches_keep_their_labels_as_they_grow_and_each_can_be_folded(debug):
    end = debug(build("start>a a>b b>c").compile()).start({"log": []})
    other = before(end, "b").edit({"x": 1}).run()
    grown = end.edit({"x": 2})
    assert end.thread.branch_names() == {other.id: "branch 2", grown.id: "branch 1"}
    second, first = (line for line in told(end) if line.look == "branch")
    assert (second.title, first.title) == ("branch 2", "branch 1")
    assert [line.id for line in told(end) if line.badges] == [other.id, grown.id]
    closed = told(end, {second.fold: False, first.fold: False})
    assert [*map(title, closed)] == ["input", "a", "branch 2", "branch 1"]
    assert (closed[2].id, closed[2].summary) == (other.id, '3 steps · log += ["c"]')
    assert story.folds_around(end._point.history, [other.parent_id], {second.fold: False}) == [second.fold]


def test_branches_may_nest_deeper_than_python_recurses(debug, app):
    own = app(build("start>a").compile())
    own.run({"log": []})
    config = own.graph.get_state(own.config).config
    for _ in range(120):
        own.graph.update_state(config, {"x": 1}, "a")
        config = own.graph.update_state(config, {"x": 2}, "a")
    end = debug(own.graph, own.path).thread("t").snapshot()
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 100)
    try:
        assert max(each.lane for each in placed(end)) == 120
    finally:
        sys.setrecursionlimit(limit)


@pytest.mark.parametrize("is_tip", [False, True])
def test_a_batch_of_repeats_is_one_line_that_opens_to_its_runs(debug, is_tip):
    graph = build("start>a a>b").compile(interrupt_before=["b"] if is_tip else [])
    start = before(debug(graph).start({"log": []}), "b")
    ends = start.repeat(4).index
    assert [line.look for line in told(start)] == ["input", "step", "batch", "step"][: 3 if is_tip else 4]
    batch = told(start)[2]
    assert batch.title.startswith("4 repeats")
    assert {line.id for line in told(start, [batch.fold]) if line.look == "branch"} == {*ends}
    assert ends[2] in [line.id for line in revealed(start, ends[2]) if line.step]


def timed(end):
    return [title(line) for line in told(end) if line.seconds is not None]


def test_a_step_is_timed_unless_the_thread_waited_for_an_input_or_an_answer(started):
    nodes = {"ask": lambda state: {"log": [interrupt("Go on?")]}}
    end = started(build("start>a a>ask ask>b", nodes).compile(), {"log": []}).answer("yes")
    first, second = (each.step.time for each in snapshots(end.thread)[1:3])
    assert told(end)[1].seconds == (second - first).total_seconds()
    assert "b" in timed(end) and "input" not in timed(end) and "answer" not in timed(end)


def test_the_wait_at_a_pause_is_not_taken_for_the_next_steps_time(debug, app):
    graph = build("start>a a>b b>c").compile(interrupt_before=["b"])
    own = app(graph)
    own.run({"log": []})
    own.run(None)
    assert timed(debug(graph, own.path).thread("t").snapshot()) == ["a", "c"]


def test_a_long_gap_counts_only_if_the_app_did_not_pause_there(debug, app, monkeypatch):
    graph = build("start>a a>b b>c").compile()
    own = app(graph)
    own.run({"log": []}, interrupt_before=["b"])
    own.run(None)
    end = debug(graph, own.path).thread("t").snapshot()
    began, ids = end.step.time, [step.id for step in end.thread.timeline()]
    monkeypatch.setattr(layout, "time_of", lambda key: began + timedelta(hours=ids.index(key)))
    assert timed(end) == ["a", "c"]


def test_an_edit_of_a_lists_item_is_not_told_as_setting_the_list(debug):
    class Notes(Log):
        notes: list

    end = debug(build("start>a", state=Notes).compile()).start({"notes": []})
    assert end.edit({"notes": ["x"]}).step.summary == 'notes[0] = "x"'


def test_a_reply_in_another_chat_does_not_go_on_without_a_result(debug):
    class Chats(MessagesState):
        planning: list

    nodes = {
        "plan": lambda state: {"planning": [AIMessage("", tool_calls=[CALL])]},
        "reply": lambda state: {"messages": [AIMessage("Done")]},
    }
    end = debug(build("start>plan plan>reply", nodes, Chats).compile()).start(REQUEST)
    assert badges(told(end)[-1]) == []


def test_a_subgraphs_line_has_each_flaw_once(started):
    nodes = {
        "model": lambda state: {"messages": [AIMessage("", tool_calls=[CALL])]},
        "reply": lambda state: {"messages": [AIMessage("Done")]},
    }
    inner = build("start>model model>reply", nodes, MessagesState).compile()
    end = started(build("start>inner", {"inner": inner}, MessagesState).compile(), REQUEST)
    assert badges(told(end)[-1]) == ["no result", "done"]


def test_a_question_for_agent_inbox_goes_by_its_action(started):
    nodes = {"review": lambda state: interrupt([{"action_request": {"action": "send", "args": {}}}])}
    end = started(build("start>review", nodes).compile(), {})
    assert told(end)[-1].detail == "review: approve send?"
