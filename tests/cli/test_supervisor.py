"""Reloads, stops and crashes, with real engine processes that are reached only by requests."""

import json
import os
import runpy
import textwrap
import venv
from contextlib import closing
from pathlib import Path

import pytest

from forkpoint import Debugger
from forkpoint.errors import EngineEndedError, UnfitError
from forkpoint.history.printed import printed_at
from forkpoint.service.records import Place
from forkpoint.service.requests.keeping import DeleteBranch
from forkpoint.service.requests.runs import Follow, Launch, RunSetup, RunsOf, Stop
from forkpoint.service.requests.settings import UseServices
from forkpoint.service.requests.status import GetStatus, Refresh
from forkpoint.service.requests.threads import RestoreBranch
from forkpoint_ui.cli import main
from forkpoint_ui.engines import interpreter, supervisor
from forkpoint_ui.project import Project
from servers import wait_until

AGENT = """
import ctypes, os, time
from contextlib import closing
from pathlib import Path
from typing import TypedDict
from langgraph.graph import START, StateGraph

def wait_for(name):
    Path("entered").write_text(str(os.getpid()))
    while not Path(name).exists():
        time.sleep(0.01)

class State(TypedDict):
    text: str

def first(state):
    return {{"text": "first"}}

{kind} work(state, config):
{body}

graph = StateGraph(State).add_sequence([first, work]).add_edge(START, "first").compile()
"""
CONFIG = {"graphs": {"agent": "./agent.py:graph"}, "env": ".env"}


class Bench:
    """A project whose threads `a` and `b` are paused before their first node."""

    def __init__(self, body, kind):
        Path("agent.py").write_text(AGENT.format(kind=kind, body=textwrap.indent(body, "    ")))
        Path("langgraph.json").write_text(json.dumps(CONFIG))
        self.reader = Debugger(".", workspace="workspace")
        for thread in "ab":
            self.reader.start({"text": ""}, thread, pause_before="first")
        self.project = Project.of(".", None, "workspace")
        self.ask = self.project.engine("agent").ask

    def launch(self, thread="a", snapshot=""):
        return self.ask(Launch(Place(thread, snapshot), RunSetup()))

    def end_of(self, run):
        ended = self.ask(Follow(run.handle, patience=60))
        assert ended.is_done
        return self.snapshot(ended)

    def snapshot(self, run):
        return self.reader.thread(run.thread).snapshot(run.head)

    def text(self):
        """What a run gives now."""
        start = self.reader.thread("a").timeline()[1].id
        end = self.end_of(self.launch("a", start))
        return end.error or end.values["text"]


@pytest.fixture
def bench():
    made = []

    def make(body, kind="def"):
        made.append(Bench(body, kind))
        return made[-1]

    yield make
    for each in made:
        each.project.close()
        each.reader.close()


def pid_once_entered():
    entered = Path("entered")
    wait_until(lambda: entered.exists() and entered.read_text())
    pid = int(entered.read_text())
    entered.unlink()
    return pid


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_stop_ends_a_node_that_blocks_and_continue_pays_once(bench, kind):
    own = bench('wait_for("go")\nwith open("payments", "a") as file:\n    file.write("paid")', kind)
    run = own.launch()
    pid = pid_once_entered()
    (stopped,) = own.ask(Stop("a"))
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert own.snapshot(stopped).status.name == own.end_of(run).status.name == "stopped"
    assert own.snapshot(stopped).values == {"text": "first"}
    Path("go").touch()
    assert own.end_of(own.launch()).status.name == "done"
    assert Path("payments").read_text() == "paid"


def test_a_node_that_obeys_stop_keeps_its_process(bench):
    own = bench('import asyncio\nPath("entered").write_text("0")\nawait asyncio.sleep(600)', "async def")
    before = own.ask(GetStatus())
    own.launch()
    pid_once_entered()
    (stopped,) = own.ask(Stop("a"))
    assert own.snapshot(stopped).status.name == "stopped"
    assert own.ask(Refresh()) == before


def test_a_run_in_another_thread_says_why_it_stopped_too(bench):
    own = bench('wait_for("go")')
    other = own.launch("b")
    pid_once_entered()
    own.launch("a")
    pid_once_entered()
    own.ask(Stop("a"))
    status = own.end_of(other).status
    assert status.name == "stopped"
    assert status.detail == "Stop in thread a ended the engine's process while work ran."


@pytest.mark.parametrize(
    ("crash", "ending"),
    [("os._exit(3)", "exited with code 3"), ("os.kill(os.getpid(), 9)", "was ended by SIGKILL")],
)
def test_a_crash_is_a_failed_step_with_its_last_words_and_can_be_retried(bench, crash, ending):
    own = bench(f'if not Path("mended").exists():\n    print("last words")\n    {crash}')
    failed = own.end_of(own.launch())
    assert failed.error == f"The engine's process {ending} while work ran."
    assert (failed.status.name, failed.values) == ("failed", {"text": "first"})
    assert [each.text for each in printed_at(failed._point)] == ["last words\n"]
    assert own.ask(RunsOf()) == []
    Path("mended").touch()
    assert own.end_of(own.launch()).status.name == "done"
    assert own.reader.thread("a").snapshot(failed.id).error


