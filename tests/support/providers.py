"""One loopback server that stands in for OpenAI (chat completions and Responses), Anthropic and Tavily.

A reply is text, a dict (sent as JSON text), a list of `call(name, **args)`, a `Fail` or a `Hang`. It is the
first of these to give one: the queue of `script(...)`, `reply(body)`, the turns of the role in the address,
the tool or schema that the request insists on, and a search for the question followed by its result.
"""

import collections
import contextlib
import json
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

import refusals
from agents.model import call
from wire_formats import Chat, Messages, Responses, Usage

__all__ = ["Fail", "Hang", "Providers", "Usage", "call"]

KEY = "sk-loopback-0123456789abcdefghij"
APIS = {
    "chat/completions": (refusals.check_chat, Chat()),
    "responses": (refusals.check_responses, Responses()),
    "messages": (refusals.check_messages, Messages()),
}


@dataclass(frozen=True)
class Fail:
    status: int = 500
    message: str = "The provider is in trouble."


@dataclass(frozen=True)
class Hang:
    """Says nothing until `release()`, or until `seconds` have passed, and then replies."""

    seconds: float | None = None
    after_events: int = 0
    """How much of a streamed reply is sent first."""
    reply: object = None


class Received(NamedTuple):
    path: str
    key: str | None
    body: dict


class Providers(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.refused = []
        self.usage = Usage()
        """Of each reply. None leaves it out, as some OpenAI-compatible servers do."""
        self.reply = lambda body: None
        self.roles = {}
        self.trouble = {}
        """For "chat" or "search": a status, "slow", or "empty", which lasts until it is removed."""
        self.queue = collections.deque()
        self.released = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release()
        self.shutdown()
        self.server_close()

    @property
    def bodies(self):
        return [request.body for request in self.requests]

    def script(self, *replies):
        self.queue.extend(replies)

    def release(self):
        self.released.set()

    def chat_model(self, api="chat", role=None, turns=None, **settings):
        self.roles[role] = turns
        return chat_model(self.url, api, role, **settings)

    def openai(self, is_async=False, **settings):
        from openai import AsyncOpenAI, OpenAI

        client = AsyncOpenAI if is_async else OpenAI
        return client(**{"base_url": f"{self.url}/v1", "api_key": KEY, "max_retries": 0, **settings})

    def anthropic(self, is_async=False, **settings):
        from anthropic import Anthropic, AsyncAnthropic

        client = AsyncAnthropic if is_async else Anthropic
        return client(**{"base_url": self.url, "api_key": KEY, "max_retries": 0, **settings})


def chat_model(url, api="chat", role=None, **settings):
    """A real `ChatOpenAI` (`api` is "chat" or "responses") or `ChatAnthropic` ("anthropic")."""
    url, settings = f"{url}/{role}" if role else url, {"api_key": KEY, "max_retries": 0, **settings}
    if api == "anthropic":
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(**{"model": "claude-haiku-4-5", "base_url": url, **settings})
    from langchain_openai import ChatOpenAI

    settings = {"model": "gpt-4o-mini", "use_responses_api": api == "responses", **settings}
    return ChatOpenAI(base_url=f"{url}/v1", **settings)


def _example(schema, root):
    if "$ref" in schema:
        return _example(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "enum" in schema:
        return schema["enum"][0]
    if "anyOf" in schema:
        return _example(schema["anyOf"][0], root)
    if schema.get("type", "object") == "object":
        return {name: _example(part, root) for name, part in schema.get("properties", {}).items()}
    return {"string": "text", "integer": 1, "number": 1.5, "boolean": True, "array": []}.get(schema["type"])


def _usual_reply(asked, role, turns):
    if turns:
        # A request does not say which model wrote a message, so a role knows its own by their calls' ids.
        own = sum(ids[0].startswith(f"call_{role}_") for ids in asked.call_ids)
        turn = turns[min(own, len(turns) - 1)]
        if not isinstance(turn, str):
            return turn
        if not (asked.must_call or asked.schema):
            return f"{turn}: {' | '.join(asked.results)}"
    if asked.must_call:
        schema = asked.tools[asked.must_call]
        return [{"name": asked.must_call, "args": _example(schema, schema)}]
    if asked.schema:
        return _example(asked.schema, asked.schema)
    if asked.results:
        return f"The server read: {asked.results[-1]}"
    return [call("search", query=asked.question)] if "search" in asked.tools else f"Heard: {asked.question}"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        models = [{"id": name, "object": "model"} for name in ("small", "large")]
        self._send(200, {"object": "list", "data": models})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        key = self.headers.get("authorization") or self.headers.get("x-api-key")
        self.server.requests.append(Received(self.path, key, body))
        role, _, api = self.path.partition("?")[0].partition("/v1/")
        trouble = self.server.trouble.get("search" if self.path == "/search" else "chat")
        if trouble == "slow":
            self.server.released.wait(0.6)
        if isinstance(trouble, int):
            self._refuse(trouble, f"trouble {trouble}")
        elif self.path == "/search":
            found = {"title": "T", "url": "https://example.org/live", "content": f"Live: {body['query']}"}
            self._send(200, {"results": [] if trouble == "empty" else [found | {"score": 1}]})
        elif api in APIS:
            self._answer(body, role.strip("/") or None, *APIS[api])
        else:
            self._refuse(404, self.path)

    def _answer(self, body, role, check, api):
        try:
            check(body)
        except refusals.Refused as refusal:
            self.server.refused.append(str(refusal))
            return self._refuse(400, str(refusal))
        try:
            reply = self.server.queue.popleft()
        except IndexError:
            reply = self.server.reply(body)
        if isinstance(reply, Fail):
            return self._refuse(reply.status, reply.message)
        hang = reply if isinstance(reply, Hang) else Hang(seconds=0)
        if reply is hang:
            reply = hang.reply
        if reply is None:
            reply = _usual_reply(api.read(body), role, self.server.roles.get(role))
        if isinstance(reply, list):
            text, calls = "", [{"id": f"call_{role or 'x'}_{uuid.uuid4().hex[:12]}", **c} for c in reply]
        else:
            text, calls = reply if isinstance(reply, str) else json.dumps(reply), []
        whole = api.whole(body, text, calls, self.server.usage)
        if not body.get("stream"):
            self.server.released.wait(hang.seconds)
            return self._send(200, whole)
        self._start(200, "text/event-stream")
        for sent, event in enumerate(api.events(body, whole)):
            if sent == hang.after_events:
                self.server.released.wait(hang.seconds)
            self.wfile.write(event.encode())

    def _start(self, status, kind):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("retry-after-ms", "1")
        self.end_headers()

    def _send(self, status, body):
        self._start(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def _refuse(self, status, message):
        error = {"message": message, "type": "invalid_request_error" if status == 400 else "api_error"}
        self._send(status, {"type": "error", "error": error, "detail": {"error": message}})


@pytest.fixture
def providers():
    with Providers() as server:
        yield server


@pytest.fixture
def services(providers, monkeypatch):
    """The same server, as the live model and search of the demos."""
    monkeypatch.delenv("OPENAI_API_BASE")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{providers.url}/v1")
    monkeypatch.setenv("TAVILY_BASE_URL", providers.url)
    return providers
