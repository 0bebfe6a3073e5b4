"""Reading, editing and running a thread in the terminal. The engine is in this process, which is quicker."""

import json
import re

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from agents import crowd
from agents.model import Scripted, call
from forkpoint_ui.cli import invocation, main
from forkpoint_ui.project import Project

ORDER = "messages[1].tool_calls[0].args.order"


@pytest.fixture
def terminal(monkeypatch, capsys):
    def on(graph, db=None):
        monkeypatch.setattr(invocation, "project_of", lambda _: Project.of(graph, db, "ws", is_local=True))

        def run(*words, code=0):
            assert main(words) == code
            out, errors = capsys.readouterr()
            return errors if code == 2 else json.loads(out) if "--json" in words else out

        return run

    return on


@pytest.fixture
def shop(terminal, app):
    def about(kind):
        own = app(crowd.graph)
        own.run({"messages": [f"{kind} 7"]})
        return terminal(crowd.graph, own.path)

    return about


def step(forkpoint, text):
    return re.search(rf"(\w{{12}})  .*{re.escape(text)}", forkpoint("log", "t"))[1]


def test_log_tells_the_story_and_all_unfolds_it(shop):
    forkpoint = shop("lost")
    folded, steps = forkpoint("log", "t"), forkpoint("log", "t", "--json")
    assert re.search(r"\| o .* courier:model .*\[loop ×5\]\n.*4 more calls like that", folded)
    assert "Middleware" not in folded
    unfolded = re.findall(r"\b[0-9a-f]{12}\b", forkpoint("log", "t", "--all"))
    assert unfolded == [each["id"][-12:] for each in steps]


def test_overview_sums_up_the_threads_that_match(shop):
    forkpoint = shop("lost")
    assert re.search(r"Loops\n +1  track_parcel +\[loop:track_parcel\]", forkpoint("overview"))
    assert forkpoint("overview", "--json")["longest"][0]["id"] == "t"
    assert forkpoint("overview", "--search", "status:failed").startswith("0 threads.")


def test_search_blame_and_prompt_reach_into_a_subagent(shop):
    forkpoint = shop("lost")
    first = forkpoint("search", "t", "NO NEWS", "--json")[0]
    assert (first["agents"], first["excerpt"]) == (["courier"], "no news")
    assert forkpoint("search", "t", "no news", "--where", "len(messages) > 99") == "No step matches.\n"
    inner = first["id"][-12:]
    assert [r["value"] for r in forkpoint("blame", "t", "messages[2].content", inner, "--json")] == [
        "no news"
    ]
    assert forkpoint("show", "t", inner, "--path", "messages[2].content") == "no news\n"
    refusal = forkpoint("prompt", "t", inner, code=2)
    asked = re.search(r"(\w{12}) \(before it\)", refusal)[1]
    prompt = forkpoint("prompt", "t", asked, "--json")
    assert (prompt["messages"][0]["content"], prompt["rebuilt"]) == ("You track parcels.", True)
    assert prompt["reply"]["tool_calls"][0]["name"] == "track_parcel"


def test_an_edit_keeps_text_as_text_and_its_call_runs_only_if_allowed(shop):
    forkpoint = shop("late")
    asked, before = step(forkpoint, "refund_order"), forkpoint("log", "t")
    assert '+ "77"' in forkpoint("edit", "t", asked, "--set", f"{ORDER}=77", "--preview")
    assert "+ 77" in forkpoint("edit", "t", asked, "--set", f"{ORDER}:=77", "--preview")
    assert "is not valid JSON" in forkpoint("edit", "t", asked, "--set", "files={", code=2)
    assert forkpoint("log", "t") == before
    edited = forkpoint("edit", "t", asked, "--set", f"{ORDER}=77", "--json")["snapshot"]
    held = forkpoint("run", "t", edited, "--json")
    assert (held["held"], held["detail"]) == (True, 'needs refund_order("77")')
    assert '"refunded 77"' in forkpoint("run", "t", "--allow", "refund_order")


