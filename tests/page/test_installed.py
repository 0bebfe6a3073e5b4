"""A wheel, installed as users install it, on an agent that is locked to older packages."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from importlib import metadata
from pathlib import Path

import pytest
from uv import find_uv_bin

from forkpoint.service.requests.status import GetStatus
from forkpoint_ui.project import Project

ROOT = Path(__file__).parents[2]
LOCKED = [
    "langgraph==1.0.10",
    "langgraph-prebuilt==1.0.8",
    "langgraph-checkpoint==3.0.1",
    "langchain-core==1.0.7",
    "pydantic==2.11.7",
    "openai<2",
]
AGENT = """
import sys
from importlib.util import find_spec
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    amount: int
    receipt: str

def price(state):
    return {"amount": 5}

def pay(state):
    import streamlit
    python = ".".join(map(str, sys.version_info[:2]))
    sees = find_spec("tavily") or find_spec("forkpoint_ui")
    place = f"{python} with Streamlit {streamlit.__version__}"
    return {"receipt": f"paid {state['amount']} on {place}, seeing {sees}"}

builder = StateGraph(State).add_sequence([price, pay]).add_edge(START, "price")
graph = builder.compile(interrupt_before=["pay"])
"""
APP = """
from langgraph.checkpoint.sqlite import SqliteSaver
from agent import builder
with SqliteSaver.from_conn_string("app.sqlite") as saver:
    graph = builder.compile(saver, interrupt_before=["pay"])
    graph.invoke({"amount": 0}, {"configurable": {"thread_id": "t"}})
"""


def run(*command):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def uv(*words):
    return run(find_uv_bin(), "--quiet", *words)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(autouse=True)
def nothing_of_the_checkout(monkeypatch):
    for name in ("PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def other_python():
    """Its path and version."""
    kept = [Path(run("pyenv", "root").strip(), "versions")] if shutil.which("pyenv") else []
    for version in {"3.11", "3.12", "3.13"} - {"{}.{}".format(*sys.version_info)}:
        name = f"python{version}"
        for path in filter(
            None, [*(p for folder in kept for p in folder.glob(f"*/bin/{name}")), shutil.which(name)]
        ):
            if subprocess.run([path, "-V"], capture_output=True).returncode == 0:
                return path, version
    assert not os.environ.get("CI"), "This test needs a second Python, from 3.11 to 3.13."
    pytest.skip("there is no second Python")


def test_as_a_tool_it_runs_the_agent_in_its_own_environment(wheel, tmp_path, monkeypatch, open_page):
    python, version = other_python()
    monkeypatch.setenv("UV_TOOL_DIR", str(tmp_path / "tools"))
    monkeypatch.setenv("UV_TOOL_BIN_DIR", str(tmp_path / "bin"))
    uv("tool", "install", "--python", sys.executable, wheel)
    uv("venv", "--python", python, ".venv")
    uv("pip", "install", *LOCKED, "langgraph-checkpoint-sqlite", "streamlit==1.41.1")
    Path("agent.py").write_text(AGENT)
    Path("langgraph.json").write_text('{"graphs": {"agent": "./agent.py:graph"}}')
    run(".venv/bin/python", "-c", APP)
    frozen = uv("pip", "freeze")

    screen = open_page(
        ".", "--db", "app.sqlite", command=[tmp_path / "bin/forkpoint", "--no-browser", "--port", "0"]
    )
    screen.shows("1.0.10", screen.page.locator(".st-key-side"))
    screen.click("Edit")
    screen.fill("amount", "7")
    screen.click("Save and run")
    screen.shows(f"paid 7 on {version} with Streamlit 1.41.1, seeing None")
    assert "langgraph==1.0.10" in frozen
    assert uv("pip", "freeze") == frozen


def test_pip_beside_the_agent_moves_none_of_its_libraries(wheel):
    uv("venv", "--seed", "--python", sys.executable, ".venv")
    uv("pip", "install", *LOCKED)
    planned = run(".venv/bin/pip", "install", "--dry-run", wheel).rpartition("Would install")[2].split()
    assert any(name.startswith("forkpoint-") for name in planned)
    assert [
        name for name in planned if name.startswith(("langgraph", "langchain", "openai", "pydantic"))
    ] == []


EVERY_HANDLER = """
import importlib, pkgutil
from forkpoint.service import handlers
for module in pkgutil.iter_modules(handlers.__path__):
    importlib.import_module(f"{handlers.__name__}.{module.name}")
from forkpoint.demos.counter import graph
"""


def test_the_engine_needs_only_what_todays_langgraph_brings():
    uv("venv", "--python", sys.executable, ".venv")
    uv("pip", "install", f"langgraph=={metadata.version('langgraph')}")
    Path("agent.py").write_text(EVERY_HANDLER)
    with closing(Project.of("agent.py:graph", None, "workspace")) as project:
        status = project.engine(project.first).ask(GetStatus())
    assert Path(status.interpreter).is_relative_to(Path(".venv").absolute())
    assert (status.has_graph, status.load_error, status.read_only) == (True, "", "")
