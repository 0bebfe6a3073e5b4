"""The demos on the real OpenAI and Tavily client libraries, against loopback servers."""

import pytest
from langsmith.utils import get_env_var, tracing_is_enabled

from forkpoint import RunOptions
from forkpoint.demos import research
from forkpoint.demos.services import Services
from forkpoint.messages.revising import compose as compose_message
from graphs import build, texts
from servers import wait_until

KEYS = {"openai_api_key": "sk-typed-0123456789abcdef", "tavily_api_key": "tvly-typed-0123456789abcdef"}


@pytest.mark.parametrize("stream", [False, True])
def test_both_live(services, debug, tmp_path, stream):
    debugger = debug(research.graph, configurable=KEYS | {"openai_model": "large"})
    end = debugger.launch("owls", options=RunOptions(stream=stream)).wait()
    assert "Live: owls" in texts(end)[-1]
    paths, keys, bodies = zip(*services.requests, strict=True)
    assert paths == ("/v1/chat/completions", "/search", "/v1/chat/completions")
    assert keys[:2] == tuple(f"Bearer {key}" for key in KEYS.values())
    assert (bodies[0]["model"], bool(bodies[0].get("stream")), bodies[1]["max_results"]) == (
        "large",
        stream,
        3,
    )
    assert end.thread.totals().input_tokens["chatbot"] == 22
    assert not any(b"-typed-" in file.read_bytes() for file in (tmp_path / "workspace").iterdir())


def test_either_can_be_live_alone(services, debug, monkeypatch):
    assert "An introduction to owls" in texts(debug(research.graph).start("owls"))[-1]
    assert Services.chosen({}).labels == ("OpenAI gpt-5.4-mini", "offline search")
    assert Services.chosen({}).models() == ["large", "small"]
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("TAVILY_API_KEY", " tvly-from-the-environment ")
    services.requests.clear()
    assert "Live: owls" in texts(debug(research.graph).start("Tell me about owls"))[-1]
    assert [request[:2] for request in services.requests] == [("/search", "Bearer tvly-from-the-environment")]


@pytest.mark.parametrize(
    ("service", "trouble", "said"),
    [
        ("chat", 401, "OpenAI refused the key"),
        ("chat", 429, "rate limit"),
        ("chat", 500, "trouble 500"),
        ("chat", "slow", "within 0.2 seconds"),
        ("search", 400, "Tavily refused the search: trouble 400"),
        ("search", 401, "Tavily refused the key"),
        ("search", 429, "rate limit"),
        ("search", 432, "trouble 432"),
        ("search", 503, "Tavily failed"),
        ("search", "slow", "within 0.2 seconds"),
    ],
)
def test_trouble_ends_as_a_readable_step_that_can_be_retried(services, debug, service, trouble, said):
    services.trouble[service] = trouble
    failed = debug(research.graph, configurable=KEYS | ({"timeout": 0.2} if trouble == "slow" else {})).start(
        "owls"
    )
    assert said in failed.error
    services.trouble.clear()
    failed.thread.configure(configurable={"timeout": 30})
    assert "Live: owls" in texts(failed.run())[-1]


def test_empty_results_and_long_queries(services, debug):
    debugger = debug(research.graph, configurable=KEYS)
    failed = debugger.start("x" * 401)
    assert "401 characters" in failed.error
    services.trouble["search"] = "empty"
    assert (
        "found nothing"
        in texts(failed.edit(failed.changed_at({"messages[1].tool_calls[0].args.query": "x"})).run())[-1]
    )


def test_an_unanswered_call_is_refused_until_it_is_repaired(services, debug):
    paused = debug(research.graph, configurable=KEYS).start("owls", pause_before=["tools"])
    skipped = paused.act_as("tools", {"messages": [compose_message("human", "bats")]})
    assert "must be followed by its result" in skipped.run().error
    assert "Live: bats" in texts(skipped.repair().run())[-1]


def test_langsmith_hears_nothing_unless_asked(debug, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setattr(
        "langchain_core.tracers.langchain.LangChainTracer._persist_run_single", lambda *_: None
    )
    monkeypatch.setattr(
        "langchain_core.tracers.langchain.LangChainTracer._update_run_single", lambda *_: None
    )
    get_env_var.cache_clear()
    try:
        graph = build("start>a", {"a": lambda s: {"log": [bool(tracing_is_enabled())]}}).compile()
        assert [debug(graph, trace=trace).start({"x": 0}).values["log"] for trace in (False, True)] == [
            [False],
            [True],
        ]
    finally:
        get_env_var.cache_clear()


def test_a_hanging_model_is_waited_for_once(services, debug):
    services.trouble["chat"] = "slow"
    failed = debug(research.graph, configurable=KEYS | {"timeout": 0.2}).start("owls")
    assert "within 0.2 seconds" in failed.error
    assert len(wait_until(lambda: services.requests)) == 1
