"""Changing a request, refusing one that cannot be sent, its diff, and naming decisions. Nothing is sent."""

import sys
from dataclasses import replace

import openai
import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from pydantic import BaseModel

from forkpoint.errors import ForkpointError
from forkpoint.prompts import checking, decisions, difference
from forkpoint.prompts.changing import changed
from forkpoint.prompts.prompt import Prompt, Tool

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
CACHED = {"type": "text", "text": "Rules of the house.", "cache_control": {"type": "ephemeral"}}
PROMPT = Prompt(
    "gpt-4o-mini",
    (
        SystemMessage([{"type": "text", "text": "Be quick."}, CACHED]),
        HumanMessage("Refund 77."),
        AIMessage("", tool_calls=[{"name": "lookup", "args": {"order": "77"}, "id": "a"}]),
        ToolMessage("shipped", tool_call_id="a"),
    ),
    (Tool("lookup", "Find an order.", ORDER), Tool("refund", "Pay back.", ORDER)),
    parameters={"temperature": 0.7, "tool_choice": "auto"},
    provider="openai",
)


def refusal(base=PROMPT, **changes):
    with pytest.raises(ForkpointError) as caught:
        checking.check(base, changed(base, **changes))
    return str(caught.value)


def with_schema(schema, **more):
    return {"tools": ["lookup", {"name": "refund", "parameters": schema, **more}]}


def test_what_is_not_touched_is_the_same_object():
    new = changed(PROMPT, system="Be careful.\nRules of the house.", temperature=None, seed=1)
    assert new.messages[0].content == [{"type": "text", "text": "Be careful."}, CACHED]
    assert all(a is b for a, b in zip(new.messages[1:], PROMPT.messages[1:], strict=True))
    assert (new.tools, new.parameters) == (PROMPT.tools, {"tool_choice": "auto", "seed": 1})
    assert changed(PROMPT) == PROMPT


def test_other_messages_keep_the_system_prompt_unless_they_bring_one():
    assert changed(PROMPT, messages=[("user", "Hi")]).messages[0] is PROMPT.messages[0]
    own = changed(PROMPT, messages=[("system", "Mine"), {"role": "user", "content": "Hi"}])
    assert [each.text for each in own.messages] == ["Mine", "Hi"]
    without = changed(PROMPT, system="")
    assert without.messages == PROMPT.messages[1:]
    assert changed(without, system="New").messages[0] == SystemMessage("New")


def test_a_tool_is_a_name_a_function_a_class_or_any_providers_json():
    def escalate(reason: str) -> str:
        """Ask a person."""

    class Verdict(BaseModel):
        refund: bool

    given = [
        "refund",
        escalate,
        Verdict,
        {"type": "function", "function": {"name": "a", "parameters": ORDER, "strict": False}},
        {"name": "b", "input_schema": ORDER},
        {"type": "web_search"},
    ]
    new = changed(PROMPT, tools=given, response_format=Verdict)
    checking.check(PROMPT, new)
    assert [tool.name for tool in new.tools] == ["refund", "escalate", "Verdict", "a", "b", "web_search"]
    assert new.tools[3:5] == (Tool("a", "", ORDER, {"strict": False}), Tool("b", "", ORDER))
    assert new.response_format["json_schema"]["schema"]["required"] == ["refund"]