def test_a_node_that_freezes_the_interpreter_fails(bench, monkeypatch):
    monkeypatch.setattr(supervisor, "SILENCE_SECONDS", 1)
    own = bench("ctypes.PyDLL(None).sleep(600)")
    assert "had answered nothing" in own.end_of(own.launch()).error


def test_a_reload_waits_for_the_run_and_takes_up_a_helper_that_a_node_imports(bench):
    Path("helper.py").write_text('TEXT = "old"')
    own = bench('import helper\nwait_for("go")\nreturn {"text": helper.TEXT}')
    before, run = own.ask(Refresh()), own.launch()
    pid_once_entered()
    Path("helper.py").write_text('TEXT = "new"')
    waiting = own.ask(Refresh())
    assert (waiting.is_stale, waiting.is_busy, waiting.generation) == (True, True, before.generation)
    Path("go").touch()
    wait_until(lambda: own.ask(Refresh()).generation != before.generation)
    assert own.end_of(run).values == {"text": "old"}
    assert own.text() == "new"


def test_a_new_process_lacks_a_removed_variable_and_has_what_was_kept(bench):
    own = bench('return {"text": os.environ.get("COLOUR", "no") + config["configurable"]["kept"]}')
    own.ask(UseServices({"kept": " colour"}))
    Path(".env").write_text("COLOUR=red")
    own.ask(Refresh())
    assert own.text() == "red colour"
    Path(".env").write_text("")
    own.ask(Refresh())
    assert own.text() == "no colour"


def test_a_broken_project_file_keeps_history_open_and_a_mended_one_may_add_a_graph(bench):
    own = bench("pass")
    own.ask(Refresh())
    Path("langgraph.json").write_text("{")
    broken = own.ask(Refresh())
    assert "cannot be read" in broken.load_error
    assert own.ask(Refresh()) == broken
    Path("langgraph.json").write_text(json.dumps({"graphs": CONFIG["graphs"] | {"more": "./agent.py:graph"}}))
    assert own.ask(Refresh()).has_graph
    own.project.refresh("agent")
    assert [*own.project.graphs] == ["agent", "more"]


def test_an_import_that_ends_the_process_is_tried_a_few_times_and_again_later(monkeypatch):
    monkeypatch.setattr(supervisor, "FAILURES_IN_A_ROW", 2)
    Path("agent.py").write_text('import os\nopen("tries", "ab", 0).write(b".")\nos._exit(4)')
    project = Project.of("agent.py:graph", None, "workspace")
    engine = project.engine("agent")
    for _ in range(5):
        with pytest.raises(EngineEndedError, match="exited with code 4 while it loaded the graph"):
            engine.ask(Refresh())
    assert Path("tries").read_text() == ".."
    Path("agent.py").write_text(AGENT.format(kind="def", body="    pass"))
    monkeypatch.setattr(supervisor, "RETRY_SECONDS", 0)
    assert engine.ask(Refresh()).has_graph
    project.close()


def test_a_deleted_branch_comes_back_after_a_reload_and_a_stop(bench):
    own = bench('if config["configurable"]["thread_id"] == "b":\n    wait_for("go")')
    first = own.end_of(own.launch())
    second = own.end_of(own.launch("a", first.parent_id))
    own.ask(DeleteBranch(Place("a", second.id)))
    before = own.ask(Refresh())
    Path(".env").touch()
    assert own.ask(Refresh()).generation != before.generation
    own.launch("b")
    pid_once_entered()
    own.ask(Stop("b"))
    assert own.ask(RestoreBranch("a")) == second.id
    assert own.reader.thread("a").snapshot(second.id).values == {"text": "first"}


def test_where_the_engine_cannot_run_a_given_database_is_still_read(app, monkeypatch, capsys):
    Path("agent.py").write_text(AGENT.format(kind="def", body="    pass"))
    source = app(runpy.run_path("agent.py")["graph"])
    source.run({"text": ""})
    venv.create("bare", symlinks=True)
    monkeypatch.setattr(interpreter, "chosen", lambda *_: Path("bare/bin/python").absolute())
    with closing(Project.of("agent.py", str(source.path), "workspace")) as project:
        status = project.engine("agent").ask(Refresh())
    assert ("cannot run in" in status.read_only, status.has_graph) == (True, False)
    assert main(["threads", "agent.py", "--db", str(source.path)]) == 0
    assert "cannot run in" in capsys.readouterr().err
    without_db = Project.of("agent.py", None, "workspace")
    with closing(without_db), pytest.raises(UnfitError, match="Give --db"):
        without_db.engine("agent").ask(Refresh())
