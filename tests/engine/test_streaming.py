"""A run sends what the node's code sends, unless the user wishes models to stream."""

import pytest
from langgraph.graph import START, MessagesState, StateGraph

from agents.catalog import REQUEST
from forkpoint import RunOptions
from providers import Hang
from servers import wait_until


def graph_of(model, *, node_streams=False):
    def ask(state):
        if not node_streams:
            return {"messages": [model.invoke(state["messages"])]}
        first, *others = model.stream(state["messages"])
        return {"messages": [first + others]}

    return StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
@pytest.mark.parametrize("settings", [{}, {"streaming": True}])
def test_the_request_is_the_apps(api, settings, providers, debug):
    graph = graph_of(providers.chat_model(api, **settings))
    graph.invoke(REQUEST)
    debug(graph).start(REQUEST)
    apps, ours = providers.bodies
    assert ours == apps


@pytest.mark.parametrize("by", ["the model", "the node", "the user"])
def test_a_streamed_reply_shows_as_it_comes(by, providers, debug):
    model = providers.chat_model(**({"streaming": True} if by == "the model" else {}))
    providers.script(Hang(after_events=3, reply="One two three four five"))
    options = RunOptions(stream=by == "the user")
    run = debug(graph_of(model, node_streams=by == "the node")).launch(REQUEST, options=options)
    wait_until(lambda: run.tokens)
    assert "One two three four five".startswith(run.tokens)
    providers.release()
    run.wait()
    assert run.tokens == ""


def test_the_wish_to_stream_asks_for_usage(providers, debug):
    model = providers.chat_model()
    end = debug(graph_of(model)).launch(REQUEST, options=RunOptions(stream=True)).wait()
    assert providers.bodies[0]["stream_options"] == {"include_usage": True}
    assert (end.calls()[0].input_tokens, bool(model.stream_usage)) == (providers.usage.input, False)
