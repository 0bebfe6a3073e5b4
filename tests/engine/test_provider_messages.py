"""An edited chat reaches the model as it was edited. The providers' own clients build the requests."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from google.genai import types
from langchain.agents import create_agent
from langchain_google_genai import chat_models as gemini
from langchain_openai import ChatOpenAI
from langgraph.graph import MessagesState

from forkpoint import ToolCall
from forkpoint.messages.chat import read as read_message
from forkpoint.messages.revising import revise as revise_message
from forkpoint.values.plain import plain
from graphs import before, build

SIGNATURES = "__gemini_function_call_thought_signatures__"


def gemini_reply(*cities):
    calls = [types.FunctionCall(name="weather", args={"city": city}) for city in cities]
    parts = [types.Part(function_call=call, thought_signature=b"signed") for call in calls]
    return gemini._parse_response_candidate(types.Candidate(content=types.Content(parts=parts)))


def sent_to_gemini(message):
    _, (content,) = gemini._parse_chat_history([message])
    return [(part.function_call.name, part.function_call.args) for part in content.parts]


@pytest.fixture
def from_gemini(started):
    def start(*cities):
        graph = build("start>a", {"a": lambda s: {"messages": [gemini_reply(*cities)]}}, MessagesState)
        return started(graph.compile(), {"messages": []})

    return start


@pytest.mark.parametrize("through", ["revise_message", "JSON"])
def test_a_gemini_call_can_be_swapped_for_a_new_one(from_gemini, through):
    end = from_gemini("Oslo")
    (reply,) = end.values["messages"]
    if through == "JSON":
        given = plain(reply) | {"tool_calls": [{"name": "news", "args": {"about": "Rome"}, "id": None}]}
    else:
        given = revise_message(reply, calls=[ToolCall("news", {"about": "Rome"})])
    (edited,) = end.edit({"messages": [given]}).values["messages"]
    assert [(call["name"], bool(call["id"])) for call in edited.tool_calls] == [("news", True)]
    assert sent_to_gemini(edited) == [("news", {"about": "Rome"})]
    assert "Oslo" not in json.dumps(plain(edited))
    assert edited.additional_kwargs[SIGNATURES] == {}


def test_an_edit_of_one_gemini_call_leaves_the_other_as_it_is(from_gemini):
    end = from_gemini("Oslo", "Rome")
    (reply,) = end.values["messages"]
    first, second = read_message(reply).calls
    revised = revise_message(reply, calls=[ToolCall("weather", {"city": "Lima"}, first.id), second])
    edited = end.edit({"messages": [revised]})
    assert [change.path for change in edited.diff()] == ["messages[0].tool_calls[0].args.city"]


class Responses(BaseHTTPRequestHandler):
    """OpenAI's Responses API, which remembers each chat. It replies with all that it has been told."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        chats = self.server.chats
        told = [item["content"] for item in request["input"] if item.get("role") == "user"]
        key = f"resp_{len(chats)}"
        chats[key] = [*chats.get(request.get("previous_response_id"), ()), *told]
        content = [{"type": "output_text", "text": " ".join(chats[key]), "annotations": []}]
        message = {"type": "message", "id": f"msg_{len(chats)}", "role": "assistant", "content": content}
        body = json.dumps({"id": key, "object": "response", "model": "m", "output": [message]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def openai_model():
    with HTTPServer(("127.0.0.1", 0), Responses) as server:
        server.chats = {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/v1"
        yield lambda **more: ChatOpenAI(
            model="m", base_url=address, api_key="none", use_responses_api=True, **more
        )
        server.shutdown()


def three_turns(debug, graph):
    end = debug(graph).start("one").run("two").run("three")
    assert end.values["messages"][-1].text == "one two three"
    return end


@pytest.mark.parametrize("made", ["outside the node", "inside the node"])
def test_an_edit_reaches_a_model_that_continues_from_its_previous_response(debug, openai_model, made):
    def reply(state):
        return {"messages": [openai_model(use_previous_response_id=True).invoke(state["messages"])]}

    if made == "inside the node":
        graph = build("start>model", {"model": reply}, MessagesState).compile()
    else:
        graph = create_agent(openai_model(use_previous_response_id=True))
    end = three_turns(debug, graph)
    edited = end.edit(end.changed_at({"messages[2].content": "TWO"}))
    assert [change.path for change in edited.diff()] == [
        "messages[2].content",
        "messages[3].response_metadata.id",
        "messages[5].response_metadata.id",
    ]
    assert edited.run("four").values["messages"][-1].text == "one TWO three four"
    shorter = end.edit({"messages": end.values["messages"][2:]})
    assert shorter.run("four").values["messages"][-1].text == "two three four"


def test_a_reply_given_by_hand_does_not_continue_from_the_models_own(debug, openai_model):
    end = debug(create_agent(openai_model(use_previous_response_id=True))).start("one")
    reply = revise_message(end.values["messages"][-1], text="other")
    acted = before(end, "model").act_as("model", {"messages": [reply]})
    assert "id" not in acted.values["messages"][-1].response_metadata


def test_replies_keep_their_ids_if_the_model_is_sent_the_whole_chat(debug, openai_model):
    end = three_turns(debug, create_agent(openai_model()))
    edited = end.edit(end.changed_at({"messages[0].content": "ONE"}))
    assert [change.path for change in edited.diff()] == ["messages[0].content"]
