"""Forkpoint on the real OpenAI and Tavily. These tests have NOT been run against the real services.

Each always runs on the loopback stand-in. Its `live` twin costs money, and is skipped unless you opt in:

    FORKPOINT_LIVE_OPENAI_KEY=sk-... FORKPOINT_LIVE_TAVILY_KEY=tvly-... make test ARGS=tests/integration

`FORKPOINT_LIVE_OPENAI_MODEL`, `FORKPOINT_LIVE_OPENAI_URL` and `FORKPOINT_LIVE_TAVILY_URL` are optional.
The usual `OPENAI_API_KEY` and `TAVILY_API_KEY` never opt in.
"""

import os

import pytest
from langchain.agents import create_agent

from forkpoint import RunOptions
from forkpoint.demos import research
from forkpoint.demos.services import DEFAULT_MODEL, Services
from forkpoint.messages.revising import compose
from providers import KEY, Hang
from servers import wait_until

STREAMED = RunOptions(stream=True)
QUESTION = "Search the web once for barn owls, then answer in one sentence."


def _live(name, default=None):
    value = os.environ.get(f"FORKPOINT_LIVE_{name}", default)
    if not value:
        pytest.skip(f"FORKPOINT_LIVE_{name} is not set. This test has not been run against the real service")
    return value


@pytest.fixture(params=["loopback", "live"])
def is_live(request):
    return request.param == "live"


@pytest.fixture
def openai_service(is_live, providers, monkeypatch):
    key = _live("OPENAI_KEY") if is_live else KEY
    url = _live("OPENAI_URL", "https://api.openai.com/v1") if is_live else f"{providers.url}/v1"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    monkeypatch.setenv("OPENAI_API_BASE", url)
    monkeypatch.setenv("OPENAI_MODEL", _live("OPENAI_MODEL", DEFAULT_MODEL))


@pytest.fixture
def tavily_service(is_live, providers, monkeypatch):
    key = _live("TAVILY_KEY") if is_live else "tvly-loopback-0123456789"
    url = _live("TAVILY_URL", "https://api.tavily.com") if is_live else providers.url
    monkeypatch.setenv("TAVILY_API_KEY", key)
    monkeypatch.setenv("TAVILY_BASE_URL", url)


@pytest.fixture(params=["demo", "ChatOpenAI"])
def agent(request, openai_service):
    """The demo calls OpenAI's own SDK. With no key for Tavily, both search offline."""
    if request.param == "demo":
        return research.graph
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model=os.environ["OPENAI_MODEL"], streaming=True, stream_usage=True, max_retries=0)
    return create_agent(model, [research.search])


def replies(snapshot):
    assert snapshot.error is None
    return [message for message in snapshot.values["messages"] if message.type == "ai"]


def test_streamed_usage_is_counted_once(debug, agent):
    end = debug(agent).launch(QUESTION, options=STREAMED).wait()
    used = [reply.usage_metadata for reply in replies(end)]
    assert len(used) >= 2 and all(each["input_tokens"] and each["output_tokens"] for each in used)
    totals = end.thread.totals()
    for kind in ("input_tokens", "output_tokens"):
        assert totals[kind].sum() == sum(each[kind] for each in used)


def test_stop_ends_a_streamed_reply_and_the_run_can_go_on(debug, agent, providers):
    providers.script(Hang(after_events=2, reply="1, 2, 3"), "1, 2, 3")
    run = debug(agent).launch("Use no tool. Write out the numbers from 1 to 400.", options=STREAMED)
    wait_until(lambda: run.tokens or run.is_done)
    run.stop()
    stopped = run.wait()
    assert stopped.next and not replies(stopped)
    providers.release()
    assert "3" in replies(stopped.run())[-1].text


def test_an_edited_call_and_a_supplied_result_are_accepted(debug, agent):
    paused = debug(agent).start(QUESTION, pause_before=["tools"])
    edited = paused.edit(paused.changed_at({"messages[1].tool_calls[0].args.query": "fruit bats"})).run()
    assert "fruit bats" in edited.values["messages"][2].text and replies(edited)[-1].text
    results = [{"role": "tool", "content": "Owls hunt at night."} for _ in paused.upcoming_calls()]
    assert replies(paused.act_as("tools", {"messages": results}).run())[-1].text


def test_a_call_with_no_result_is_refused_until_it_is_repaired(debug, agent):
    paused = debug(agent).start(QUESTION, pause_before=["tools"])
    skipped = paused.act_as("tools", {"messages": [compose("human", "Never mind. Just say hello.")]})
    assert "tool" in skipped.run().error
    assert replies(skipped.repair().run())[-1].text


def test_tavily_finds_pages(tavily_service):
    results = Services.chosen({}).search("barn owls", 2)
    assert 1 <= len(results) <= 2 and all(each["url"] and each["content"] for each in results)


def test_a_tavily_search_is_recorded_and_no_key_is_stored(debug, openai_service, tavily_service, tmp_path):
    end = debug(research.graph).start(QUESTION)
    assert "http" in end.values["messages"][2].text and replies(end)[-1].text
    stored = b"".join(file.read_bytes() for file in (tmp_path / "workspace").iterdir())
    assert not any(os.environ[name].encode() in stored for name in ("OPENAI_API_KEY", "TAVILY_API_KEY"))
