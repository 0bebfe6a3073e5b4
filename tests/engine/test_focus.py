"""A thread opens on its failure, its question or its last reply, and goes on from there as from its end."""

import contextlib
import operator
import re
import time
from typing import Annotated, TypedDict

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelCallLimitMiddleware, TodoListMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from agents.catalog import AGENTS, APPROVAL, REQUEST
from agents.model import Scripted, call
from agents.world import refund, search
from forkpoint.graphs.tracebacks import raised_at
from forkpoint.service.handlers.focus import branch_end, focused
from forkpoint.service.records import Place
from forkpoint.service.requests.inspector import ReadChanges
from forkpoint.service.requests.standing import ReadStanding
from forkpoint.service.requests.threads import FindSnapshot, PageThreads
from forkpoint.service.service import LocalEngine

outages = []


@tool
def fetch(url: str) -> str:
    """Fetch a page."""
    if url in outages:
        raise ConnectionError(f"{url} is down")
    return "the page"


@pytest.fixture(autouse=True)
def one_site_is_down():
    outages[:] = ["down.example"]


def team(**calls):
    """A deep agent with a subagent for each name, which makes that call."""
    middleware = [TodoListMiddleware(), HumanInTheLoopMiddleware({"refund": True})]
    subagents = [
        {
            "name": name,
            "description": name,
            "runnable": create_agent(
                Scripted(role=name, turns=[[each], "Did"]), [fetch, refund, search], middleware=middleware
            ),
        }
        for name, each in calls.items()
    ]
    tasks = [call("task", subagent_type=name, description="go") for name in calls]
    lead = Scripted(role="lead", turns=[tasks, "Over"])
    return create_deep_agent(lead, subagents=subagents, middleware=[ModelCallLimitMiddleware(run_limit=9)])


@pytest.fixture(params=["workspace", "source"])
def page(request, debug, app, effects):
    """Runs a graph here or in its app, and gives its end, where the page opens, and the engine's `ask`."""

    def open_one(graph, input=REQUEST):
        if request.param == "workspace":
            debugger = debug(graph)
            end = debugger.start(input)
        else:
            own = app(graph)
            with contextlib.suppress(ConnectionError):
                own.run(input)
            debugger = debug(graph, own.path)
            end = debugger.thread("t").snapshot()
        ask = LocalEngine(debugger).ask
        return end, end.thread.snapshot(ask(FindSnapshot(Place(end.thread.id)))), ask

    return open_one


def standing(ask, snapshot):
    return ask(ReadStanding(Place(snapshot.thread.id, snapshot.id)))


def test_a_finished_agent_opens_on_its_reply_and_new_input_goes_to_its_end(page):
    end, shown, ask = page(team(finder=call("search", query="a")))
    assert shown != end and shown.nodes == ("model",) and shown.values["messages"][-1].text.startswith("Over")
    assert standing(ask, shown).is_last_reply and branch_end(shown) == end
    earlier = shown.thread.snapshot(shown.parent_id)
    assert not standing(ask, earlier).is_last_reply and branch_end(earlier) == earlier


def test_a_reply_that_is_not_the_last_stays_a_place_to_fork_from(page):
    end, shown, _ = page(team(finder=call("search", query="a")))
    later = end.run("And again.", allow="*")
    assert branch_end(shown) == shown and branch_end(focused(later)) == later


@pytest.mark.parametrize("name", ["sync", "deep", "supervisor", "functional"])
def test_no_agent_opens_on_a_step_that_changed_nothing(page, name):
    end, shown, _ = page(AGENTS[name].graph)
    assert shown.diff() and branch_end(shown) == end


@pytest.mark.needs("tool call ids in checkpoints")
def test_a_subagents_failure_is_named_by_its_call_everywhere(page):
    end, shown, ask = page(team(finder=call("search", query="a"), reader=call("fetch", url="down.example")))
    assert shown.enclosing == [end] and shown.status.name == "failed"
    for each in (end, shown):
        (failure,) = standing(ask, each).failures
        assert (failure.names, failure.snapshot) == (("reader", 'fetch("down.example")'), shown.id)
    assert not shown.step.ours or standing(ask, shown).kept == ('task("finder", "go")',)
    assert ask(PageThreads(1)).threads[0].failure == 'reader › fetch("down.example")'
    changed = ask(ReadChanges(Place(end.thread.id, shown.id)))
    assert changed.since.nodes == ("model",) and len(changed.changes.changes) == 1


def test_retrying_from_the_inner_step_finishes_the_thread_and_repeats_no_sibling(page, effects):
    _, shown, _ = page(team(finder=call("search", query="a"), reader=call("fetch", url="down.example")))
    outages.clear()
    end = shown.run()
    assert (end.status.name, end.path, effects) == ("done", (), ["search a"])


def test_a_question_in_a_subagent_opens_there_and_can_be_answered_there(page, effects):
    end, shown, ask = page(team(finder=call("search", query="a"), clerk=call("refund", order="7")))
    assert shown.enclosing == [end] and branch_end(shown) == end
    assert standing(ask, shown).detail == "for approval of refund"
    assert shown.answer(APPROVAL).status.name == "done" and effects == ["search a", "refund 7"]


def test_questions_of_parallel_subagents_open_on_the_step_that_holds_both(page):
    end, shown, _ = page(team(one=call("refund", order="1"), two=call("refund", order="2")))
    assert shown == end and len(shown.questions) == 2


