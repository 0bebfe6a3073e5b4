"""Every model call counts once: the totals are compared with what the provider served."""

import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph

from agents.catalog import AGENTS, REQUEST
from forkpoint import RunOptions
from forkpoint.history import spending, story
from providers import Fail, Usage

MINI = (600 * 0.15 + 400 * 0.075 + 100 * 0.6) / 1e6
"""The list price of one reply of `gpt-4o-mini` with the usage below."""


@pytest.fixture(autouse=True)
def usage(providers):
    providers.usage = Usage(input=1000, output=100, cached=400, reasoning=30)


def whole(thread):
    return thread.totals("thread").iloc[0]


def before(snapshot):
    return snapshot.thread.snapshot(snapshot.parent_id)


def chain(*nodes, state=MessagesState):
    named = [(f"n{number}", node) for number, node in enumerate(nodes)]
    return StateGraph(state).add_sequence(named).add_edge(START, "n0").compile()


def asking(model):
    return lambda state: {"messages": [model.invoke(state["messages"])]}


def app_thread(name, providers, debug, **settings):
    agent = AGENTS[name].on(providers, **settings)
    agent.run("app.sqlite")
    return debug(agent.graph, "app.sqlite").thread("t")


@pytest.mark.parametrize("name", AGENTS)
def test_the_apps_calls_and_a_replays_count_once(name, providers, debug):
    thread = app_thread(name, providers, debug)
    served, total = len(providers.requests), whole(thread)
    assert (total.model_calls, total.input_tokens, total.output_tokens) == (
        served,
        1000 * served,
        100 * served,
    )
    assert (total.cached_tokens, total.reasoning_tokens) == (400 * served, 30 * served)
    assert (total.cost, total.partial) == (pytest.approx(MINI * served), "")
    assert sum(len(thread.snapshot(step.id).calls()) for step in thread.timeline()) == served

    thread.snapshot(thread.timeline()[0].id).run(allow="*")
    assert len(providers.requests) > served
    for by in ("thread", "node", "step", "subagent", "branch"):
        assert thread.totals(by).model_calls.sum() == len(providers.requests)
    # The replay is known to have gone to a local server.
    assert (whole(thread).cost, "cost" in whole(thread).partial) == (total.cost, True)


@pytest.mark.parametrize("name", ["deep", "supervisor", "functional"])
def test_an_import_counts_as_its_original(name, providers, debug, tmp_path):
    thread = app_thread(name, providers, debug)
    thread.snapshot(thread.timeline()[0].id).run(allow="*")
    imported = debug(workspace=tmp_path / "other").import_thread(thread.export("t.forkpoint"))
    assert whole(imported).model_calls == len(providers.requests)


@pytest.mark.needs("served history of subagents")
@pytest.mark.parametrize("name", ["deep", "supervisor", "functional"])
def test_an_agent_servers_thread_counts_as_from_sqlite(name, debug, agents_url):
    agent = AGENTS[name]
    agent.run("app.sqlite")
    expected = whole(debug(agent.graph, "app.sqlite").thread("t"))
    thread_id = agent.run_on_server(agents_url, name)
    for graph in (agent.graph, None):
        total = whole(debug(graph, agents_url).thread(thread_id))
        assert (total.model_calls, total.input_tokens) == (expected.model_calls, expected.input_tokens)


def test_subagents_go_by_their_names_in_the_apps_steps_and_in_ours(providers, debug):
    thread = app_thread("deep", providers, debug)
    thread.snapshot(thread.timeline()[0].id).run(allow="*")
    assert thread.totals("subagent").model_calls.to_dict() == {"(main)": 8, "ops": 6, "researcher": 6}
    assert {*thread.calls().node} == {
        f"{agent}{node}" for agent in ("", "ops:", "researcher:") for node in ("model", "tools")
    }
    groups = [each.line for each in story.story(thread._history, {}) if each.line.title == "researcher"]
    assert sorted((line.summary for line in groups), reverse=True) == [
        "2 tool calls · 3,300 tokens · $0.0005",
        "2 tool calls · 3,300 tokens",
    ]


def test_a_task_goes_by_its_name(providers, debug):
    assert {*app_thread("functional", providers, debug).calls().node} == {"graph:ask"}


def test_a_run_from_inside_a_subagent_adds_only_its_own_calls(providers, debug):
    thread = app_thread("deep", providers, debug)
    served = len(providers.requests)
    step = next(step for step in thread.steps_of("tools:model") if step.agents == ("researcher",))
    thread.snapshot(step.id).run(allow="*")
    assert whole(thread).model_calls == len(providers.requests) > served


def test_a_recorded_step_made_no_call(providers, debug):
    end = debug(chain(asking(providers.chat_model()))).start(REQUEST)
    again = before(end).launch(options=RunOptions(recorded=["n0"])).wait()
    assert (again.step.mark, again.calls()) == ("recorded", [])
    assert whole(end.thread).model_calls == len(providers.requests) == 1


def test_a_step_that_was_given_its_reply_made_no_call(providers, started):
    end = started(chain(asking(providers.chat_model())), REQUEST)
    (sample,) = end.requests()[0].sample(1)
    assert sample.use().calls() == []
    assert whole(end.thread).model_calls == 1


