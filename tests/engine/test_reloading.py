"""`Debugger.reload()` in a script, and what stays open while the import is broken."""

import json
import os
import sys
from pathlib import Path

import psycopg
import pytest

import internals
from forkpoint import ForkpointError
from forkpoint.pregel import support
from forkpoint.service.requests.status import GetHandover, GetStatus
from forkpoint.service.service import LocalEngine

AGENT = """
import os
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    text: str

def work(state):
    {body}

builder = StateGraph(State).add_node(work).add_edge(START, "work")
"""
SQLITE = """
import sqlite3
from langgraph.checkpoint.sqlite import SqliteSaver
saver = SqliteSaver(sqlite3.connect("app.sqlite", check_same_thread=False))
"""
POSTGRES = """
import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
saver = PostgresSaver(psycopg.connect({address}, autocommit=True, row_factory=psycopg.rows.dict_row))
saver.setup()
"""
APP = """
app = builder.compile(saver)
app.invoke({"text": "the app's"}, {"configurable": {"thread_id": "app"}})
"""
PASSWORD = "a-password-of-the-app"


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def write_agent(body="pass", before="", after=""):
    Path("agent.py").write_text(before + AGENT.format(body=body) + after)


def result(debugger):
    end = debugger.start({"text": ""})
    return end.error or end.values["text"]


def test_a_helper_imported_inside_a_node_is_reloaded(debug):
    write_agent('import late_helper; return {"text": late_helper.TEXT}')
    debugger = debug("agent.py")
    assert "ModuleNotFoundError" in result(debugger)
    for text in ("one", "two"):
        Path("late_helper.py").write_text(f"TEXT = {text!r}")
        assert debugger.reload()
        assert result(debugger) == text
        assert not debugger.reload()


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("import prompts", "prompts.py"),
        ("from parts import prompts", "parts/prompts.py"),
        ("open('prompt.md').close()", "prompt.md"),
    ],
)
def test_creating_the_missing_file_mends_the_import(debug, line, file):
    Path("parts").mkdir()
    Path("parts/__init__.py").touch()
    write_agent(before=line)
    debugger = debug("agent.py", tolerant=True)
    assert internals.load_error(debugger)
    assert not debugger.reload()
    Path(file).touch()
    assert debugger.reload()
    assert internals.load_error(debugger) is None


def test_an_import_that_works_at_the_second_try_does_not_reload_for_ever(debug):
    Path("lib").mkdir()
    Path("lib/elsewhere.py").touch()
    retry = "try: import elsewhere\nexcept ImportError: import sys; sys.path.append('lib'); import elsewhere"
    write_agent(before=retry)
    assert not debug("agent.py").reload()


def test_variables_follow_the_projects_files_and_the_shells_stay(debug, monkeypatch):
    monkeypatch.setenv("SHADE", "the shell's")
    write_agent('return {"text": os.environ.get("COLOUR", "none")}')
    Path(".env").write_text("COLOUR=red\nSHADE=dark")
    Path("other.env").write_text("COLOUR=blue")
    config = {"graphs": {"agent": "./agent.py:builder"}, "env": ".env"}
    Path("langgraph.json").write_text(json.dumps(config))
    debugger = debug(".")
    seen = [result(debugger)]
    changes = [(".env", ""), ("langgraph.json", json.dumps(config | {"env": "other.env"}))]
    for file, text in [*changes, ("langgraph.json", json.dumps(config))]:
        Path(file).write_text(text)
        assert debugger.reload()
        seen.append(result(debugger))
    assert (seen, os.environ["SHADE"]) == (["red", "none", "blue", "none"], "the shell's")


def test_a_reload_is_put_off_while_a_run_is_under_way(debug):
    write_agent("while not os.path.exists('go'): os.sched_yield()")
    debugger = debug("agent.py")
    run = debugger.launch({"text": ""})
    write_agent('return {"text": "new"}')
    assert not debugger.reload()
    Path("go").touch()
    run.wait()
    assert debugger.reload()
    assert result(debugger) == "new"


def test_the_last_source_opens_when_the_graph_was_found_by_its_file_alone(debug):
    write_agent(after=SQLITE + APP)
    debug("agent.py").thread("app").snapshot().edit({"text": "edited"})
    Path("agent.py").write_text("def broken(")
    assert debug("agent.py", tolerant=True).thread("app").snapshot().values == {"text": "edited"}


def test_a_saver_that_the_graph_has_dropped_is_forgotten(debug):
    write_agent(after=SQLITE + APP)
    debug("agent.py:app")
    write_agent(after="app = builder.compile()")
    debug("agent.py:app")
    Path("agent.py").write_text("def broken(")
    assert debug("agent.py:app", tolerant=True).threads() == []


@pytest.fixture
def guarded_address(new_database):
    """Of a database that asks for its password."""
    address = new_database()
    role = address.rpartition("/")[2]
    with psycopg.connect(address, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {role} LOGIN SUPERUSER PASSWORD '{PASSWORD}'")
        rules = Path(connection.execute("SHOW hba_file").fetchone()[0])
        rules.write_text(f"host all {role} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        connection.execute("SELECT pg_reload_conf()")
    return address.replace("owner@", f"{role}:{PASSWORD}@")


def test_postgres_opens_again_with_the_password_in_the_environment(debug, guarded_address):
    Path(".env").write_text(f"APP_DATABASE={guarded_address}")
    write_agent(after=POSTGRES.format(address='os.environ["APP_DATABASE"]') + APP)
    debug("agent.py:app")
    Path("agent.py").write_text("def broken(")
    assert debug("agent.py:app", tolerant=True).thread("app").snapshot().values == {"text": "the app's"}
    assert not any(PASSWORD.encode() in file.read_bytes() for file in Path("workspace").iterdir())


def test_a_password_in_the_broken_code_comes_from_the_former_engine(debug, guarded_address):
    write_agent(after=POSTGRES.format(address=repr(guarded_address)) + APP)
    handover = LocalEngine(debug("agent.py:app")).ask(GetHandover())
    Path("agent.py").write_text("def broken(")
    broken = debug("agent.py:app", tolerant=True)
    assert "last known source did not open" in LocalEngine(broken).ask(GetStatus()).load_error
    LocalEngine(broken).ask(handover)
    assert broken.thread("app").snapshot().values == {"text": "the app's"}
    assert "last known source" not in LocalEngine(broken).ask(GetStatus()).load_error


def test_on_a_langgraph_that_cannot_be_trusted_history_is_only_read(debug, monkeypatch):
    write_agent(after=SQLITE + APP)
    edited = debug("agent.py:app").thread("app").snapshot().edit({"text": "edited"})
    monkeypatch.setattr(support, "why_read_only", lambda workspace: "It is too old.")
    debugger = debug("agent.py:app")
    last = debugger.thread("app").snapshot(edited.id)
    assert LocalEngine(debugger).ask(GetStatus()).read_only == "It is too old."
    assert last.values == {"text": "edited"}
    for action in (last.run, last.apply_to_source, lambda: last.edit({"text": ""}), lambda: result(debugger)):
        with pytest.raises(ForkpointError, match="too old"):
            action()
