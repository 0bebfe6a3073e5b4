"""The five standard tutorials, row by row, on the bundled demos."""

from langchain_core.messages import AIMessage, FunctionMessage, HumanMessage

import internals
from forkpoint import ToolCall
from forkpoint.demos import approval, ask_human, catalog, counter, memory, research
from forkpoint.messages.chat import read as read_message
from forkpoint.messages.revising import revise as revise_message
from forkpoint.project import demo_targets
from graphs import snapshots, texts


def with_query(snapshot, query):
    messages = snapshot.values["messages"]
    messages[-1].tool_calls[0]["args"]["query"] = query
    return snapshot.edit({"messages": messages})


def test_counter_counts_and_replays(debug):
    end = debug(counter.graph).start({"count": 0, "scratch": "hi"})
    first = snapshots(end.thread)
    assert [each.values["count"] for each in first] == [0, 0, 1, 2, 3, 4]
    assert [each.metadata["step"] for each in first] == [-1, 0, 1, 2, 3, 4]
    assert end.next == ()
    first[2].run()
    both = snapshots(end.thread)
    assert [each.values["count"] for each in both] == [0, 0, 1, 2, 3, 4, 2, 3, 4]
    assert both[6].parent_id == first[2].id
    assert [each.id for each in both[:6]] == [each.id for each in first]


def test_counter_acts_as_nodes_through_the_reducer(debug):
    end = debug(counter.graph).start({"count": 0, "scratch": "hi"})
    update = {"count": -3, "scratch": "hello", "lnode": "node_1"}
    assert end.nodes == ("Node2",)
    first = end.act_as("Node2", update)
    assert (first.values["count"], first.next) == (1, ("Node1",))
    assert "count is 1, not -3: its reducer adds it to 4" in first.explain()
    second = first.act_as("Node1", update)
    assert (second.values["count"], second.next) == (-2, ("Node2",))
    assert "next is Node2 because Node1 leads there" in second.explain()
    assert second.run().values == {"lnode": "node_2", "scratch": "hello", "count": 3}


def test_counter_edit_bypasses_the_reducer(debug):
    end = debug(counter.graph).start({"count": 0, "scratch": "hi"})
    assert [each.edit({"count": -3}).values["count"] for each in snapshots(end.thread)] == [-3] * 6


def test_approval_pauses_then_searches(debug):
    paused = debug(approval.graph).start("What is the weather in LA?")
    assert (paused.next, paused.status.name) == (("action",), "paused")
    assert [each.call.args for each in paused.upcoming_calls()] == [{"query": "weather in Los Angeles"}]
    assert paused.thread.calls().kind.tolist() == ["model"]
    end = paused.run()
    assert end.next == ()
    assert "Los Angeles" in texts(end)[-1]
    assert end.thread.calls().kind.tolist() == ["model", "tool", "model"]


def test_approval_branches_from_an_edited_call(debug):
    paused = debug(approval.graph).start("What is the weather in LA?")
    edited = with_query(paused, "weather in Louisiana")
    assert [m.id for m in edited.values["messages"]] == [m.id for m in paused.values["messages"]]
    assert "Louisiana" in texts(edited.run())[2]
    assert len(paused.thread.timeline()) == 6
    assert "Los Angeles" in texts(paused.run())[2]
    assert (
        "weather.example.com" in texts(with_query(paused, "weather in LA site:weather.example.com").run())[2]
    )
    assert sum(row.is_tip for row in internals.rows(paused.thread)) == 3

    searches = (paused.thread.calls().kind == "tool").sum()
    supplied = paused.act_as("action", {"messages": [{"role": "tool", "content": "54 degrees"}]})
    call, result = supplied.values["messages"][1:]
    assert (result.tool_call_id, supplied.next) == (call.tool_calls[0]["id"], ("llm",))
    assert "54" in texts(supplied.run())[-1]
    assert (paused.thread.calls().kind == "tool").sum() == searches


