"""What is sent to an Agent Server's address, and which addresses are the same server."""

import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agents.catalog import AGENTS, REQUEST
from forkpoint import ForkpointError


class _Listening(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.heard.append({name.lower(): value for name, value in self.headers.items()})
        is_refused = self.server.needs not in (None, self.headers.get("authorization"))
        body = json.dumps(
            {"detail": f"bad {self.headers.get('authorization')}"} if is_refused else []
        ).encode()
        self.send_response(401 if is_refused else 200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def listener():
    """A server with no threads, which notes each request's headers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Listening) as server:
        server.heard, server.needs, server.url = [], None, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_only_the_key_meant_for_an_agent_server_is_sent(debug, listener, monkeypatch):
    monkeypatch.setenv("LANGSMITH_API_KEY", "made-up-for-tracing")
    monkeypatch.setenv("LANGCHAIN_API_KEY", "made-up-for-tracing")
    debug(None, listener.url)
    assert "made-up" not in repr(listener.heard)
    monkeypatch.setenv("LANGGRAPH_API_KEY", " made-up-for-the-server ")
    debug(None, listener.url)
    assert listener.heard[-1]["x-api-key"] == "made-up-for-the-server"


@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": "Token made-up", "X-Api-Key": "k"},
        ["\ufeff authorization :Token made-up \r\n", "x-api-key: k"],
    ],
)
def test_headers_are_sent_and_never_stored(debug, listener, headers, tmp_path):
    listener.needs = "Token made-up"
    assert debug(None, listener.url, headers=headers).threads() == []
    assert listener.heard[-1]["x-api-key"] == "k"
    assert b"made-up" not in b"".join(file.read_bytes() for file in (tmp_path / "workspace").iterdir())


@pytest.mark.parametrize(
    ("header", "advice"),
    [("Authorization: Token wrong-one", "--header"), ("Token wrong-one", "one line of ASCII")],
)
def test_a_wrong_header_is_explained_without_being_repeated(debug, listener, header, advice):
    listener.needs = "Token made-up"
    with pytest.raises(ForkpointError, match=advice) as refusal:
        debug(None, listener.url, headers=[header])
    assert "wrong-one" not in str(refusal.value)


def test_branches_under_either_name_of_this_machine_come_together(debug, agents_url, tmp_path):
    agent, by_name = AGENTS["approval"], agents_url.replace("127.0.0.1", "localhost")
    thread, made = agent.run_on_server(agents_url, "approval"), []
    for text, stored_as in (("by number", "apart"), ("by name", by_name)):
        with debug(agent.graph, by_name) as debugger:
            first = debugger.thread(thread).snapshot(debugger.thread(thread).timeline()[1].id)
            made.append(first.edit(first.changed_at({"messages[0].content": text})).id)
            first.set_note(text)
            debugger.start(REQUEST)
        with closing(sqlite3.connect(tmp_path / "workspace/workspace.sqlite")) as workspace, workspace:
            workspace.execute("UPDATE threads SET source = ? WHERE source != 'apart'", [stored_as])
    with closing(sqlite3.connect(tmp_path / "workspace/workspace.sqlite")) as workspace, workspace:
        # As Forkpoint 0.1 left them.
        workspace.execute("UPDATE threads SET source = ? WHERE source = 'apart'", [agents_url])
    for address in (agents_url, by_name):
        debugger = debug(agent.graph, address)
        both = debugger.thread(thread)
        assert [both.snapshot(key).values["messages"][0].text for key in made] == ["by number", "by name"]
        assert both.snapshot(first.id).note == "by name / by number"
        assert {"new-1", "new-1-2"} <= {each.id for each in debugger.threads()}
