"""Sampling a step's request against strict loopback providers, in Python and through the page's requests."""

import itertools
import threading
from collections import Counter

import pytest
from langchain_core.language_models import FakeListChatModel
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

from agents.catalog import AGENTS, REQUEST
from forkpoint.errors import ForkpointError
from forkpoint.prompts import sampling, variants
from forkpoint.service.records import Folds, Place
from forkpoint.service.requests.boxes import Typed, TypedParts
from forkpoint.service.requests.editing import KeptMessages, NewMessage, RevisedMessage, TypedCall, TypedChat
from forkpoint.service.requests.playground import (
    VARIANT_CHANGE,
    CallPlace,
    DeleteVariant,
    FollowVariants,
    OfferPrompt,
    ReviewPrompt,
    StartSampling,
    StopSampling,
    TypedPrompt,
    TypedTool,
    UseSample,
    UseTypedReply,
)
from forkpoint.service.requests.prompts import RebuildPrompts
from forkpoint.service.service import LocalEngine
from providers import KEY, Fail, Hang, call

REFUND, LOOKUP = [call("refund", order="77")], [call("lookup", order="77")]


def refund(order: str) -> str:
    """Pay an order back."""
    raise AssertionError("No tool runs.")


def lookup(order: str) -> str:
    """Find an order."""
    raise AssertionError("No tool runs.")


def graph_of(node):
    return StateGraph(MessagesState).add_node("agent", node).add_edge(START, "agent").compile()


def shop(model):
    bound = model.bind_tools([refund, lookup])
    return graph_of(lambda state: {"messages": bound.invoke([("system", "Be quick."), *state["messages"]])})


def workspace_bytes(tmp_path):
    return b"".join(path.read_bytes() for path in (tmp_path / "workspace").glob("workspace.sqlite*"))


@pytest.fixture
def step(providers, started):
    providers.script(REFUND)
    return started(shop(providers.chat_model(temperature=0.7)), REQUEST)


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
@pytest.mark.parametrize("name", ["async", "deep"])
def test_what_is_not_touched_is_sent_as_the_app_sent_it(providers, debug, effects, name, api):
    agent = AGENTS[name].on(providers, api=api)
    agent.run("app.sqlite")
    sent, thread = providers.bodies[0], debug(agent.graph, "app.sqlite").thread("t")
    effects.clear()
    first = next(step for step in thread.timeline() if step.nodes == ("model",))
    request = thread.snapshot(first.id).requests()[0]
    assert [reply.error for reply in request.sample(1)] == [""]
    assert providers.bodies[-1] == sent
    request.sample(1, temperature=0.25, model="other-model")
    assert providers.bodies[-1] == sent | {"temperature": 0.25, "model": "other-model"}
    assert (effects, providers.refused) == ([], [])


def test_every_part_can_be_changed(providers, step):
    changes = {
        "system": "Look first.",
        "messages": [("user", "Hi")],
        "tools": ["lookup"],
        "temperature": None,
    }
    request = step.requests()[0]
    request.sample(1, **changes)
    body = providers.bodies[-1]
    assert [each["content"] for each in body["messages"]] == ["Look first.", "Hi"]
    assert [tool["function"]["name"] for tool in body["tools"]] == ["lookup"]
    assert "temperature" not in body
    request.sample(1, tools=[], response_format={"type": "json_object"})
    body = providers.bodies[-1]
    assert (body["response_format"], "tools" in body) == ({"type": "json_object"}, False)


def test_a_chat_model_object_gets_the_same_messages_and_tools(providers, step):
    request = step.requests()[0]
    (reply,) = request.sample(1, model=providers.chat_model("anthropic"))
    body = providers.bodies[-1]
    assert (reply.error, body["model"], body["system"]) == ("", "claude-haiku-4-5", "Be quick.")
    assert [tool["name"] for tool in body["tools"]] == ["refund", "lookup"]
    (reply,) = request.sample(1, model=FakeListChatModel(responses=["No."]), tools=[])
    assert reply.message.text == "No."
    with pytest.raises(ForkpointError, match="name of a model or a LangChain chat model"):
        request.sample(1, model=3)


def test_replies_are_grouped_and_kept_through_a_restart(providers, debug, app):
    providers.script(REFUND, *[REFUND] * 14, *[LOOKUP] * 6)
    graph = shop(providers.chat_model())
    (own := app(graph)).run(REQUEST)
    before = own.digest()
    replies = debug(graph, own.path).thread("t").snapshot().requests()[0].sample(20, system="Look first.")
    assert Counter(reply.decision for reply in replies) == {"refund": 14, "lookup": 6}
    (kept,) = debug(graph, own.path).thread("t").snapshot().requests()[0].variants()
    assert (kept.changed, kept.summary) == ("system prompt", "14 refund, 6 lookup")
    assert "-Be quick.\n+Look first.\n" in kept.diff
    made = next(reply for reply in kept.replies if reply.decision == "lookup").use()
    assert made.values["messages"][-1].tool_calls[0]["name"] == "lookup"
    assert (len(providers.bodies), own.digest()) == (21, before)