def test_an_approval_takes_a_word(shop):
    forkpoint = shop("cancel")
    assert "takes `approve`" in forkpoint("answer", "t", "yes", code=2)
    assert '"cancelled 7"' in forkpoint("answer", "t", "Approve", "--allow", "cancel_order")


def test_a_run_goes_on_inside_the_subagent_that_failed(terminal, app):
    own = app(crowd.graph)
    with pytest.raises(TimeoutError):
        own.run({"messages": ["broken 7"]})
    outcome = terminal(crowd.graph, own.path)("run", "t", "--allow", "track_parcel", "--json", code=1)
    assert outcome["failed"] == ['courier › track_parcel("7", "broken")']
    assert "TimeoutError: the carrier" in outcome["traceback"]


def test_one_of_several_questions_is_named(terminal, app):
    builder = StateGraph(MessagesState)
    for name in "ab":
        builder.add_node(name, lambda _: {"messages": [str(interrupt("Which?"))]}).add_edge(START, name)
    own = app(builder.compile())
    own.run({"messages": []})
    forkpoint = terminal(builder.compile(), own.path)
    first = re.search(r"(\w+) of `a`", forkpoint("answer", "t", "1", code=2))[1]
    (left,) = forkpoint("answer", "t", "red", "--question", first, "--json")["questions"]
    assert left["asker"] == "`b`"
    forkpoint("answer", "t", "[1]")
    assert [m["content"] for m in forkpoint("show", "t", "--json")["values"]["messages"]] == ["red", "[1]"]


def test_a_thread_started_here_and_a_router_make_no_call_either(terminal, debug):
    paid = []

    @tool
    def pay(to: str) -> str:
        """Pay."""
        paid.append(to)
        return "paid"

    def route(state):
        pay.invoke({"to": state["messages"][0].text})
        return "__end__"

    graph = StateGraph(MessagesState).add_node("a", lambda _: {}).add_edge(START, "a")
    graph = graph.add_conditional_edges("a", route).compile()
    debug(graph, workspace="ws").start({"messages": ["ann"]}, "t")
    forkpoint = terminal(graph)
    assert "calls the tool `pay`" in forkpoint("edit", "t", "--set", "messages[0].content=bob", code=2)
    edited = forkpoint("edit", "t", step(forkpoint, "user"), "--set", "messages[0].content=bob", "--json")
    assert 'needs pay("bob")' in forkpoint("run", "t", edited["snapshot"])
    assert paid == ["ann"]


@pytest.mark.parametrize("way", ["--allow", "kept"])
def test_a_tool_around_a_subagent_is_entered_again_only_if_allowed(terminal, app, debug, way):
    acted = []
    asker = StateGraph(MessagesState).add_node("ask", lambda _: {"messages": [interrupt("Where to?")]})
    asker = asker.add_edge(START, "ask").compile()

    @tool
    def book() -> str:
        """Book a trip."""
        acted.append("charged")
        return "booked " + asker.invoke({"messages": []})["messages"][-1].text

    graph = create_agent(Scripted(role="lead", turns=[[call("book")], "Done"]), [book])
    own = app(graph)
    own.run({"messages": ["go"]})
    own.run(Command(resume="Rome"))
    acted.clear()
    forkpoint = terminal(graph, own.path)
    inner = next(each["parent_id"] for each in forkpoint("log", "t", "--json") if each["nodes"] == ["ask"])
    assert forkpoint("run", "t", inner, "--json")["detail"] == "needs book()"
    assert forkpoint("answer", "t", "Oslo", inner, "--json")["detail"] == "needs book()"
    assert acted == []
    if way == "kept":
        debug(graph, own.path, workspace="ws").allow_tools("book")
    assert "Done: booked Oslo" in forkpoint("run", "t", *(["--allow", "book"] if way == "--allow" else []))
    assert acted == ["charged"]
