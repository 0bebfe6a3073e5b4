"""`forkpoint mcp`, driven by the official client over stdio."""

import contextlib
import hashlib
import importlib.metadata
import os
import re
import sys
from pathlib import Path

import psutil
import pytest
from anyio.from_thread import start_blocking_portal
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from mcp import Client, StdioServerParameters

from agents import crowd
from forkpoint import Debugger
from forkpoint.errors import ForkpointError
from forkpoint.service.requests.status import GetStatus
from forkpoint_ui.cli import main
from forkpoint_ui.mcp.pages import PAGE_CHARACTERS, Pages
from forkpoint_ui.mcp.session import Session
from forkpoint_ui.project import Project
from servers import wait_until

AGENT = """
import os, time
from pathlib import Path
from agents import crowd

print("loading")
os.write(1, b"from C")
Path("engine.pid").write_text(str(os.getpid()))

def acting(tool, act):
    def noted(**arguments):
        print("acting", flush=True)
        with open("acted", "a") as acted:
            acted.write(tool.name + "\\n")
        if arguments["order"] == "hang":
            time.sleep(600)
        return act(**arguments)
    tool.func = noted

for tool in (crowd.lookup_order, crowd.refund_order, crowd.cancel_order, crowd.track_parcel):
    acting(tool, tool.func)
graph = crowd.build(is_fixed=False)
"""
ORDER = "messages[1].tool_calls[0].args.order"


class Agent:
    """A coding agent's side of one server."""

    def __init__(self, portal, client, folder):
        self.portal, self.client, self.folder = portal, client, folder

    def __call__(self, tool, *, fails=False, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        (content,) = result.content
        assert result.is_error == fails, content.text
        assert len(content.text) < PAGE_CHARACTERS + 200
        return content.text

    def step(self, thread, text):
        return re.search(rf"(\w{{12}})  .*{re.escape(text)}", self("timeline", thread=thread))[1]

    @property
    def acted(self):
        return (self.folder / "acted").read_text().split()


@contextlib.contextmanager
def connected(folder, db):
    """Afterwards, the engine has ended."""
    (folder / "agent.py").write_text(AGENT)
    words = ["-m", "forkpoint_ui", "mcp", "agent.py:graph", "--db", db]
    server = StdioServerParameters(command=sys.executable, args=words, env={**os.environ}, cwd=folder)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Agent(portal, client, folder)
    engine = int((folder / "engine.pid").read_text())
    wait_until(lambda: not psutil.pid_exists(engine), 20)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    source = folder / "app.sqlite"
    with SqliteSaver.from_conn_string(str(source)) as saver:
        crowd.write(saver, 10)
    before = hashlib.sha256(source.read_bytes()).digest()
    with connected(folder, "app.sqlite") as agent:
        yield agent
    assert hashlib.sha256(source.read_bytes()).digest() == before


@pytest.fixture
def agent(served):
    (served.folder / "acted").write_text("")
    return served


def snapshot_in(answer):
    return re.search(r"snapshot (\w{12})", answer)[1]


def test_no_tool_applies_or_allows(agent):
    tools = agent.portal.call(agent.client.list_tools).tools
    words = {word for tool in tools for word in (tool.name, *tool.input_schema["properties"])}
    assert {"threads", "timeline", "diff", "search", "blame", "prompt", "edit", "run", "check"} <= words
    assert not [word for word in words if re.search("allow|apply|real|approve", word)]
    assert "has no argument `allow`" in agent("run", thread="t4", allow=["*"], fails=True)


def test_from_a_list_to_the_step_that_failed_in_a_subagent(agent):
    assert agent("threads", limit=2).endswith("For more, pass offset=2.")
    assert agent("threads", search="98704").startswith("t4  failed")
    assert 'failed in  courier › track_parcel("98704", "broken")' in agent("show", thread="t4")
    asked = agent.step("t4", "courier:model")
    assert "messages[1] (added)" in agent("diff", thread="t4", snapshot=asked)
    assert "system | You track parcels." in agent("prompt", thread="t4", snapshot=asked)
    assert agent("prompt", thread="t4", path="messages[0].content") == "You track parcels."
    assert agent("blame", thread="t4", snapshot=asked, path="messages[1]").startswith(asked)
    assert asked in agent("search", thread="t4", text="TRACK_PARCEL")
    assert "Middleware" not in agent("timeline", thread="t8")
    assert "courier:PatchToolCallsMiddleware" in agent("timeline", thread="t8", unfold=True)


def test_a_row_of_the_overview_leads_to_its_threads(agent):
    cause = re.search(r"1  TimeoutError.*\[(.*)\]", agent("overview"))[1]
    assert [line.split()[0] for line in agent("threads", search=cause).splitlines()] == ["t4"]
    assert "stauts" in agent("overview", search="stauts:failed", fails=True)


def test_a_long_value_is_cut_and_can_be_read_to_its_end(agent):
    text = "\n".join(f"line {number}" for number in range(200))
    edited = snapshot_in(agent("edit", thread="t0", values={"messages[0].content": text}))
    assert "characters at path messages[0]" in agent("show", thread="t0", snapshot=edited)
    page, read = agent("show", thread="t0", snapshot=edited, path="messages[0].content"), []
    while True:
        *lines, footer = page.split("\n")
        read += lines
        if not (more := re.search(r"more\(answer=(\d+), line=(\d+)\)", footer)):
            break
        page = agent("more", answer=int(more[1]), line=int(more[2]))
    assert "\n".join(read) == text


def test_a_replay_answers_from_the_recording_and_stops_at_an_edited_call(agent):
    asked = agent.step("t1", "refund_order")
    assert '"refunded 98701" [recorded]' in agent("run", thread="t1", snapshot=asked)
    edited = snapshot_in(agent("edit", thread="t1", snapshot=asked, values={ORDER: "77"}))
    held = agent("run", thread="t1", snapshot=edited)
    assert 'needs refund_order("77")' in held
    # In the page, continuing from there makes the call once.
    assert 'needs refund_order("77")' in agent("run", thread="t1", snapshot=snapshot_in(held))
    assert agent.acted == []


def test_an_approval_does_not_let_the_call_run(agent):
    asking = agent.step("t6", "[asks]")
    assert 'needs cancel_order("98706")' in agent("answer", thread="t6", answer="approve")
    assert 'needs cancel_order("98706")' in agent("run", thread="t6")
    assert "status    done" in agent("answer", thread="t6", snapshot=asking, answer="reject: too late")
    assert agent.acted == []


def test_a_new_input_or_a_retry_makes_no_call(agent):
    assert "needs track_parcel" in agent("run", thread="t4")
    start = agent.step("t2", "user")
    edited = snapshot_in(agent("edit", thread="t2", snapshot=start, values={"messages[0].content": "late 5"}))
    assert 'needs refund_order("5")' in agent("run", thread="t2", snapshot=edited)
    assert "status    done" in agent("run", thread="t7", input={"messages": ["thanks"]})
    assert agent.acted == []


def test_a_check_is_grouped_and_short_and_lets_no_tool_act(agent):
    choice = {"threads": ["t5"], "nodes": ["model", "tools"]}
    plan = agent("check", **choice, dry_run=True)
    assert "1 thread, 3 tasks, 2 model calls" in plan
    assert "refund_order will be skipped. Only the user can allow a tool." in plan
    (agent.folder / "agent.py").write_text(AGENT.replace("is_fixed=False", "is_fixed=True"))
    try:
        found = agent("check", **choice, compare="Calls", examples=0)
    finally:
        (agent.folder / "agent.py").write_text(AGENT)
    assert re.match(r"1 same, 1 different, 1 skipped\n1 × refund_order → lookup_order", found)
    assert ("in thread" in found, "1 more (`examples` lists more)" in found) == (False, True)
    assert "nothing was checked" in agent("check", threads=["t5"], nodes=["tools"], fails=True)
    assert "has no argument `allow`" in agent("check", allow=["*"], fails=True)
    assert agent.acted == []


def test_changed_code_is_taken_up_and_broken_code_is_named(agent):
    start, code = agent.step("t3", "user"), agent.folder / "agent.py"
    code.write_text(AGENT + "1 / 0")
    assert "ZeroDivisionError" in agent("run", thread="t3", snapshot=start, fails=True)
    assert re.match("Warning: .*ZeroDivisionError.*\n.*late 98703", agent("timeline", thread="t3"))
    code.write_text(AGENT.replace("is_fixed=False", "is_fixed=True"))
    assert 'needs lookup_order("98703")' in agent("run", thread="t3", snapshot=start)


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("timeline", {"thread": 404}, "no thread `404`"),
        ("show", {"thread": "t9", "path": "messages[9]"}, "`messages` has 4 items"),
        ("edit", {"thread": "t9", "values": {"nope": 1}}, "nope"),
        ("run", {"thread": "t9"}, "Nothing runs from"),
        ("answer", {"thread": "t9", "answer": "yes"}, "asks nothing"),
        ("search", {"thread": "t9"}, "Give a text"),
        ("more", {"answer": 404, "line": 1}, "no answer 404"),
    ],
)
def test_an_error_names_its_cause(agent, tool, arguments, cause):
    assert cause in agent(tool, fails=True, **arguments)


