"""A changed request can be sent, and a reply can take another's place."""

import json
from dataclasses import replace

import pytest
from langchain.agents import create_agent
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from agents.catalog import AGENTS, REQUEST
from agents.model import Scripted
from agents.world import refund, search
from forkpoint import ForkpointError
from model_steps import State, Verdict, each_api, echo, made_by, single, texts
from providers import Fail, call


@each_api
@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_structured_output_goes_through_the_nodes_parser_and_router(streamed, providers, api, method):
    model, after = providers.chat_model(api).with_structured_output(Verdict, method=method), []

    def judge(state):
        verdict = model.invoke(state["messages"])
        after.append(verdict)
        return {"notes": [verdict.refund]}

    graph = StateGraph(State).add_node(judge).add_node("pay", lambda state: None).add_edge(START, "judge")
    graph.add_conditional_edges("judge", lambda state: END if state["notes"][-1] else "pay")
    (request,) = streamed(graph.compile()).requests()
    assert ([request.body], request.streamed, len(after)) == (providers.bodies, None, 1)
    assert request.response_format or request.tools[0].name == "Verdict"
    no = {"refund": False, "reason": "late"}
    typed = (
        request.answer(json.dumps(no))
        if request.response_format
        else request.answer(tool_calls=[call("Verdict", **no)])
    )
    made = typed.use()
    assert (made.values["notes"], made.next) == ([False], ("pay",))


def test_parallel_tasks_are_kept_apart_and_keep_their_results(streamed, providers):
    model, providers.reply = providers.chat_model(), echo
    graph = StateGraph(State).add_node("ask", lambda text: {"messages": [model.invoke(text)]})
    graph.add_conditional_edges(START, lambda state: [Send("ask", text) for text in "abc"])
    requests = streamed(graph.compile()).requests()
    assert [(texts(each), each.reply.text) for each in requests] == [([x], f"re {x}") for x in "abc"]
    made = requests[1].answer("Typed").use()
    assert [message.text for message in made.values["messages"][1:]] == ["re a", "Typed", "re c"]
    assert [(each.rebuilt, each.reply.text) for each in made.requests()] == [
        (True, "re a"),
        (False, "Typed"),
        (True, "re c"),
    ]
    assert len(providers.bodies) == 3


def test_a_question_before_the_call_keeps_its_answer_and_one_after_it_is_asked_again(streamed, providers):
    model, providers.reply = providers.chat_model(), echo

    def node(state):
        reply = model.invoke(interrupt("topic?"))
        return {"messages": [reply], "notes": [interrupt(f"send {reply.text}?")]}

    (request,) = streamed(single(node), REQUEST, Command(resume="cats"), Command(resume="yes")).requests()
    assert texts(request) == ["cats"]
    waiting = request.answer("Typed").use()
    assert [each.value for each in waiting.questions if each.pending] == ["send Typed?"]
    done = waiting.answer("yes")
    assert (done.values["messages"][-1].text, done.requests()[0].reply.text) == ("Typed", "Typed")
    assert len(providers.bodies) == 2


def test_a_reply_is_used_inside_a_subagent_and_no_tool_runs(debug, providers, effects):
    agent = AGENTS["deep"].on(providers)
    agent.run("app.sqlite")
    sent = len(providers.bodies)
    effects.clear()
    thread = debug(agent.graph, "app.sqlite").thread("t")
    inner = next(found for each in made_by(thread) if "tools" in each.next and (found := each.inner("tools")))
    (request,) = next(each for each in inner if each.nodes == ("model",)).requests()
    made = request.answer(tool_calls=[call("search", query="other")]).use()
    assert (made.path, made.nodes) == (("tools",), ("model",))
    assert made.values["messages"][-1].tool_calls[0]["args"] == {"query": "other"}
    assert (len(providers.bodies), effects) == (sent, [])
    assert "typed reply" in thread.snapshot(made.parent_id).step.summary
    assert "typed reply" in made.enclosing[0].step.summary
    assert made.run(allow="*").status.name == "done"


def test_a_reply_is_used_in_a_task_of_an_entrypoint(opened, effects):
    _, last = opened(AGENTS["functional"].graph)
    made = last.requests()[2].answer("Enough").use()
    assert ([message.text for message in made.values["messages"]][-1], effects) == ("Enough", [])


def test_the_request_that_failed_is_shown_and_can_be_answered(started, providers):
    model = providers.chat_model()
    providers.reply = lambda body: Fail(400, "Too long.")
    (request,) = started(single(lambda state: {"messages": [model.invoke("Hi")]}), REQUEST).requests()
    assert ([request.body], request.reply) == (providers.bodies, None)
    assert request.answer("Typed").use().values["messages"][-1].text == "Typed"


def test_a_reply_that_the_node_rejects_is_that_branchs_error(started):
    model = Scripted(role="7", turns=[[]])
    last = started(single(lambda state: {"notes": [int(model.invoke("Hi").text or 0)]}), REQUEST)
    assert "invalid literal" in last.requests()[0].answer("seven").use().error
    with pytest.raises(ForkpointError, match="`name`"):
        last.requests()[0].answer(tool_calls=[{"args": 1}])


@each_api
def test_a_sender_changes_only_what_the_prompt_changes(streamed, providers, api):
    providers.reply = lambda body: "Hello"
    model = providers.chat_model(api, temperature=0.5, max_tokens=50)
    (request,) = streamed(create_agent(model, [search, refund])).requests()
    prompt, sender = request._live().prompt, request._live().sender
    sender.send(prompt)
    tools = [prompt.tools[0], replace(prompt.tools[1], description="Never.")]
    parameters = {k: v for k, v in prompt.parameters.items() if k != "temperature"} | {"top_p": 0.5}
    sender.send(replace(prompt, model="other", tools=tools, parameters=parameters))
    first, again, changed = providers.bodies
    expected = json.loads(json.dumps(first).replace(refund.description, "Never."))
    del expected["temperature"]
    assert (again, changed) == (first, expected | {"model": "other", "top_p": 0.5})


@pytest.mark.parametrize("name", AGENTS)
def test_any_step_continues_from_a_reply_with_no_call_made(debug, providers, effects, name):
    agent = AGENTS[name].on(providers)
    agent.run("app.sqlite")
    sent = len(providers.bodies)
    effects.clear()
    thread = debug(agent.graph, "app.sqlite").thread("t")
    request = [request for snapshot in made_by(thread) for request in snapshot.requests()][-1]
    made = request.answer("Enough").use()
    assert (made.values["messages"][-1].text, made.requests()[-1].reply.text) == ("Enough", "Enough")
    assert (len(providers.bodies), effects) == (sent, [])
    assert (thread.calls()["kind"] == "model").sum() == sent


@each_api
def test_a_response_format_can_be_changed_and_taken_away(streamed, providers, api):
    model = providers.chat_model(api).with_structured_output(Verdict, method="json_schema")
    (request,) = streamed(single(lambda state: {"notes": [model.invoke("Hi").reason]})).requests()
    prompt, sender = request._live().prompt, request._live().sender
    wanted = json.loads(
        json.dumps(prompt.response_format).replace("reason", "cause").replace("Reason", "Cause")
    )
    assert "cause" in json.loads(sender.send(replace(prompt, response_format=wanted)).text)
    providers.script("Free")
    sender.send(replace(prompt, response_format=None))
    assert "schema" not in json.dumps(providers.bodies[-1])