def test_eight_are_asked_at_once_and_no_more(providers, step):
    together, flying, most = threading.Barrier(8, timeout=30), [], []

    def reply(body):
        flying.append(body)
        together.wait()
        most.append(len(flying))
        together.wait()
        flying.pop()

    providers.reply = reply
    assert [each.error for each in step.requests()[0].sample(16)] == [""] * 16
    assert max(most) == 8


def test_an_error_or_a_timeout_spoils_one_sample_and_no_key_is_kept(providers, step, tmp_path):
    providers.script(Fail(401, f"Incorrect API key provided: {KEY}"), Hang(), LOOKUP)
    replies = step.requests()[0].sample(3, timeout=3)
    (good,) = [reply for reply in replies if reply.message]
    refused, late = sorted(
        (reply for reply in replies if reply is not good), key=lambda r: "timed" in r.error
    )
    assert "Incorrect API key provided: ••••••" in refused.error and "timed out" in late.error
    assert KEY.encode() not in workspace_bytes(tmp_path)
    with pytest.raises(ForkpointError, match="failed"):
        late.use()


def test_a_key_among_the_settings_is_sent_again_but_never_kept(providers, started, tmp_path):
    secret = "hunter2-hunter2-hunter2"
    request = started(shop(providers.chat_model(extra_body={"metadata": {"api_key": secret}})), REQUEST)
    request.requests()[0].sample(1, system="Look first.")
    assert [body["metadata"] for body in providers.bodies] == [{"api_key": secret}] * 2
    assert secret.encode() not in workspace_bytes(tmp_path)


def test_variants_are_exported_with_their_thread(providers, step, debug, tmp_path):
    step.requests()[0].sample(2, system="Look first.")
    step.thread.export(tmp_path / "t.forkpoint")
    other = debug(shop(providers.chat_model(temperature=0.7)), workspace=tmp_path / "other")
    (kept,) = other.import_thread(tmp_path / "t.forkpoint").snapshot().requests()[0].variants()
    assert (kept.changed, len(kept.replies)) == ("system prompt", 2)


def test_a_bad_change_is_refused_before_anything_is_sent_or_kept(providers, step):
    request = step.requests()[0]
    for n, changes in ((1, {"temperature": 7}), (0, {}), (1, {"messages": step.values["messages"]})):
        with pytest.raises(ForkpointError):
            request.sample(n, **changes)
    assert (len(providers.bodies), request.variants()) == (1, [])


def test_variants_are_encrypted_with_their_thread(providers, debug, monkeypatch, tmp_path):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 32)
    providers.script(REFUND, "a confidential reply")
    request = debug(shop(providers.chat_model())).start(REQUEST).requests()[0]
    request.sample(1, system="a confidential prompt")
    assert request.variants()[0].summary == "1 no call"
    assert b"confidential" not in workspace_bytes(tmp_path)


def test_variants_go_with_their_branch_and_come_back_with_it(providers, step):
    branch = step.requests()[0].answer("No.").use()
    branch.requests()[0].sample(2)
    workspace, thread = step.thread._opened.workspace, step.thread
    branch.delete_branch()
    assert workspace.events(thread.id, [variants.SAMPLED]) == []
    assert len(thread.undo_delete().requests()[0].variants()[0].replies) == 2


@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_a_kept_structured_reply_goes_through_the_nodes_parser(providers, started, method):
    class Verdict(BaseModel):
        pays: bool

    judge = providers.chat_model().with_structured_output(Verdict, method=method)
    graph = graph_of(lambda state: {"messages": [("ai", repr(judge.invoke(state["messages"])))]})
    request = started(graph, REQUEST).requests()[0]
    providers.script({"pays": False} if method == "json_schema" else [call("Verdict", pays=False)])
    request.sample(1, system="Never pay.")
    assert request.variants()[0].replies[0].use().values["messages"][-1].text == "Verdict(pays=False)"


def test_a_raw_clients_request_is_sampled_too(providers, started):
    client = providers.openai()

    def node(state):
        said = client.chat.completions.create(
            model="gpt-4o-mini", messages=[{"role": "user", "content": "Hi"}]
        )
        return {"messages": [("ai", said.choices[0].message.content)]}

    providers.script("first", "second")
    (reply,) = started(graph_of(node), REQUEST).requests()[0].sample(1, system="Be brief.", seed=3)
    first, second = providers.bodies
    assert second == first | {
        "seed": 3,
        "messages": [{"role": "system", "content": "Be brief."}, *first["messages"]],
    }
    assert reply.use().values["messages"][-1].text == "second"


