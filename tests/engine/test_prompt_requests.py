"""The Prompt tab, from the engine's records to the pane's text, on real clients of a loopback provider."""

import json
from dataclasses import dataclass
from typing import TypedDict

import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send
from pydantic import BaseModel

from agents.catalog import AGENTS, REQUEST
from forkpoint.service.records import Folds, Place
from forkpoint.service.requests.prompts import RAW_BODY, ReadPrompt, RebuildPrompts
from forkpoint.service.service import LocalEngine
from providers import Fail
from wire_formats import Chat


class Tab:
    def __init__(self, debugger, thread="t"):
        self.engine, self.thread = LocalEngine(debugger), debugger.thread(thread)

    def steps(self, node, *agents):
        def within(snapshot):
            yield snapshot
            for name in {*snapshot.next} - {"__start__"}:
                for inner in snapshot.inner(name):
                    yield from within(inner)

        every = [inner for step in self.thread.timeline() for inner in within(self.thread.snapshot(step.id))]
        return [each.id for each in every if node in each.nodes and each.step.agents == agents]

    def read(self, step, number=0, flipped=(), windows=()):
        return self.engine.ask(ReadPrompt(Place(self.thread.id, step), Folds(flipped, windows), number))

    def rebuild(self, step, *, make_calls=False):
        self.engine.ask(RebuildPrompts(Place(self.thread.id, step), make_calls))
        return self.read(step)

    def body(self, step, number=0):
        return json.loads(self.read(step, number, (RAW_BODY,)).shown.raw.whole)


@pytest.fixture
def of_agent(debug, providers):
    def open_it(name):
        agent = AGENTS[name].on(providers)
        agent.run("app.sqlite")
        return Tab(debug(agent.graph, db="app.sqlite"))

    return open_it


def one_node(node, state=MessagesState, **settings):
    return StateGraph(state, **settings).add_node("work", node).set_entry_point("work").compile()


def run_as_app(graph, given=REQUEST, **arguments):
    with SqliteSaver.from_conn_string("app.sqlite") as saver:
        graph.copy({"checkpointer": saver}).invoke(given, {"configurable": {"thread_id": "t"}}, **arguments)


def texts(message):
    return [each.text.text for each in message.texts]


def test_reading_runs_nothing_and_a_rebuild_shows_what_the_app_sent(of_agent, providers):
    tab = of_agent("sync")
    step, sent = tab.steps("model")[1], [*providers.bodies]
    assert (tab.read(step).standing, tab.read(step).shown) == ("likely", None)
    shown = tab.rebuild(step).shown
    assert (shown.is_rebuilt, texts(shown.system[0])) == (True, ["Be polite."])
    assert [tool.name for tool in shown.tools] == ["balance", "pay"]
    assert [call.name for call in shown.reply.calls] == ["pay"]
    assert (shown.tokens.total, shown.tokens.is_reported) == (11, True)
    assert tab.body(step) == sent[1]
    assert providers.bodies == sent


def test_the_previous_call_is_compared_once_it_is_rebuilt_too(of_agent):
    tab = of_agent("sync")
    first, second, *_ = tab.steps("model")
    since = tab.rebuild(second).shown.since
    assert (since.step.id, since.is_known) == (first, False)
    assert tab.rebuild(first).shown.since is None
    shown = tab.read(second).shown
    assert (shown.since.appended, shown.since.changes) == (2, ())
    assert [message.change for message in shown.messages] == ["", "added", "added"]


def test_a_step_without_a_reply_leads_to_the_calls_round_it(of_agent):
    tab = of_agent("sync")
    models, found = tab.steps("model"), tab.read(tab.steps("tools")[0])
    assert found.standing == "possible"
    assert {each.direction: each.step.id for each in found.nearby} == {
        "before": models[0],
        "after": models[1],
    }


def test_middleware_that_writes_the_reply_again_is_no_call(of_agent):
    tab = of_agent("approval")
    found = tab.read(tab.steps("HumanInTheLoopMiddleware.after_model")[0])
    assert (found.standing, found.nearby[0].step.id) == ("possible", tab.steps("model")[0])


def test_a_step_that_ran_subagents_leads_inside_where_each_has_its_own_prompts(of_agent):
    tab = of_agent("deep")
    way = tab.read(tab.steps("tools")[1]).nearby[0]
    assert (way.direction, len(way.step.agents)) == ("inside", 1)
    first, second, _ = tab.steps("model", "ops")
    shown = tab.rebuild(second).shown
    assert texts(shown.system[0])[0].startswith("You operate.")
    assert shown.since.step.id == first
    assert tab.rebuild(first).shown.since is None


def test_an_agent_that_is_entered_again_is_compared_with_its_last_visit(of_agent):
    tab = of_agent("supervisor")
    first, second, _ = tab.steps("agent", "supervisor")
    assert tab.rebuild(second).shown.since.step.id == first