def test_a_reply_from_langchains_cache_is_no_call(providers, started):
    model = providers.chat_model(cache=InMemoryCache())
    graph = chain(*[lambda state: {"messages": [model.invoke("The same")]}] * 2)
    assert whole(started(graph, REQUEST).thread).model_calls == len(providers.requests) == 1


def test_a_local_model_does_not_get_the_price_of_its_hosted_namesake(started):
    class Local(GenericFakeChatModel):
        model: str = "deepseek-r1:7b"

    used = {"input_tokens": 3, "output_tokens": 1, "total_tokens": 4}
    about = {"model": "deepseek-r1:7b", "model_provider": "ollama"}
    model = Local(messages=iter([AIMessage("Hi", usage_metadata=used, response_metadata=about)]))
    (call,) = started(chain(asking(model)), REQUEST).calls()
    assert (call.name, call.input_tokens, call.cost) == ("deepseek-r1:7b", 3, None)


def test_failed_attempts_count_and_their_usage_is_unknown(providers, debug):
    providers.script("first", Fail(), Fail())
    model = providers.chat_model()
    end = debug(chain(asking(model), asking(model))).start(REQUEST).run().run()
    total = whole(end.thread)
    assert (end.status.name, total.model_calls, len(providers.requests)) == ("done", 4, 4)
    assert (total.input_tokens, total.partial.split(", ")[0]) == (2000, "input_tokens")


def test_a_reply_without_usage_is_a_call_with_unknown_tokens(providers, started):
    providers.usage = None
    thread = started(chain(asking(providers.chat_model())), REQUEST).thread
    assert whole(thread).model_calls == 1
    assert whole(thread)[["input_tokens", "output_tokens", "cost"]].isna().all()
    assert thread.calls()[["input_tokens", "cost"]].to_csv(index=False).split() == ["input_tokens,cost", ","]


def test_replies_that_were_given_as_input_or_written_by_code_are_no_calls(providers, started):
    model = providers.chat_model()
    earlier = {"messages": [("user", "hi"), model.invoke("hi"), ("user", "again")]}

    @entrypoint()
    def functional(request):
        return [*request["messages"], model.invoke(request["messages"])]

    assert whole(started(functional, earlier).thread).model_calls == 1


def test_a_whole_chat_that_is_written_again_counts_once(providers, started):
    model = providers.chat_model()
    earlier = {"messages": [("user", "hi"), model.invoke("hi"), ("user", "again")]}
    graph = chain(asking(model), lambda state: state, lambda state: {"messages": [AIMessage("Bye")]})
    end = started(graph, earlier)
    assert (end.thread.calls().node.tolist(), before(end).calls()) == (["n0"], [])


def test_equal_replies_without_ids_are_separate_calls(app, debug):
    class State(TypedDict):
        messages: Annotated[list, operator.add]

    def say(state):
        used = {"input_tokens": 3, "output_tokens": 1, "total_tokens": 4}
        return {"messages": [AIMessage("Yes", usage_metadata=used)]}

    graph = chain(chain(say, say, state=State), state=State)
    own = app(graph)
    own.run({"messages": []})
    assert debug(graph, own.path).thread("t").calls().node.tolist() == ["n0:n0", "n0:n1"]


def test_an_app_that_stores_only_its_end_or_replays_a_step(providers, app, debug):
    model = providers.chat_model()
    graph = chain(asking(model), asking(model))
    at_exit, replayed = app(graph, thread="exit"), app(graph, thread="replayed")
    for _ in range(2):
        at_exit.run(REQUEST, durability="exit")
    replayed.run(REQUEST)
    replayed.graph.invoke(None, replayed.history()[-2].config)
    debugger = debug(graph, at_exit.path)
    assert [whole(debugger.thread(name)).model_calls for name in ("exit", "replayed")] == [4, 3]


def test_the_likely_cost_is_that_of_the_rest_of_the_turn(providers, app, debug):
    model = providers.chat_model()
    graph = chain(asking(model), asking(model))
    own = app(graph)
    own.run(REQUEST), own.run(REQUEST)
    thread = debug(graph, own.path).thread("t")
    start = thread.snapshot(thread.timeline()[1].id)
    assert spending.of_runs(start._point, 10).dollars == pytest.approx(20 * MINI)
    edited = start.edit({"messages": [("user", "Other")]})
    assert spending.of_runs(edited._point, 10).as_forecast == "Likely cost: about $0.0036"
    assert spending.of_runs(thread.snapshot(thread.timeline()[-2].id)._point, 10).dollars is None


def test_the_cost_so_far_is_that_of_the_given_runs(providers, debug, monkeypatch):
    monkeypatch.setattr("forkpoint.history.prices.price", lambda *_, **__: 0.25)
    model = providers.chat_model()
    end = debug(chain(asking(model), asking(model))).start(REQUEST)
    runs = [before(end).launch(), before(before(end)).launch()]
    [run.wait() for run in runs]
    assert str(spending.spent(end.thread._history, [run._execution.start_id for run in runs])) == "$0.75"
