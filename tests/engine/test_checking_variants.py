"""A playground variant, tried on the requests of other threads."""

import pytest
from langchain_core.tools import tool

from agents.model import call
from forkpoint import ForkpointError
from forkpoint.checking.patching import patched
from model_steps import single
from providers import Fail
from raw_clients import aask, ask


@pytest.mark.parametrize(
    ("edited", "other", "expected"),
    [
        ("Other.", "You serve Ann. Refund at once.", "Other."),
        (
            "You serve Ann. Refund never.",
            "You serve Cy Young. Refund at once.",
            "You serve Cy Young. Refund never.",
        ),
        ("You serve Ann. Refund at once. Be kind.", "Help Bob.", "Help Bob. Be kind."),
        ("Be kind. You serve Ann. Refund at once.", "Help Bob.", "Be kind. Help Bob."),
        (
            "You serve Ann. Look. Refund at once.",
            "You serve Bob. Refund at once.",
            "You serve Bob. Look. Refund at once.",
        ),
        ("You serve Ann.", "You serve Bob. Refund at once. Bye.", "You serve Bob. Bye."),
        ("You serve Ann. Refund never.", "You serve Bob. Refund late.", None),
        ("You serve Eve. Refund at once.", "You serve Bob. Refund at once.", None),
        ("You serve Ann. Refund at once.", "Help Bob.", "Help Bob."),
    ],
)
def test_the_edits_of_a_system_prompt_are_made_in_another(edited, other, expected):
    assert patched("You serve Ann. Refund at once.", edited, other) == expected


@tool
def refund() -> str:
    """Refund."""


@tool
def lookup() -> str:
    """Look up."""


def prompt_for(state):
    name = state["messages"][0].text
    return [("system", "Ask." if name == "Eve" else f"You serve {name}. Refund at once."), *state["messages"]]


@pytest.fixture
def varied(debug, providers):
    """Runs a node for three users, and gives the debugger and the first one's request."""
    providers.reply = lambda body: [call("lookup" if "never" in str(body["messages"]) else "refund")]

    def record(node):
        debugger = debug(single(node))
        for name in ("Ann", "Bob", "Eve"):
            debugger.start({"messages": [name]}, name)
        return debugger, debugger.thread("Ann").snapshot().requests()[-1]

    return record


def tried(debugger, request, providers, **changes):
    request.sample(1, **changes)
    providers.requests.clear()
    return debugger.plan_check(threads=["Ann", "Bob", "Eve"], variant=request.variants()[-1])


@pytest.mark.parametrize("way", ["invoke", "ainvoke", "astream"])
def test_each_thread_keeps_its_own_request_and_gets_the_changes(varied, providers, way):
    model = providers.chat_model().bind_tools([refund, lookup])

    async def node(state):
        if way == "ainvoke":
            return {"messages": [await model.ainvoke(prompt_for(state))]}
        first, *rest = [chunk async for chunk in model.astream(prompt_for(state))]
        return {"messages": [sum(rest, first)]}

    def sync_node(state):
        return {"messages": [model.invoke(prompt_for(state))]}

    debugger, request = varied(sync_node if way == "invoke" else node)
    changes = {"tools": ["lookup"], "model": "gpt-4o", "temperature": 0}
    plan = tried(debugger, request, providers, system="You serve Ann. Refund never.", **changes)
    assert (
        plan.notes[0]
        == "The variant changes: system prompt, without tool refund, model gpt-4o, temperature=0."
    )
    assert providers.bodies == []
    assert [*map(str, plan.run().wait().groups())] == [
        "2 × refund → lookup",
        "1 × its system prompt lacks the text that the variant edits",
    ]
    assert sorted([each["content"] for each in body["messages"]] for body in providers.bodies) == [
        [f"You serve {name}. Refund never.", name] for name in ("Ann", "Bob")
    ]
    assert {(b["model"], b["temperature"], len(b["tools"])) for b in providers.bodies} == {("gpt-4o", 0, 1)}


@pytest.mark.parametrize("is_async", [False, True])
def test_a_raw_clients_requests_are_changed_too(varied, providers, is_async):
    client = providers.openai(is_async)

    def note(response):
        return {"notes": [response.choices[0].message.tool_calls[0].function.name]}

    async def node(state):
        return note(await aask(client, "chat"))

    debugger, request = varied(node if is_async else lambda state: note(ask(client, "chat")))
    check = tried(debugger, request, providers, system="never").run().wait()
    assert [each.brief for each in check.verdicts] == ['notes[0]: "refund" → "lookup"'] * 3


def test_only_its_own_call_of_a_task_is_changed_even_when_that_is_tried_again(varied, providers):
    model = providers.chat_model()

    def node(state):
        model.invoke("First")
        return {"messages": [model.with_retry(wait_exponential_jitter=False).invoke("Second")]}

    debugger, request = varied(node)
    request.sample(1, temperature=0.5)
    providers.requests.clear()
    providers.script("ok", Fail(400))
    assert [each.outcome for each in debugger.check(threads="Bob", variant=request.variants()[0])] == ["same"]
    assert [body.get("temperature") for body in providers.bodies] == [None, 0.5, 0.5]


def test_a_variant_that_cannot_be_carried_is_refused(varied, providers):
    model = providers.chat_model()
    debugger, request = varied(lambda state: {"messages": [model.invoke(prompt_for(state))]})
    with pytest.raises(ForkpointError, match="only its own thread's messages"):
        tried(debugger, request, providers, messages=["Hello"])
    with pytest.raises(ForkpointError, match="another client"):
        tried(debugger, request, providers, model=providers.chat_model(role="other"))
    plan = tried(debugger, request, providers, messages=["Hello"], temperature=1)
    assert "messages are left out" in plan.notes[-1]
    with pytest.raises(ForkpointError, match="Name no nodes"):
        debugger.plan_check("node", variant=request.variants()[-1])
