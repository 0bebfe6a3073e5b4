"""Commands with `--db` alone read without importing what loads or runs a graph."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from agents import crowd

RUNNING = (
    *("langgraph.pregel", "langgraph.prebuilt", "langgraph_sdk", "langsmith", "httpx", "streamlit"),
    *("forkpoint.running.execution", "forkpoint.graphs.loading", "forkpoint.index.filling"),
    *("forkpoint.prompts.prompt", "forkpoint.checking.runner", "forkpoint.travel.fork"),
)
WITNESS = """
import atexit, json, os, sys
atexit.register(lambda: json.dump([*sys.modules], open(f"modules-{os.getpid()}.json", "w")))
"""
PAUSED, FAILED = "t6", "t4"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("crowd") / "crowd.sqlite"
    with SqliteSaver.from_conn_string(str(path)) as saver:
        crowd.write(saver, 7)
    return str(path)


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["threads"], "paused"),
        (["log", FAILED], "tools"),
        (["show", PAUSED], "approve"),
        (["diff", "t0"], ""),
    ],
)
def test_neither_process_imports_the_runtime(db, words, shown):
    Path("sitecustomize.py").write_text(WITNESS)
    path = os.pathsep.join(filter(None, [os.getcwd(), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "forkpoint_ui", *words, "--db", db],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, shown in done.stdout) == (0, True), done.stdout + done.stderr
    each = [set(json.loads(file.read_text())) for file in Path().glob("modules-*.json")]
    assert sorted("langgraph.types" in modules for modules in each) == [False, True]
    assert set.union(*each) & set(RUNNING) == set()
