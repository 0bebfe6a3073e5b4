"""`--debug-port`, with a real DAP client and real engine processes."""

import shutil
import socket
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from agents import stepped
from dap import Editor
from forkpoint.service.records import Place
from forkpoint.service.requests.runs import Follow, Launch, RunSetup, Stop
from forkpoint.service.requests.status import GetStatus, Refresh
from forkpoint_ui.cli import main
from forkpoint_ui.cli.program import project_from
from forkpoint_ui.engines import supervisor
from servers import free_port, wait_until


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