@pytest.mark.parametrize("name", AGENTS)
def test_every_request_of_a_run_made_here_shows_at_once(name, debug, providers):
    debugger = debug(AGENTS[name].on(providers).graph)
    tab = Tab(debugger, debugger.start(REQUEST).thread.id)
    bodies = []
    for step in tab.thread.timeline():
        found = tab.read(step.id)
        assert found.standing == "known"
        count = len(found.choices) + found.hidden or int(found.shown is not None)
        bodies += [tab.body(step.id, number) for number in range(count)]
    assert sorted(map(json.dumps, bodies)) == sorted(map(json.dumps, providers.bodies))


def test_tasks_of_one_node_are_told_apart_by_what_each_was_given(debug, providers):
    class Cities(TypedDict, total=False):
        city: str

    model = providers.chat_model()

    def ask(state):
        model.invoke(f"Weather in {state['city']}?")

    graph = StateGraph(Cities).add_node(ask)
    graph.add_conditional_edges("__start__", lambda _: [Send("ask", {"city": c}) for c in ("Oslo", "Rome")])
    debugger = debug(graph.compile())
    end = debugger.start({"city": ""})
    tab = Tab(debugger, end.thread.id)
    for number, choice in enumerate(tab.read(end.id).choices):
        (asked,) = texts(tab.read(end.id, number).shown.messages[0])
        assert asked[11:15] in choice.about
    assert number == 1


def test_an_earlier_call_is_made_only_when_the_user_agrees(debug, providers):
    model = providers.chat_model()

    def work(state):
        draft = model.invoke("Draft it.")
        return {"messages": [model.invoke(["Improve it.", draft, "Go on."])]}

    run_as_app(one_node(work))
    tab = Tab(debug(one_node(work), db="app.sqlite"))
    (step,) = tab.steps("work")
    found = tab.rebuild(step)
    assert found.must_call
    assert (texts(found.shown.messages[0]), len(providers.bodies)) == (["Draft it."], 2)
    found = tab.rebuild(step, make_calls=True)
    assert (found.must_call, len(providers.bodies)) == (False, 3)
    assert [choice.about for choice in found.choices] == ["call 1 · Draft it.", "call 2 · Go on."]
    assert tab.read(step, 1).shown.since.step is None


def test_a_node_that_fails_before_its_call_says_how(debug, providers):
    run_as_app(one_node(lambda state: {"messages": [providers.chat_model().invoke("Hello")]}))
    tab = Tab(debug(one_node(lambda state: state["gone"]), db="app.sqlite"))
    found = tab.rebuild(tab.steps("work")[0])
    assert "KeyError" in found.failure
    assert (found.shown, found.lacks_values) == (None, False)


def test_missing_context_is_asked_for(debug, providers):
    @dataclass
    class Context:
        tone: str

    def work(state, runtime: Runtime[Context]):
        return {"messages": [providers.chat_model().invoke(runtime.context.tone)]}

    graph = one_node(work, context_schema=Context)
    run_as_app(graph, context=Context("dry"))
    tab = Tab(debug(graph, db="app.sqlite"))
    found = tab.rebuild(tab.steps("work")[0])
    assert found.lacks_values
    assert "tone" in found.failure


def test_without_the_graph_a_rebuild_says_that_it_needs_one(debug, providers):
    AGENTS["sync"].on(providers).run("app.sqlite")
    tab = Tab(debug(None, db="app.sqlite"))
    assert "graph" in tab.rebuild(tab.steps("model")[0]).failure


def test_a_call_that_the_provider_refused_shows_its_prompt_and_the_refusal(debug, providers):
    providers.script(Fail(400, "too long"))
    debugger = debug(one_node(lambda state: {"messages": [providers.chat_model().invoke("Hello")]}))
    end = debugger.start(REQUEST)
    shown = Tab(debugger, end.thread.id).read(end.id).shown
    assert texts(shown.messages[0]) == ["Hello"]
    assert "too long" in shown.error


def test_a_raw_clients_request_keeps_its_own_roles_and_parameters(debug, providers):
    def work(state):
        chat = [{"role": "developer", "content": "2*3*4"}, {"role": "user", "content": "Well?"}]
        providers.openai().chat.completions.create(model="gpt-4o-mini", messages=chat, max_tokens=5)

    debugger = debug(one_node(work))
    end = debugger.start(REQUEST)
    shown = Tab(debugger, end.thread.id).read(end.id).shown
    assert (shown.system[0].role, texts(shown.system[0])) == ("developer", ["2*3*4"])
    assert [(each.label, each.text.text) for each in shown.parameters] == [("max_tokens", "5")]


def test_the_request_that_the_app_failed_on_can_be_rebuilt(debug, providers):
    providers.script(Fail(400, "too long"))
    graph = one_node(lambda state: {"messages": [providers.chat_model().invoke("Hello")]})
    with pytest.raises(Exception, match="too long"):
        run_as_app(graph)
    tab = Tab(debug(graph, db="app.sqlite"))
    failed = tab.thread.timeline()[-1].id
    assert tab.read(failed).standing == "likely"
    assert tab.rebuild(failed).shown.reply is None
    assert [tab.body(failed)] == providers.bodies