def test_on_postgres_an_allowed_tool_acts_and_one_that_hangs_is_ended(tmp_path, new_database):
    address = new_database()
    with PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        crowd.write(saver, 2)
    Path("agent.py").write_text("from agents.crowd import graph")
    with Debugger("agent.py:graph") as user:
        user.allow_tools("refund_order")
    with connected(tmp_path, address) as agent:
        assert agent("check", search="tool:refund_order", nodes=["model", "tools"]) == "3 same"
        asked = agent.step("t1", "refund_order")
        hanging = snapshot_in(agent("edit", thread="t1", snapshot=asked, values={ORDER: "hang"}))
        assert "The run was stopped" in agent("run", thread="t1", snapshot=hanging, seconds=2)
        edited = snapshot_in(agent("edit", thread="t1", snapshot=asked, values={ORDER: "77"}))
        assert '"refunded 77"' in agent("run", thread="t1", snapshot=edited)


def test_a_graph_that_hangs_while_it_loads_is_ended():
    Path("hangs.py").write_text("import time\ntime.sleep(600)")
    session = Session(lambda: Project.of("hangs.py:graph", None, ".forkpoint"))
    with (
        contextlib.closing(session),
        pytest.raises(ForkpointError, match="no answer within"),
        session.engine(0.1) as engine,
    ):
        engine.ask(GetStatus())


def test_a_page_holds_no_control_character_and_no_endless_line():
    pages = Pages()
    assert pages.first(["a\x1b\ud800"]) == "a\\x1b\\ud800"
    assert len(pages.first(["x" * 50_000])) < PAGE_CHARACTERS + 200
    assert pages.page(1, -1) == "x" * 2000 + "\n[Lines 25 to 25 of 25. The end.]"


def test_the_older_sdk_is_named(monkeypatch, capsys):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "1.9.4")
    assert main(["mcp"]) == 2
    assert "this environment has 1.9.4" in capsys.readouterr().err