@pytest.mark.parametrize("has_jsonschema", [True, False])
@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (with_schema({"type": "object", "properties": {"n": {"type": "int"}}}), 'properties.n.type is "int"'),
        (with_schema({"type": "object", "properties": {"n": "string"}}), "properties.n must be a schema"),
        (with_schema({"type": "object", "required": "order"}), "required must be a list"),
        (with_schema({"type": "object", "properties": {"n": {"$ref": "#/$defs/N"}}}), "does not define"),
        (with_schema({"type": "string"}), '`tools[1].schema`, of refund, needs "type": "object"'),
        (with_schema([1]), "must be a JSON object"),
        (with_schema(ORDER, strict=True), "additionalProperties must be false"),
        ({"tools": [{"name": "pay back"}]}, "`tools[0].name`"),
        ({"tools": ["lookup", {"name": "lookup"}]}, "so is another tool's"),
        ({"tools": ["pay"]}, "Its tools: lookup, refund"),
        ({"tools": "refund"}, "must be a list"),
        ({"tools": []}, "`parameters.tool_choice` is set, but there are no tools"),
        ({"tool_choice": "pay"}, "not among the tools"),
        ({"response_format": {"type": "json_schema"}}, 'has no "schema"'),
        ({"response_format": {"type": "json"}}, "`response_format` has no valid JSON schema"),
        ({"temperature": 3}, "`parameters.temperature` must be a number from 0 to 2, not 3"),
        ({"temperature": "hot"}, "must be a number"),
        ({"temperature": float("nan")}, "must be a number"),
        ({"max_tokens": 0.5}, "a whole number of at least 1"),
        ({"temprature": 1}, "The nearest is temperature"),
        ({"n": 3}, "Ask for more samples"),
        ({"stop": [1]}, "a list of texts"),
        ({"extra_body": {"at": object()}}, "must be JSON data"),
        ({"model": " "}, "`model` is empty"),
        ({"system": 3}, "`system` must be text"),
        ({"messages": []}, "at least one message"),
        ({"messages": [7]}, "`messages[0]` is not a message"),
        ({"messages": PROMPT.messages[1:3]}, "`messages[1]` has a call of lookup with no result"),
        ({"messages": PROMPT.messages[1::2]}, "`messages[1]` is a tool result that follows no call"),
    ],
)
def test_what_cannot_be_sent_is_refused_by_its_path(changes, said, has_jsonschema, monkeypatch):
    if not has_jsonschema:
        monkeypatch.setitem(sys.modules, "jsonschema", None)
    assert said in refusal(**changes)


def test_the_providers_own_package_says_which_parameters_there_are():
    assert openai.OpenAI(api_key="none", base_url="http://127.0.0.1:9").chat.completions
    assert "not one that openai takes" in refusal(warmth=1)
    checking.check(PROMPT, changed(PROMPT, verbosity="low", extra_body={"min_p": 0.1}))
    unknown = replace(PROMPT, provider="")
    checking.check(unknown, changed(unknown, warmth=1))


def test_a_key_is_refused_and_not_repeated():
    for changes in ({"api_key": "hunter2-hunter2"}, {"extra_headers": {"Authorization": "hunter2-hunter2"}}):
        said = refusal(**changes)
        assert "holds a key" in said and "hunter2" not in said


def test_what_the_app_sent_is_never_refused():
    odd = replace(PROMPT, messages=PROMPT.messages[:3], parameters={"temperature": 9, "n": 2})
    odd = replace(odd, tools=(Tool("a.b", "", {"type": "OBJECT"}),))
    checking.check(odd, changed(odd, system="Other"))


def test_the_diff_has_each_changed_part_and_no_other():
    tools = [replace(PROMPT.tools[1], description="Pay back. Look the order up first.")]
    found = difference.between(PROMPT, changed(PROMPT, tools=tools, temperature=0, model="gpt-4o"))
    assert difference.summary(found) == "without tool lookup, tool refund, model gpt-4o, temperature=0"
    lines = difference.as_diff(found).splitlines()
    assert {"+Pay back. Look the order up first.", "-temperature=0.7", "+model='gpt-4o'"} < {*lines}
    assert "Be quick" not in "".join(lines)


def calling(name, **args):
    return AIMessage("Let me see.", tool_calls=[{"name": name, "args": args, "id": "c"}])


@pytest.mark.parametrize(
    ("replies", "summary"),
    [
        ([calling("refund", n=1), calling("refund", n=2), calling("lookup")], "2 refund, 1 lookup"),
        ([calling("refund"), calling("refund"), None], "2 refund, 1 failed"),
        ([calling("refund"), AIMessage("No"), AIMessage("Never")], "2 no call, 1 refund"),
        ([calling("Route", to="a")] * 2 + [calling("Route", to="b")], '2 Route(to="a"), 1 Route(to="b")'),
        ([AIMessage("yes"), AIMessage("yes\n"), AIMessage("")], "2 “yes”, 1 empty reply"),
        ([AIMessage('{"a": 1, "b": 2}'), AIMessage('{"b":2,"a":1}')], '2 {"a": 1, "b": 2}'),
        ([AIMessage(text) for text in "abcd"], "4 different"),
        ([AIMessage("failed"), None], "1 “failed”, 1 failed"),
        ([None], "1 failed"),
    ],
)
def test_replies_are_counted_by_what_they_decide(replies, summary):
    assert decisions.summary(decisions.named(replies)) == summary


@pytest.mark.parametrize("kind", ["file", "image"])
def test_another_attachment_is_another_request(kind):
    one, other = (
        changed(PROMPT, messages=[HumanMessage([{"type": kind, "file_id": name}])]) for name in ("a", "b")
    )
    assert difference.summary(difference.between(one, other)) == "messages"
    assert difference.fingerprint(one) != difference.fingerprint(other)
