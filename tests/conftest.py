"""Fixtures shared by all tests. No test can reach a real service: every client points at loopback."""

import asyncio
import hashlib
import os
import sqlite3
import warnings
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

import features
from agents.catalog import REQUEST
from forkpoint import Debugger
from forkpoint.pregel.versions import LANGGRAPH

pytest_plugins = ["browser", "providers", "servers"]

NOWHERE = "http://127.0.0.1:9"


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        if not features.HAS[marker.args[0]]:
            pytest.skip(f"LangGraph {LANGGRAPH} has no {marker.args[0]}")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(feature): skipped where LangGraph lacks it; see features.py")
    warnings.filterwarnings("ignore", module="langgraph")
    for name in [*os.environ]:
        if name.startswith(
            ("PYTEST_ADDOPTS", "OPENAI_", "ANTHROPIC_", "TAVILY_", "LANGSMITH_", "LANGCHAIN_", "LANGGRAPH_")
        ):
            del os.environ[name]
    # The agents that tests start in other processes are built from these.
    shared = [str(Path(__file__).parent), str(Path(__file__).with_name("support"))]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), *shared]))
    # `OPENAI_BASE_URL` would switch the demos to a live model; this older name only redirects the client.
    os.environ.update(OPENAI_API_BASE=NOWHERE, TAVILY_BASE_URL=NOWHERE, LANGSMITH_ENDPOINT=NOWHERE)
    os.environ.update(ANTHROPIC_BASE_URL=NOWHERE)
    os.environ.update(LANGSMITH_TRACING="false", LANGGRAPH_CLI_NO_ANALYTICS="1", DO_NOT_TRACK="1")


@pytest.fixture(autouse=True)
def own_folder_and_environment(tmp_path, monkeypatch):
    before = dict(os.environ)
    monkeypatch.chdir(tmp_path)
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def debug(tmp_path):
    """Opens debuggers on one workspace, and closes them after the test."""
    opened = []

    def open_one(graph=None, db=None, **settings):
        opened.append(Debugger(graph, db, settings.pop("workspace", tmp_path / "workspace"), **settings))
        return opened[-1]

    yield open_one
    for debugger in opened:
        debugger.close()


class App:
    """The user's own app: plain LangGraph on a SQLite file."""

    def __init__(self, graph, path, thread="t"):
        self.path = path
        self.connection = sqlite3.connect(path, check_same_thread=False)
        self.graph = graph.copy({"checkpointer": SqliteSaver(self.connection)})
        self.config = {"configurable": {"thread_id": thread}}

    def run(self, input, **settings):
        return self.graph.invoke(input, self.config, **{"durability": "sync", **settings})

    def history(self):
        return [*self.graph.get_state_history(self.config)][::-1]

    def digest(self):
        self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return hashlib.sha256(self.path.read_bytes()).hexdigest()


@pytest.fixture
def app(tmp_path):
    made = []

    def make(graph, name="app.sqlite", thread="t"):
        made.append(App(graph, tmp_path / name, thread))
        return made[-1]

    yield make
    for each in made:
        each.connection.close()


@pytest.fixture(params=["workspace", "source"])
def started(request, debug, app):
    """Runs a graph once, either in Forkpoint or in the user's own app, and gives where it stopped."""

    def start(graph, input):
        if request.param == "workspace":
            return debug(graph).start(input)
        own = app(graph)
        try:
            own.run(input)
        except Exception:
            assert own.history()[-1].tasks, "only a node's failure is expected"
        return debug(graph, own.path).thread("t").snapshot()

    return start


@pytest.fixture
def effects():
    """What the tools of `tests/agents` have really done since the test began."""
    from agents import world

    world.effects.clear()
    return world.effects


@pytest.fixture
def opened(debug, app, effects):
    """Lets the app run a graph, and gives the debugger and the app's last snapshot."""

    def open_one(graph, *answers):
        own = app(graph)
        for each in (REQUEST, *(Command(resume=answer) for answer in answers)):
            own.run(each)
        effects.clear()
        debugger = debug(graph, own.path)
        return debugger, debugger.thread("t").snapshot()

    return open_one


@pytest.fixture
def streamed(debug, tmp_path):
    """Lets the app run a graph through `astream`, and gives its last snapshot."""

    def run(graph, *inputs, mode="values"):
        async def drive():
            async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "app.sqlite")) as saver:
                own = graph.copy({"checkpointer": saver})
                for each in inputs or [REQUEST]:
                    async for _ in own.astream(each, {"configurable": {"thread_id": "t"}}, stream_mode=mode):
                        pass

        asyncio.run(drive())
        return debug(graph, tmp_path / "app.sqlite").thread("t").snapshot()

    return run