class Log(TypedDict):
    log: Annotated[list, operator.add]


def logging(name):
    return lambda state: {"log": [name]}


def test_a_breakpoint_in_a_subgraph_selects_the_inner_step_and_continues_without_a_branch(debug):
    inner = StateGraph(Log).add_sequence([(n, logging(n)) for n in "ab"]).add_edge(START, "a").compile()
    graph = StateGraph(Log).add_node("sub", inner).add_edge(START, "sub").compile()
    shown = focused(debug(graph).start({"log": []}, pause_before=["sub:b"]))
    assert (shown.path, shown.next, shown.status.name) == (("sub",), ("b",), "paused")
    end = shown.run()
    parents = [step.parent_id for step in end.thread.timeline()]
    assert end.values["log"] == ["a", "b"] and len({*parents}) == len(parents)


def test_only_the_failed_task_is_said_to_run_next(page):
    builder = StateGraph(Log).add_node("a", logging("a")).add_node("b", logging("b"))
    builder.add_node("bad", lambda state: time.sleep(0.05) or fetch.func("down.example"))
    for node in ("a", "b", "bad"):
        builder.add_edge(START, node)
    end, shown, ask = page(builder.compile(), {"log": []})
    found = standing(ask, shown)
    assert (shown, found.position.next, found.failures[0].names) == (end, ("bad",), ("bad",))


def test_of_a_nodes_several_calls_one_is_named_only_if_it_is_known_to_have_failed(page):
    model = Scripted(role="m", turns=[[call("fetch", url="up.example"), call("fetch", url="down.example")]])
    builder = StateGraph(MessagesState).add_edge(START, "model")
    builder.add_sequence(
        [
            ("model", lambda state: {"messages": [model.invoke(state["messages"])]}),
            ("tools", ToolNode([fetch])),
        ]
    )
    _, shown, ask = page(builder.compile())
    assert standing(ask, shown).failures[0].names == (
        'fetch("down.example")' if shown.step.ours else "tools",
    )


def test_a_failed_task_function_is_named(page):
    @task
    def download(url):
        return fetch.func(url)

    @entrypoint()
    def crawl(url):
        return download(url).result()

    _, shown, ask = page(crawl, "down.example")
    assert standing(ask, shown).failures[0].names == ("download",)


def test_a_traceback_starts_in_the_users_code_and_so_does_its_causes(debug):
    def guarded(state):
        try:
            return fetch.invoke("down.example")
        except ConnectionError as error:
            raise LookupError("no page") from error

    failed = debug(StateGraph(Log).add_node(guarded).add_edge(START, "guarded").compile()).start({"log": []})
    assert re.findall(r", in (\w+)", failed.traceback) == ["guarded", "fetch", "guarded"]
    assert re.search(r"\[\d library frames\]", failed.traceback)


def test_a_subagents_traceback_has_no_frames_of_the_framework(debug):
    failed = debug(team(reader=call("fetch", url="down.example"))).start(REQUEST)
    assert re.findall(r", in (\w+)", failed.traceback) == ["fetch"]
    assert re.fullmatch(r"test_focus.py:\d+ in fetch: `raise ConnectionError.*`", raised_at(failed.traceback))


@pytest.mark.parametrize("name", ["deep", "supervisor"])
def test_stepping_from_each_focus_ends_like_one_run_and_makes_no_branch(debug, effects, name):
    end = debug(AGENTS[name].graph).start(REQUEST, single_step=True)
    while end.status.name != "done":
        assert branch_end(focused(end)) == end
        end = focused(end).run(single_step=True)
    parents = [step.parent_id for step in end.thread.timeline()]
    assert len({*parents}) == len(parents) and len(effects) == {"deep": 3, "supervisor": 2}[name]


def test_a_call_held_in_a_subgraph_is_selected_and_runs_once_from_there(opened, effects):
    def ask(state):
        query = state["messages"][-1].text
        return {"messages": [AIMessage("", tool_calls=[call("search", query=query) | {"id": query}])]}

    inner = (
        StateGraph(MessagesState).add_sequence([ask, ("tools", ToolNode([search]))]).add_edge(START, "ask")
    )
    _, end = opened(
        StateGraph(MessagesState).add_node("sub", inner.compile()).add_edge(START, "sub").compile()
    )
    shown = focused(end.run("new"))
    assert shown.path == ("sub",) and [each.held for each in shown.upcoming_calls()] == [True]
    assert shown.run().status.name == "done" and effects == ["search new"]


def test_without_the_graph_a_failure_is_still_found_inside(app, debug):
    own = app(team(reader=call("fetch", url="down.example")))
    with pytest.raises(ConnectionError):
        own.run(REQUEST)
    thread = debug(None, own.path).threads()[0]
    assert focused(thread.snapshot()).path == ("tools",)
    assert thread.overview().failure.endswith('fetch("down.example")')


def test_a_last_node_that_changes_nothing_is_shown_with_the_change_before_it(page):
    builder = StateGraph(Log).add_sequence([("write", logging("a")), ("notify", lambda state: None)])
    end, shown, ask = page(builder.add_edge(START, "write").compile(), {"log": []})
    assert shown == end and ask(ReadChanges(Place(end.thread.id, end.id))).since.nodes == ("write",)