def test_a_long_prompt_is_cut_to_what_is_asked_for(debug, providers):
    chat = [SystemMessage("s" * 50_000), *(HumanMessage(str(number)) for number in range(500))]
    debugger = debug(one_node(lambda state: {"messages": [providers.chat_model().invoke(chat)]}))
    end = debugger.start(REQUEST)
    tab = Tab(debugger, end.thread.id)
    shown = tab.read(end.id).shown
    assert (len(shown.messages), shown.earlier, shown.messages[-1].number) == (12, 488, 501)
    assert shown.system[0].texts[0].text.hidden > 40_000
    wider = tab.read(end.id, flipped=("prompt tokens",), windows=(("prompt messages", 1),)).shown
    assert (len(wider.messages), wider.tokens.largest[0].name) == (36, "1 · system")


def test_a_rebuilt_prompt_is_kept_until_the_code_is_loaded_again(debug, providers, tmp_path):
    agent = AGENTS["sync"].on(providers, folder=tmp_path)
    agent.run("app.sqlite")
    debugger = debug(agent.reference, db="app.sqlite")
    tab = Tab(debugger)
    step = tab.steps("model")[0]
    tab.rebuild(step)
    assert tab.read(step).shown
    with (tmp_path / "on_providers.py").open("a") as file:
        file.write("CHANGED = True\n")
    assert debugger.reload()
    assert tab.read(step).shown is None


def rebuilt_in_tab(debug, node, **options):
    graph = one_node(node)
    run_as_app(graph)
    tab = Tab(debug(graph, db="app.sqlite"))
    (step,) = tab.steps("work")
    return tab, step, tab.rebuild(step, **options)


def test_a_reply_that_a_fallback_gave_is_not_passed_off_as_the_first_models(debug, providers):
    model = providers.chat_model(model="gpt-4o").with_fallbacks([providers.chat_model()])
    providers.script(Fail())
    *_, found = rebuilt_in_tab(debug, lambda state: {"messages": model.invoke(state["messages"])})
    (doubt,) = found.shown.doubts
    assert "came from gpt-4o-mini, and this request is for gpt-4o." in doubt


def test_a_request_that_follows_a_newly_made_call_says_so(debug, providers):
    model = providers.chat_model()

    def node(state):
        kind = model.with_structured_output({"title": "Kind", "type": "object", "properties": {}}).invoke("?")
        return {"messages": model.invoke(f"Answer as {kind}")}

    tab, step, first = rebuilt_in_tab(debug, node, make_calls=True)
    assert first.shown.doubts == ()
    assert "Call 1 was given a reply" in tab.read(step, 1).shown.doubts[0]


def test_a_bare_except_does_not_add_a_call_that_the_app_never_made(debug, providers):
    model = providers.chat_model()

    def node(state):
        try:
            return {"messages": model.invoke("first")}
        except BaseException:
            return {"messages": model.invoke("second")}

    *_, found = rebuilt_in_tab(debug, node)
    assert (found.failure, found.must_call, found.choices) == ("", False, ())
    assert found.shown.reply is not None


@pytest.mark.parametrize("client", ["chat", "anthropic", "raw"])
def test_a_clients_own_key_that_an_error_repeats_is_not_stored(debug, providers, tmp_path, client):
    key = f"corp9f8e7d6c5b4a3f2e1d0c{client}"

    def node(state):
        if client != "raw":
            return {"messages": providers.chat_model(client, api_key=key).invoke("Hi")}
        said = [{"role": "user", "content": "Hi"}]
        return providers.openai(api_key=key).chat.completions.create(model="small", messages=said)

    providers.script(Fail(401, f"Unknown: {key}"))
    assert "Unknown: ••••••" in debug(one_node(node)).start(REQUEST).error
    stored = [file.read_bytes() for file in tmp_path.rglob("*.sqlite*")]
    assert {key.encode() in content for content in stored} == {False}


def test_structured_output_that_ran_out_of_tokens_keeps_its_text_and_usage(debug, providers, monkeypatch):
    class Kind(BaseModel):
        name: str

    def cut_off(*arguments, whole=Chat.whole):
        response = whole(*arguments)
        response["choices"][0]["finish_reason"] = "length"
        return response

    monkeypatch.setattr(Chat, "whole", cut_off)
    providers.reply = lambda body: '{"name": "ref'
    model = providers.chat_model().with_structured_output(Kind)
    end = debug(one_node(lambda state: {"messages": model.invoke("Hi").name})).start(REQUEST)
    assert "length limit" in end.error
    (request,) = end.requests()
    (sample,) = request.sample()
    assert sample.decision.endswith("(cut off)")
    for reply in (request.reply, sample.message):
        assert (reply.text, reply.usage_metadata["output_tokens"]) == ('{"name": "ref', 7)
