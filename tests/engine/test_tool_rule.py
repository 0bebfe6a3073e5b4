"""On a thread that an app wrote, no tool acts unless the user has seen the call or allowed the tool."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import Command, RetryPolicy
from pydantic import SecretStr

import internals
from agents.catalog import AGENTS, APPROVAL, REQUEST
from agents.model import Scripted, call
from agents.world import balance, pay, refund, search
from features import APPROVAL_MODES, approval_settings
from forkpoint import ForkpointError
from graphs import before, texts
from tool_loops import changed, first, listed, loop, refunding, results


def test_a_new_call_is_held_and_continuing_runs_it_once(opened, effects):
    graph, model = refunding()
    _, end = opened(graph)
    changed(model, call("refund", order="77"))
    paused = first(end).run()
    assert (paused.status.name, paused.status.detail, effects) == ("paused", 'needs refund("77")', [])
    assert [(each.call.args, each.held) for each in paused.upcoming_calls()] == [({"order": "77"}, True)]
    assert results(paused.run()) == results(first(end).run()) == ["refunded 77"]
    assert effects == ["refund 77"]


def test_a_held_call_takes_a_result_by_hand(opened, effects):
    graph, model = refunding()
    _, end = opened(graph)
    changed(model, call("refund", order="77"))
    given = first(end).run().act_as("tools", {"messages": [{"role": "tool", "content": "made up"}]})
    assert (results(given.run()), effects) == (["made up"], [])
    assert first(end).run().status.detail == 'needs refund("77")'


@pytest.mark.parametrize("allow", ["*", "refund", " Refund ", ["pay", "refund"], "pay, refund"])
def test_allow_runs_a_tool_even_if_it_is_recorded(opened, effects, allow):
    _, end = opened(refunding()[0])
    assert (first(end).run(allow=allow).status.name, effects) == ("done", ["refund 1"])


def test_allow_takes_only_names(opened):
    _, end = opened(refunding()[0])
    with pytest.raises(ForkpointError, match="is no name"):
        first(end).run(allow=True)


def test_a_tool_that_is_always_allowed_makes_new_calls_and_repeats_none(opened, debug, effects):
    graph, model = refunding()
    debugger, _ = opened(graph)
    debugger.allow_tools("refund")
    changed(model, call("refund", order="1"), call("refund", order="77"))
    again = debug(graph, "app.sqlite")
    assert results(first(again.thread("t").snapshot()).run()) == ["refunded 1", "refunded 77"]
    assert effects == ["refund 77"]
    again.disallow_tools("refund")
    assert debugger.allowed_tools == []


def test_an_edited_call_is_listed_and_runs(opened, effects):
    _, end = opened(AGENTS["sync"].graph)
    asked = end.thread.snapshot(end.thread.steps_of("model")[1].id)
    assert listed(asked) == [("pay", {"amount": 70}, True)]
    edited = asked.edit(asked.changed_at({"messages[-1].tool_calls[0].args.amount": 5}))
    assert listed(edited) == [("pay", {"amount": 5}, False)]
    assert (results(edited.run()), effects) == (["[100]", "[ok]", "[30]"], ["pay 5"])


def test_one_recorded_call_can_run_for_real(opened, effects):
    _, end = opened(AGENTS["sync"].graph)
    past = end.thread.snapshot(end.thread.steps_of("model")[0].id)
    past.run(real_calls=[past.upcoming_calls()[0].call.id])
    assert effects == ["balance a"]


def test_an_equal_call_beyond_the_recording_is_new(opened, effects):
    graph, model = loop(ToolNode([balance, pay]), [call("balance", account="a")], [call("pay", amount=70)])
    _, end = opened(graph)
    model.turns.insert(2, [call("balance", account="a")])
    assert (first(end).run().status.detail, effects) == ('needs balance("a")', [])


def test_equal_calls_side_by_side_keep_their_own_results(opened, effects):
    model = Scripted(role="model", turns=[[call("search", query="q")] * 4, "Done"])
    _, end = opened(create_agent(model, [search]))
    assert len({*results(end)}) == 4
    assert [results(first(end).run()) for _ in range(5)] == [results(end)] * 5
    assert effects == []


def test_a_replayed_step_is_marked(opened):
    _, end = opened(refunding()[0])
    replayed = first(end).run()
    assert [step.nodes for step in internals.branch(end.thread, replayed.id) if step.mark == "recorded"] == [
        ("tools",)
    ]


def test_a_thread_started_here_runs_its_tools(debug, effects):
    end = debug(refunding()[0]).start(REQUEST)
    first(end).run()
    assert effects == ["refund 1"] * 2


def test_an_import_is_replayed_like_its_source(opened, debug, effects, tmp_path):
    graph = AGENTS["deep"].graph
    _, end = opened(graph)
    imported = debug(graph, workspace=tmp_path / "other").import_thread(end.thread.export("t.forkpoint"))
    assert (first(imported.snapshot()).run().values["files"], effects) == (end.values["files"], [])


def test_repeat_makes_no_call_that_is_not_allowed(started, effects):
    graph, model = refunding()
    end = started(graph, REQUEST)
    effects.clear()
    assert [*first(end).repeat(5)["_status"]] == ["done"] * 5
    changed(model, call("refund", order="77"))
    assert [*first(end).repeat(3)["_status"]] == ['needs refund("77")'] * 3
    assert [*end.thread.snapshot().repeat(2)["_status"]] == ['needs refund("77")'] * 2
    assert effects == []
    first(end).repeat(2, allow="refund")
    assert effects == ["refund 77"] * 2


def test_check_skips_a_task_whose_tool_is_not_allowed(opened, effects):
    debugger, _ = opened(refunding()[0])
    found = [(v.node, v.outcome, v.detail) for v in debugger.check("*") if v.node == "tools"]
    assert (found, effects) == ([("tools", "skipped", 'needs refund("1")')], [])
    assert [v.outcome for v in debugger.check("tools", allow="refund")] == ["same"]
    assert effects == ["refund 1"]


def approving(mode):
    model = Scripted(role="clerk", turns=[[call("search", query="q"), call("refund", order="77")], "Settled"])
    review = HumanInTheLoopMiddleware({"refund": True}, **approval_settings(mode))
    return create_agent(model, [search, refund], middleware=[review])


def decided(mode, kind, **more):
    return {"type": kind, **more} if mode == "per_call" else {"decisions": [{"type": kind, **more}]}


def asking(end):
    return next(s for step in end.thread.timeline() if (s := end.thread.snapshot(step.id)).questions)


@pytest.mark.parametrize("mode", APPROVAL_MODES)
def test_an_answer_decides_whatever_is_recorded(opened, effects, mode):
    _, end = opened(approving(mode), decided(mode, "approve"))
    question = asking(end)
    assert "No." in " ".join(results(question.answer(decided(mode, "reject", message="No."))))
    assert "refunded 77" in results(question.answer(decided(mode, "approve")))
    assert first(end).run().questions[0].pending
    assert effects == []
    edit = decided(mode, "edit", edited_action={"name": "refund", "args": {"order": "78"}})
    assert "refunded 78" in " ".join(results(question.answer(edit)))
    assert "refunded 77" in results(question.answer(decided(mode, "approve")))
    assert effects == ["refund 78"]


@pytest.mark.parametrize("mode", APPROVAL_MODES)
def test_a_rejection_is_no_result_of_the_tool(opened, effects, mode):
    _, end = opened(approving(mode), decided(mode, "reject", message="No."))
    assert "refunded 77" in results(asking(end).answer(decided(mode, "approve")))
    assert effects == ["refund 77"]


def test_the_list_has_a_reviewers_edit(opened):
    _, end = opened(AGENTS["approval"].graph, APPROVAL)
    edit = decided("batched", "edit", edited_action={"name": "refund", "args": {"order": "78"}})
    paused = asking(end).answer(edit, pause_before=["tools"])
    assert listed(paused) == [("search", {"query": "order 77"}, True), ("refund", {"order": "78"}, False)]
    assert not paused.upcoming_calls()[1].already_ran


def test_the_list_leaves_out_calls_that_will_not_run(opened):
    model = Scripted(role="model", turns=[[call("search", query=q) for q in "abc"], "Done"])
    _, end = opened(create_agent(model, [search], middleware=[HumanInTheLoopMiddleware({})]))
    asked = end.thread.snapshot(end.thread.steps_of("model")[0].id)
    assert len(listed(asked)) == 3
    assert listed(asked.goto("model")) == []
    given = before(end, "tools", "tools", "tools").act_as(
        "tools", {"messages": [{"role": "tool", "content": "x"}]}
    )
    assert [args["query"] for _, args, _ in listed(given)] == ["b", "c"]


def by_hand(state):
    """The tool node of LangGraph's tutorial."""
    calls = state["messages"][-1].tool_calls
    made = [ToolMessage(json.dumps(lookup.invoke(c["args"])), tool_call_id=c["id"]) for c in calls]
    return {"messages": made}


