"""Loading a user's graph in every form, and loading it again when its code changes."""

import json
import os
import runpy
import sys
from pathlib import Path

import pytest

import internals
from forkpoint import ForkpointError, GraphLoadError
from forkpoint.project import targets
from forkpoint.service.requests.threads import DescribeGraph

BUILDER = """
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    n: int

builder = StateGraph(State).add_node("add", lambda state: {"n": state["n"] + STEP}).add_edge(START, "add")
"""
AGENT = f"STEP = 1\n{BUILDER}graph = builder.compile()\n"


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")


def result(debugger):
    return debugger.start({"n": 0}).values["n"]


@pytest.mark.parametrize(
    "given",
    ["agent.py:graph", "agent.py", " agent.py : builder ", "agent:graph", "./types.py", "my agent.py"],
)
def test_a_file_or_module_is_found(debug, given):
    write(dict.fromkeys(("agent.py", "types.py", "my agent.py"), AGENT))
    assert result(debug(given)) == 1


@pytest.mark.parametrize(
    "factory",
    [
        "def made(): return builder",
        "def made(config): return builder.compile() if 'configurable' in config else None",
        "async def made(config, runtime): return builder.compile(store=runtime.store)",
        "@contextlib.contextmanager\ndef made(runtime): yield builder.compile()",
        "@contextlib.asynccontextmanager\nasync def made(): yield builder.compile()",
        "@entrypoint()\ndef made(state): return {'n': state['n'] + 1}",
    ],
)
def test_factories_of_every_kind(debug, factory):
    write({"agent.py": f"import contextlib\nfrom langgraph.func import entrypoint\n{AGENT}{factory}\n"})
    assert result(debug("agent.py:made")) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_project_with_a_src_layout_env_file_and_saver(debug, encoding):
    config = {
        "dependencies": ["langchain", "./libs"],
        "graphs": {
            "my agent": {"path": "./src/till/graph.py:graph", "description": "Adds"},
            "plain": "./plain.py:graph",
        },
        "env": ".env",
        "checkpointer": {"path": "./saving.py:saver"},
        "http": {},
    }
    saving = (
        "from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver\n"
        "def saver(): return AsyncSqliteSaver.from_conn_string('own.sqlite')\n"
    )
    write(
        {
            "p/src/till/__init__.py": "",
            "p/src/till/steps.py": "import os, shared\nSTEP = int(os.environ['SHOP_STEP']) * shared.FACTOR",
            "p/src/till/graph.py": f"from .steps import STEP\n{BUILDER}graph = builder.compile()",
            "p/libs/shared.py": "FACTOR = 10",
            "p/plain.py": AGENT,
            "p/saving.py": saving,
        }
    )
    Path("p/.env").write_bytes(b"\xef\xbb\xbfSHOP_STEP = 4 \r\n")
    Path("p/langgraph.json").write_text(json.dumps(config, indent=2), encoding=encoding, newline="\r\n")
    assert [(target.name, target.description) for target in targets("p")] == [
        ("my agent", "Adds"),
        ("plain", ""),
    ]
    debugger = debug("p")
    assert (result(debugger), internals.ask(debugger, DescribeGraph()).source_label) == (40, "own.sqlite")
    assert result(debug(targets("p/langgraph.json")[1])) == 1


def test_two_projects_with_the_same_file_names_do_not_mix(debug):
    for name, step in (("one", 1), ("two", 2)):
        write(
            {f"{name}/steps.py": f"STEP = {step}", f"{name}/agent.py": f"from steps import STEP\n{BUILDER}"}
        )
    one, two = debug("one/agent.py"), debug("two/agent.py")
    assert (result(one), result(two), result(one)) == (1, 2, 1)
    assert (len(one.threads()), len(two.threads())) == (2, 1)


def test_the_graphs_own_saver_is_the_source_even_while_its_code_is_broken(debug):
    own = (
        "import sqlite3\nfrom langgraph.checkpoint.sqlite import SqliteSaver\n"
        "graph = builder.compile(SqliteSaver(sqlite3.connect('app.sqlite', check_same_thread=False)))\n"
    )
    write({"agent.py": AGENT + own + "graph.invoke({'n': 5}, {'configurable': {'thread_id': 'app'}})"})
    assert debug("agent.py:graph").thread("app").snapshot().values == {"n": 6}
    write({"agent.py": "import no_such_package\n"})
    broken = debug("agent.py:graph", tolerant=True)
    assert f"that provides `no_such_package` for {sys.executable}" in str(internals.load_error(broken))
    assert broken.thread("app").snapshot().values == {"n": 6}


def test_saving_a_file_reloads_the_graph(debug):
    write({"steps.py": "STEP = 1", "agent.py": f"from steps import STEP\n{BUILDER}"})
    debugger = debug("agent.py")
    thread = debugger.start({"n": 0}).thread
    past = thread.snapshot(thread.timeline()[1].id)
    assert not debugger.reload()
    write({"steps.py": "STEP = ("})
    assert debugger.reload()
    assert "steps.py" in internals.load_error(debugger).traceback
    assert past.values == {"n": 0}
    with pytest.raises(GraphLoadError, match="SyntaxError"):
        past.run()
    write({"steps.py": "STEP = 7"})
    assert debugger.reload()
    assert past.run().values == {"n": 7}


@pytest.mark.parametrize(
    ("files", "given", "cause"),
    [
        ({}, "gone.py:graph", "no file at"),
        ({}, ".", "has no langgraph.json"),
        ({"a.py": AGENT}, "a.py:nope", "no `nope`. Its graphs: `graph`"),
        ({"a.py": AGENT + "other = builder.compile()"}, "a.py", "Name the graph"),
        ({"a.py": "graph = 3"}, "a.py:graph", "is a int"),
        ({"a.py": "import sys; sys.exit(1)"}, "a.py", "SystemExit"),
        ({"a.py": "from langchain_openai import ChatOpenAI\nChatOpenAI()"}, "a.py", "Set OPENAI_API_KEY"),
        ({"langgraph.json": "{\n,}"}, ".", "line 2"),
        ({"langgraph.json": {"graphs": {"a": 1}}}, ".", "`a` must be a path"),
    ],
)
def test_what_cannot_be_loaded_names_the_cause(debug, files, given, cause):
    write(files)
    with pytest.raises(ForkpointError, match=cause):
        debug(given)
    assert not os.path.exists("workspace")


@pytest.mark.parametrize("db", ["app.sqlite", "sqlite:///app.sqlite"])
def test_a_graph_that_changes_folder_does_not_move_the_given_database(debug, app, db):
    write({"agent.py": AGENT, "moving.py": f"import os\nos.mkdir('data')\nos.chdir('data')\n{AGENT}"})
    app(runpy.run_path("agent.py")["graph"]).run({"n": 5})
    assert debug("moving.py:graph", db).thread("t").snapshot().values == {"n": 6}
