"""Other tests lean on the loopback providers, so real clients must understand it and it must be strict."""

import anthropic
import openai
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from pydantic import BaseModel

from agents.catalog import AGENTS
from providers import Fail, Hang, Usage, call

each_api = pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
REFUSED = (openai.BadRequestError, anthropic.BadRequestError)


class Verdict(BaseModel):
    refund: bool
    reason: str


@each_api
@pytest.mark.parametrize("streaming", [False, True])
def test_a_client_reads_calls_text_structured_output_and_usage(providers, api, streaming):
    providers.usage = Usage(input=100, output=20, cached=60)
    providers.script([call("pay", amount=7)], "All done")
    model = providers.chat_model(api, streaming=streaming, stream_usage=True)
    first, second = model.invoke("Pay."), model.invoke("And?")
    assert [(each["name"], each["args"]) for each in first.tool_calls] == [("pay", {"amount": 7})]
    assert (second.text, second.usage_metadata["total_tokens"]) == ("All done", 120)
    assert second.usage_metadata["input_token_details"]["cache_read"] == 60
    for method in ("json_schema", "function_calling"):
        verdict = model.with_structured_output(Verdict, method=method).invoke("Decide.")
        assert verdict == Verdict(refund=True, reason="text")


def test_a_stream_has_usage_only_when_asked(providers):
    assert providers.chat_model(streaming=True).invoke("Hi").usage_metadata is None


@each_api
def test_it_refuses_what_providers_refuse(providers, api):
    model, question = providers.chat_model(api), HumanMessage("Pay.")
    calling = AIMessage("", tool_calls=[call("pay") | {"id": "a"}])
    bad_schema = {"name": "pay", "description": "", "parameters": {"type": "object", "required": "amount"}}
    bad_name = {"name": "pay now", "description": "", "parameters": {"type": "object", "properties": {}}}
    for client, messages, complaint in (
        (model, [question, calling, question], "followed by its result"),
        (model, [question, ToolMessage("ok", tool_call_id="a")], "does not follow a tool call"),
        (model.bind_tools([bad_schema]), [question], "Invalid schema"),
        (model.bind_tools([bad_name]), [question], "Invalid name"),
        (model.bind(extra_body={"temperature": 3}), [question], "is outside"),
        (model.bind(extra_body={"warmth": 1}), [question], "Unknown parameter"),
    ):
        with pytest.raises(REFUSED, match=complaint):
            client.invoke(messages)


def test_it_can_fail_and_hang(providers):
    providers.script(Fail(429, "Slow down."), Hang())
    with pytest.raises(openai.RateLimitError, match="Slow down"):
        providers.chat_model().invoke("Hi")
    with pytest.raises(openai.APITimeoutError):
        providers.chat_model(timeout=0.1).invoke("Hi")


@each_api
@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_acts_on_a_real_client_as_on_its_script(providers, effects, name, api):
    AGENTS[name].run("scripted.sqlite")
    expected = sorted(effects)
    effects.clear()
    AGENTS[name].on(providers, api).run("served.sqlite")
    assert (sorted(effects), providers.refused) == (expected, [])