def in_threads(state):
    with ThreadPoolExecutor() as pool:
        return {"messages": [*pool.map(refund.invoke, state["messages"][-1].tool_calls)]}


def forgiving(state):
    (asked,) = state["messages"][-1].tool_calls
    try:
        return {"messages": [refund.invoke(asked)]}
    except BaseException as error:
        return {"messages": [ToolMessage(repr(error), tool_call_id=asked["id"])]}


@tool
def lookup(order: str) -> dict:
    """Look up an order."""
    return {"found": search.invoke(order)}


def test_a_node_that_calls_its_tools_itself_is_replayed(opened, effects):
    _, end = opened(loop(by_hand, [call("lookup", order="1"), call("lookup", order="2")])[0])
    assert (results(first(end).run()), effects) == (results(end), [])


@pytest.mark.parametrize("node", [in_threads, forgiving])
def test_no_node_gets_a_call_past_the_rule(opened, effects, node):
    graph, model = refunding(node)
    _, end = opened(graph)
    assert results(first(end).run()) == ["refunded 1"]
    changed(model, call("refund", order="77"))
    paused = first(end).run()
    assert (paused.status.detail, results(paused), effects) == ('needs refund("77")', [], [])
    assert (results(paused.run()), effects) == (["refunded 77"], ["refund 77"])