def test_research_takes_made_up_results_and_answers(debug):
    paused = debug(research.graph).start("Tell me about LangGraph.", pause_before=["tools"])
    supplied = paused.act_as("tools", {"messages": [{"role": "tool", "content": "It draws state machines."}]})
    assert supplied.next == ("chatbot",)
    end = supplied.run()
    assert "state machines" in texts(end)[-1]
    assert end.act_as("chatbot", {"messages": [AIMessage("That is all.")]}).next == ()


def test_research_edits_a_query_and_goes_back(debug):
    paused = debug(research.graph).start("Tell me about LangGraph.", pause_before=["tools"])
    with_query(paused, "LangGraph site:docs.example.org").run().run("Do you remember my question?")
    history = snapshots(paused.thread)
    assert [len(each.values["messages"]) for each in history] == [0, 1, 2, 2, 3, 4, 4, 5, 6]
    assert "checkpoints" in texts(with_query(history[2], "checkpoints").run())[-1]
    reply = history[2].values["messages"][1]
    assert reply.response_metadata == {"model_name": "offline-rules", "finish_reason": "tool_calls"}
    assert reply.usage_metadata["input_tokens"] > 4, "the question and the tools"
    assert [(field.name, field.reducer) for field in internals.fields(paused)] == [
        ("messages", "add_messages")
    ]


def test_ask_human_goes_back_and_branches(debug):
    end = debug(ask_human.graph).start("Please research LangGraph.").run("Thanks, that helps.")
    history = snapshots(end.thread)
    assert [each.parent_id for each in history] == [None, *(each.id for each in history[:-1])]
    assert [each.step.time for each in history] == sorted(each.step.time for each in history)
    three = next(each for each in history if len(each.values["messages"]) == 3)
    assert three.next == ("chatbot",)
    again = three.run()
    assert again.parent_id == three.id
    assert again.values["messages"][3].id != end.values["messages"][3].id
    assert texts(three.run("Never mind."))[3] == "Never mind."


def test_ask_human_passes_on_the_persons_reply(debug):
    paused = debug(ask_human.graph).start("I need an expert.")
    assert (paused.next, paused.values["ask_human"]) == (("human",), True)
    reply = {"messages": [{"role": "tool", "content": "Use checkpoints."}], "ask_human": False}
    end = paused.act_as("human", reply).run()
    assert "Use checkpoints." in texts(end)[-1]
    assert end.values["ask_human"] is False
    assert "Nobody has answered" in texts(paused.run())[-1]


def test_memory_is_per_thread_and_survives_a_restart(debug):
    first = debug(memory.graph)
    thread = first.start("Hi, my name is Sam.").thread.id
    first.close()
    second = debug(memory.graph)
    assert texts(second.thread(thread).snapshot().run("What is my name?"))[-1] == "Your name is Sam."
    assert "Sam" not in texts(second.start("What is my name?"))[-1]


def test_memory_shows_and_edits_legacy_function_calls(debug):
    call = AIMessage(
        "", additional_kwargs={"function_call": {"name": "search", "arguments": '{"query": "a"}'}}
    )
    end = debug(memory.graph).start([HumanMessage("Hi"), call, FunctionMessage("found a", name="search")])
    messages = end.values
    assert read_message(messages[1]).calls == (ToolCall("search", {"query": "a"}),)
    messages[1] = revise_message(messages[1], calls=[ToolCall("search", {"query": "b"})])
    messages[2] = revise_message(messages[2], text="found b")
    edited = end.edit({"messages": messages})
    assert edited.values[1].additional_kwargs["function_call"]["arguments"] == '{"query": "b"}'
    assert (edited.values[2].type, edited.values[2].text, edited.problems()) == ("function", "found b", [])


def test_every_demo_is_seeded_once(debug):
    for target in demo_targets():
        debugger = debug(target)
        catalog.seed_demo(debugger)
        count = len(debugger.threads())
        catalog.seed_demo(debugger)
        assert len(debugger.threads()) == count > 0
        assert sum(thread.status not in ("done", "paused") for thread in debugger.threads()) == (
            target.name == "report"
        )
    assert sum(row.is_tip for row in internals.rows(debug(demo_targets()[0]).threads()[0])) == 3