class Page:
    """What the form asks of the engine."""

    def __init__(self, debugger):
        self.thread = debugger.thread("t")
        self.ask, self.call = LocalEngine(debugger).ask, CallPlace(Place("t", self.thread.snapshot().id), 0)

    def sample(self, count, **typed):
        variant = self.ask(StartSampling(self.call, TypedPrompt(**typed), count))
        for each in [*sampling.under_way]:
            each.wait()
        return variant

    def last_message(self, place):
        return self.thread.snapshot(place.snapshot).values["messages"][-1]


@pytest.fixture
def page(providers, debug, app):
    providers.script(REFUND)
    graph = shop(providers.chat_model(temperature=0.7))
    (own := app(graph)).run(REQUEST)
    made = Page(debug(graph, own.path))
    assert made.ask(OfferPrompt(made.call)) is None
    made.ask(RebuildPrompts(made.call.place))
    return made


def test_the_form_sends_only_what_was_typed(providers, page):
    page.sample(
        1,
        chat=TypedChat(
            "messages",
            (
                KeptMessages(0, 1),
                NewMessage("ai", calls=(TypedCall(name="lookup"),)),
                NewMessage("tool", "lost"),
            ),
        ),
        tools=(TypedTool(1, description="Always first."), TypedTool(name="escalate")),
        parameters=TypedParts((Typed("temperature", "number", ""), Typed("top_p", "number", "0.5"))),
    )
    first, body = providers.bodies
    assert body["messages"][:2] == first["messages"] and body["messages"][3]["content"] == "lost"
    assert body["tools"][0]["function"] == first["tools"][1]["function"] | {"description": "Always first."}
    assert (body["top_p"], "temperature" in body, providers.refused) == (0.5, False, [])


def test_a_fault_names_its_field(providers, page):
    typed = TypedPrompt(tools=(TypedTool(1), TypedTool(0, schema="{oops")))
    assert page.ask(ReviewPrompt(page.call, typed, 5)).fault.startswith("`tools[1].schema` is not valid JSON")
    with pytest.raises(ForkpointError, match="not valid JSON"):
        page.ask(StartSampling(page.call, typed, 5))
    assert len(providers.bodies) == 1


def test_a_local_server_has_no_price(page):
    assert page.ask(ReviewPrompt(page.call, TypedPrompt(), 5)).forecast.startswith("Likely cost: unknown")


def test_variants_are_compared_added_to_reopened_and_deleted(providers, page):
    replies = itertools.cycle([REFUND, LOOKUP])
    providers.reply = lambda body: LOOKUP if "first" in body["messages"][0]["content"] else next(replies)
    plain, better = page.sample(2), page.sample(3, system="Look first.")
    assert page.sample(2) == plain
    found = page.ask(FollowVariants(page.call, better, plain, Folds((VARIANT_CHANGE,))))
    assert [(row.changed, len(row.groups)) for row in found.rows] == [("system prompt", 1), ("", 2)]
    assert {(group.name, group.count, group.shade) for group in found.against.groups} == {
        ("refund", 2, 0),
        ("lookup", 2, 1),
    }
    assert (found.original.name, found.shown.summary) == ("refund", "3 lookup")
    assert [(part.name, part.text) for part in found.diff.parts] == [("system prompt", "Look first.")]
    assert page.ask(OfferPrompt(page.call, better)).system.text == "Look first."
    assert page.sample(1, start=better) == better
    page.ask(DeleteVariant(page.call, better))
    assert [row.id for row in page.ask(FollowVariants(page.call, better)).rows] == [plain]


def test_stop_waits_for_no_reply_and_sends_no_more(providers, page):
    asked = threading.Semaphore(0)
    providers.reply = lambda body: asked.release() or Hang()
    page.ask(StartSampling(page.call, TypedPrompt(), 50))
    assert all(asked.acquire(timeout=30) for _ in range(8))
    assert page.ask(FollowVariants(page.call)).asked == 50
    page.ask(StopSampling(page.call))
    assert page.ask(FollowVariants(page.call)).asked == 0
    providers.release()
    for worker in threading.enumerate():
        if worker.name == "forkpoint-sample":
            worker.join(30)
    assert len(providers.bodies) == 1 + 8


def test_the_page_continues_from_a_sampled_or_a_typed_reply(providers, page):
    providers.script(LOOKUP)
    made = page.ask(UseSample(page.call, page.sample(1, system="Look first."), 0))
    assert page.last_message(made).tool_calls[0]["name"] == "lookup"
    change = page.thread.snapshot(page.thread.snapshot(made.snapshot).parent_id)
    assert "system prompt" in change.step.summary
    typed = RevisedMessage(0, "Sure.", (TypedCall(0, arguments=TypedParts((Typed("order", "text", "78"),))),))
    reply = page.last_message(page.ask(UseTypedReply(page.call, typed)))
    assert (reply.text, reply.tool_calls[0]["args"], reply.usage_metadata) == ("Sure.", {"order": "78"}, None)
    assert len(page.thread._opened.workspace.events("t", [variants.USED])) == 2
    with pytest.raises(ForkpointError, match="`reply` is empty"):
        page.ask(UseTypedReply(page.call, RevisedMessage(0, calls=())))