def test_calls_that_no_message_tells_of_run_once_each(opened, effects):
    def settle(state):
        return {"messages": [("ai", f"{pay.invoke({'amount': 1})} {pay.invoke({'amount': 2})}")]}

    _, end = opened(StateGraph(MessagesState).add_node(settle).add_edge(START, "settle").compile())
    paused = first(end).run()
    assert (paused.status.detail, effects) == ("needs pay(1)", [])
    paused = paused.run()
    assert (paused.status.detail, effects) == ("needs pay(2)", ["pay 1"])
    assert (texts(paused.run())[-1], texts(first(end).run())[-1]) == ("ok ok", "ok ok")
    assert effects == ["pay 1", "pay 2"]


class Counting(MessagesState):
    total: int


@tool
def count(amount: int, runtime: ToolRuntime) -> Command:
    """Set the total, and end."""
    done = ToolMessage(pay.invoke({"amount": amount}), tool_call_id=runtime.tool_call_id)
    return Command(update={"total": amount, "messages": [done]})


def test_a_state_update_is_not_credited_to_the_wrong_call(opened, effects):
    graph, model = loop(
        ToolNode([count, search]), [call("count", amount=3), call("search", query="q")], state=Counting
    )
    _, end = opened(graph)
    assert (first(end).run().values["total"], effects) == (3, [])
    changed(model, call("search", query="q"))
    assert (first(end).run().status.detail, effects) == ('needs search("q")', [])


def test_a_retried_node_gets_the_same_result_again(opened, effects):
    failures = []

    def flaky(state):
        made = refund.invoke(state["messages"][-1].tool_calls[0])
        if failures and failures.pop():
            raise ConnectionError
        return {"messages": [made]}

    policy = RetryPolicy(initial_interval=0, jitter=False)
    _, end = opened(loop(flaky, [call("refund", order="1")], retry_policy=policy)[0])
    failures.append(True)
    assert (results(first(end).run()), failures, effects) == (["refunded 1"], [], [])


def test_a_new_call_inside_a_subagent_is_held_there(debug, effects, monkeypatch):
    from agents import deep

    AGENTS["deep"].run("app.sqlite")
    effects.clear()
    thread = debug(deep.graph, "app.sqlite").thread("t")
    monkeypatch.setattr(deep.ops["model"], "turns", [[call("restart", service="redis")], "Operated"])
    delegating = before(thread.snapshot(), "tools", "tools")
    paused = delegating.run(real_calls=[delegating.upcoming_calls()[1].call.id])
    assert (paused.status.detail, effects) == ('needs restart("redis")', [])
    assert [(each.node, each.held) for each in paused.upcoming_calls()] == [("tools:tools", True)]
    assert (paused.run().status.name, effects) == ("done", ["restart redis"])


@pytest.mark.parametrize("holder", [str, SecretStr])
def test_a_result_that_holds_a_secret_is_not_replayed_masked(opened, monkeypatch, holder):
    key = "sk-abcdefghijklmnopqrstuvwx"
    monkeypatch.setenv("VENDOR_API_KEY", key)

    @tool(response_format="content_and_artifact")
    def sign_in() -> tuple[str, dict]:
        """Gives the vendor's key."""
        return "signed in", {"key": holder(key)}

    def by_hand(state):
        return {"messages": [sign_in.invoke(each) for each in state["messages"][-1].tool_calls]}

    graph, model = loop(by_hand)
    _, end = opened(graph)
    model.turns.insert(0, [call("sign_in")])
    first(end).run(allow="sign_in")
    replayed = first(end).run()
    assert [m.artifact for m in replayed.values["messages"] if m.type == "tool"] == [{"key": holder(key)}]
