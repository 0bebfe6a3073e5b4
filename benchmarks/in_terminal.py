"""Times each command as a whole process, beside a script that only starts LangGraph."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from failures import attempt
from shapes import SHAPES
from timing import PATIENCE, seconds

HERE = Path(__file__).parent.resolve()


def _timed(*command, folder=None, code=0):
    with tempfile.TemporaryDirectory() as own:
        path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
        settings = {"cwd": folder or own, "env": os.environ | {"PYTHONPATH": path}, "capture_output": True}

        def run():
            done = subprocess.run([sys.executable, *command], check=False, timeout=PATIENCE, **settings)
            assert done.returncode == code, done.stderr.decode()

        return seconds(run)


def command(*words, folder=None, code=0):
    return _timed("-m", "forkpoint_ui", *words, folder=folder, code=code)


def script(code):
    return _timed("-c", code)


def measure(name, address, works):
    questions = SHAPES[name].questions
    lines = {
        "open": ["log", "long"],
        "step": ["diff", "long"],
        "values": ["show", "long"],
        "search": ["log", "long", "--search", questions.text],
        "find": ["log", "long", "--where", questions.condition],
        "blame": ["log", "long", "--blame", questions.path],
        "check": ["check", "--node", "agent", "--thread", "long"],
        "export": ["export", "long"],
        "first_page": ["threads"],
        "search_threads": ["threads", "--search", "nowhere"],
    }
    opening = ["--graph", str(HERE / SHAPES[name].reference), "--db", address]
    with tempfile.TemporaryDirectory() as folder:
        found = {
            work: attempt(command, *lines[work], *opening, folder=folder) for work in works if work in lines
        }
        if "import_" in works:
            found["import_"] = attempt(
                command, "import", "long.forkpoint", "--graph", opening[1], folder=folder
            )
    return found
