"""`--debug-port`, with a real DAP client and real engine processes."""

import runpy
import shutil
import socket
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from agents import stepped
from dap import Editor
from forkpoint.errors import ForkpointError
from forkpoint.service.records import Place
from forkpoint.service.requests.prompts import ReadPrompt, RebuildPrompts
from forkpoint.service.requests.runs import Follow, Launch, RunSetup, Stop
from forkpoint.service.requests.status import GetStatus, Refresh
from forkpoint_ui.cli import main
from forkpoint_ui.cli.program import project_from
from forkpoint_ui.engines import supervisor
from servers import free_port, wait_until

DEEP_AGENT = """
from deepagents import create_deep_agent
from langchain.agents.middleware import AgentMiddleware
from agents import crowd

class Watch(AgentMiddleware):
    async def awrap_model_call(self, request, handler):
        return await handler(request)

def build(middleware):
    return create_deep_agent(crowd.Clerk(role="lead"), tools=[crowd.refund_order], middleware=middleware)

graph = build([Watch()])
"""


class Bench:
    """A project with a port for editors. Its thread `t` has run to the end."""

    def __init__(self, start):
        self.port, self._start = free_port(), Place("t", start)
        words = ["agent.py:graph", "--db", "app.sqlite", "--python", sys.executable]
        self.project = project_from([*words, "--debug-port", str(self.port)])
        self.ask = self.project.engine(self.project.first).ask

    def attach(self, *lines):
        return Editor(self.port, "agent.py", *lines)

    def replay(self):
        return self.ask(Launch(self._start, RunSetup()))

    def finishes(self, run):
        ended = self.ask(Follow(run.handle, patience=60))
        return ended.is_done and ended.steps == 3 and not self.ask(GetStatus()).held

    def held(self):
        return wait_until(lambda: self.ask(Refresh()).held)


@pytest.fixture
def bench(streamed):
    shutil.copy(stepped.__file__, "agent.py")
    streamed(stepped.graph, {"text": "One"})
    with SqliteSaver.from_conn_string("app.sqlite") as saver:
        start = next(each.checkpoint["id"] for each in saver.list(None) if each.metadata["step"] == 0)
    with closing((bench := Bench(start)).project):
        yield bench


def test_a_held_run_is_not_stuck_and_goes_on_when_the_editor_continues_detaches_or_dies(bench, monkeypatch):
    editor = bench.attach('return {"words": words}', "lowered = ")
    process, run = bench.ask(GetStatus()).process, bench.replay()
    assert (editor.await_stop(), editor.evaluate("words")) == ("split", "['One']")
    assert bench.held() == ("agent.py:19 in split",)
    editor.go()
    assert editor.await_stop() == "lower"
    assert bench.held() == ("agent.py:24 in lower",)
    monkeypatch.setattr(supervisor, "SILENCE_SECONDS", 1.5)
    assert not bench.ask(Follow(run.handle, patience=3)).is_done
    monkeypatch.setattr(supervisor, "SILENCE_SECONDS", 60)
    editor.ask("disconnect")
    editor.die()
    assert bench.finishes(run)

    editor, run = bench.attach("size = "), bench.replay()
    assert editor.await_stop() == "measure"
    editor.die()
    assert bench.finishes(run)
    assert bench.ask(GetStatus()).process == process
    own = {bench.port, bench.ask(GetStatus()).debug_port}
    listening = [each.laddr for each in psutil.net_connections() if each.status == "LISTEN"]
    assert {each.ip for each in listening if each.port in own} == {"127.0.0.1"}


def test_the_editor_comes_back_after_a_reload_and_after_stop(bench):
    editor, run = bench.attach('return {"words": words}'), bench.replay()
    editor.await_stop()
    first, source = bench.ask(GetStatus()).process, Path("agent.py")
    source.write_text(source.read_text().replace("    size = len(word)", "    size = 7\n    breakpoint()"))
    assert bench.ask(Refresh()).process == first, "a held run is never ended for a reload"
    editor.go()
    assert bench.finishes(run)
    assert bench.ask(Refresh()).process != first
    assert editor.await_event("terminated")["restart"]
    editor.die()

    editor, run = bench.attach(), bench.replay()
    assert (editor.await_stop(), editor.evaluate("size")) == ("measure", "7")
    assert [each.is_done for each in bench.ask(Stop("t"))] == [True]
    editor.await_event("terminated")
    editor.die()
    assert bench.finishes(bench.replay()), "with no editor, breakpoint() is passed"


def test_drawing_the_page_never_waits_for_the_editor(new_database):
    address, port = new_database(), free_port()
    Path("agent.py").write_text(DEEP_AGENT)
    with PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        app = runpy.run_path("agent.py")["build"]([]).copy({"checkpointer": saver})
        app.invoke({"messages": ["late 7"]}, config := {"configurable": {"thread_id": "t"}})
        *_, after, start, _, _ = [each.config["configurable"] for each in app.get_state_history(config)]
    words = ["agent.py:graph", "--db", address, "--python", sys.executable, "--debug-port", str(port)]
    with closing(project_from(words)) as project:
        ask, editor = project.engine(project.first).ask, Editor(port, "agent.py", "await handler")
        step = Place("t", after["checkpoint_id"])
        ask(RebuildPrompts(step))
        assert ask(ReadPrompt(step)).was_rebuilt, "that ran the middleware, past its breakpoint"
        run = ask(Launch(Place("t", start["checkpoint_id"]), RunSetup(single_step=True)))
        assert (editor.await_stop(), editor.evaluate("len(request.messages)")) == ("awrap_model_call", "1")
        with pytest.raises(ForkpointError, match=r"Your editor holds async code at agent\.py:8"):
            ask(RebuildPrompts(step))
        editor.die()
        assert ask(Follow(run.handle, patience=60)).is_done


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["--no-browser", "--debug-port", str(port)]) == 2
    assert f"port {port}: Address already in use. Give another --debug-port." in capsys.readouterr().err


@pytest.mark.parametrize("port", ["0", "65536", "-1", "0.0.0.0:5678"])
def test_only_a_port_number_is_taken(port, capsys):
    with pytest.raises(SystemExit):
        main(["--no-browser", f"--debug-port={port}"])
    assert "--debug-port: " in capsys.readouterr().err
