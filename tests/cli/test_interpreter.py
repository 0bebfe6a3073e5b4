"""Which Python runs the agent, and what it can see of Forkpoint's own environment."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from forkpoint.errors import ForkpointError
from forkpoint_ui.engines import interpreter


def environment(folder, *, has_langgraph=True):
    venv.create(folder, symlinks=os.name != "nt")
    if has_langgraph:
        (next(Path(folder).rglob("site-packages")) / "langgraph" / "pregel").mkdir(parents=True)
    return interpreter._inside(Path(folder).absolute())


@pytest.fixture(autouse=True)
def nothing_active(monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def test_the_active_environment_comes_first_then_the_projects_then_our_own(monkeypatch):
    here = [Path.cwd()]
    assert interpreter.chosen(None, here) == interpreter.OWN
    undotted = environment("venv")
    assert interpreter.chosen(None, here) == undotted
    own = environment(".venv")
    assert interpreter.chosen(None, here) == own
    environment("bare", has_langgraph=False)
    monkeypatch.setenv("VIRTUAL_ENV", "bare")
    assert interpreter.chosen(None, here) == own
    active = environment("active")
    monkeypatch.setenv("VIRTUAL_ENV", "active")
    assert interpreter.chosen(None, here) == active


@pytest.mark.parametrize("form", ["{}", " {} ", '"{}"', "my env", "my env/"])
def test_an_interpreter_is_named_as_people_type_it(form):
    python = environment("my env")
    assert interpreter.chosen(form.format(python), []) == python


def test_a_windows_environment_is_found_by_its_scripts_folder():
    python = Path("env", "Scripts", "python.exe").absolute()
    python.parent.mkdir(parents=True)
    python.touch()
    assert interpreter._named("env") == python


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("missing", "no Python at `missing`"),
        (" ", "no Python at"),
        ("bare", "has no LangGraph"),
        ("notes", "cannot be run"),
    ],
)
def test_a_wrong_interpreter_is_refused_with_the_cause(given, cause):
    environment("bare", has_langgraph=False)
    Path("notes").write_text("not a program")
    with pytest.raises(ForkpointError, match=cause):
        interpreter.chosen(given, [])


NOISY = """
import os, subprocess, sys
from forkpoint.demos.counter import graph
print('{"not": "a record"}')
os.write(1, b"from C, with no line end")
subprocess.run([sys.executable, "-c", "print('from a child')"])
assert sys.stdin.read() == ""
"""


def test_what_the_users_code_prints_or_reads_cannot_reach_the_channel(tmp_path, monkeypatch):
    Path("noisy.py").write_text(NOISY)
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(
        "import sys\nif 'boot.py' in str(sys.orig_argv): print('early', end='')"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    command = [sys.executable, "-m", "forkpoint_ui", "threads", "noisy.py:graph", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, input="typed", check=True)
    assert json.loads(done.stdout) == []
    assert all(text in done.stderr for text in ("early", "a record", "from C", "from a child"))
