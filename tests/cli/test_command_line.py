"""The terminal commands, for people and with `--json`."""

import contextlib
import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from forkpoint_ui.cli import main

AGENT = """
import sqlite3
from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

print("loading")
builder = StateGraph(MessagesState).add_edge(START, "echo")
builder.add_node("echo", lambda state: {"messages": [AIMessage(state["messages"][-1].text.upper())]})

if __name__ == "__main__":
    graph = builder.compile(SqliteSaver(sqlite3.connect("app.sqlite", check_same_thread=False)))
    hostile = "hello \\x1b[2J\\x9b\\nworld"
    graph.invoke({"messages": [hostile]}, {"configurable": {"thread_id": "chat\\x1b]0;"}})
    graph.invoke({"messages": ["second"]}, {"configurable": {"thread_id": "Two"}})
"""


def without_progress(errors):
    """A slow machine prints some."""
    return re.sub(r"[A-Z][a-z ]+: \d+ of \d+ \(\d+ s\)\n", "", errors)


@pytest.fixture
def forkpoint(capsys):
    Path("echo.py").write_text(AGENT)
    exec(AGENT, {"__name__": "__main__"})

    def run(*words, code=0):
        capsys.readouterr()
        assert main([*words, *["--db", "app.sqlite"] * ("--db" not in words)]) == code
        out, errors = capsys.readouterr()
        return without_progress(errors) if code == 2 else json.loads(out) if "--json" in words else out

    return run


def test_threads_log_show_and_diff(forkpoint):
    assert [row["title"] for row in forkpoint("threads", "--json", "--search", "SECOND")] == ['"second"']
    steps = forkpoint("log", " two", "--json")
    assert [step["nodes"] for step in steps] == [[], ["__start__"], ["echo"]]
    assert forkpoint("log", "echo.py", "Two", "--json", "--where", "len(messages) == 2") == steps[2:]
    assert forkpoint("log", "Two", "--json", "--blame", "messages[0]") == steps[1:2]
    assert 'echo       "SECOND"' in forkpoint("log", "Two")
    assert forkpoint("show", "Two", steps[1]["id"][-12:], "--json")["next"] == ["echo"]
    assert "  ai     | SECOND" in forkpoint("show", "Two")
    assert forkpoint("diff", "Two") == 'messages[1] (added)\n  + "SECOND"\n'
    assert len(forkpoint("diff", "Two", steps[2]["id"], steps[0]["id"], "--json")) == 2


def test_stored_text_cannot_drive_the_terminal(forkpoint):
    thread = "chat\x1b]0;"
    for words in (["threads"], ["log", thread], ["show", thread], ["diff", thread]):
        output = forkpoint(*words)
        assert "\\x1b" in output
        assert not {"\x1b", "\x9b"} & {*output}


def test_export_then_open_or_import(forkpoint):
    assert forkpoint("export", "Two", "--json")["file"] == "Two.forkpoint"
    assert forkpoint("log", "Two", "--db", "Two.forkpoint") == forkpoint("log", "Two")
    assert forkpoint("import", "Two.forkpoint") == "Imported as thread Two-1.\n"
    assert "is no export" in forkpoint("export", "Two", "app.sqlite", code=2)


def test_check_has_an_exit_code_for_ci(forkpoint):
    assert forkpoint("check", "echo.py", "--node", "echo") == "2 same\n"
    Path("echo.py").write_text(AGENT.replace("upper", "title"))
    (verdict,) = forkpoint("check", "echo.py", "--node", "echo", "--thread", "Two", "--json", code=1)
    assert [(change["before"], change["after"]) for change in verdict["changes"]] == [("SECOND", "Second")]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["log", "nope"], "no thread `nope`"),
        (["show", "Two", "ffffff"], "no snapshot `ffffff`"),
        (["threads", "--db", "typo.sqlite"], "no file at typo.sqlite"),
        (["check", "--node", "echo"], "needs the graph"),
        (["gone.py:graph"], "no file at"),
        (["threads", "--python", "no/python"], "no/python"),
        (["--port", "99999"], "Cannot listen"),
    ],
)
def test_an_error_is_one_clear_line(forkpoint, words, cause):
    (line,) = forkpoint(*words, code=2).splitlines()
    assert cause in line


def imported_by(code):
    listing = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    names = subprocess.run([sys.executable, "-c", listing], capture_output=True, text=True, check=True).stderr
    return {name.partition(".")[0] for name in names.split()}


def test_help_imports_neither_streamlit_nor_langgraph():
    names = imported_by("from forkpoint_ui.cli import main; main(['--help'])")
    assert names & {"streamlit", "langgraph", "forkpoint_ui"} == {"forkpoint_ui"}


def test_a_command_leaves_langgraph_and_the_users_code_to_the_engines_process(forkpoint):
    words = ["check", "echo.py", "--node", "echo", "--db", "app.sqlite"]
    names = imported_by(f"from forkpoint_ui.cli import main; assert main({words}) == 0")
    assert names & {"streamlit", "langgraph", "langchain_core", "echo", "forkpoint"} == {"forkpoint"}


def test_what_the_users_code_prints_stays_out_of_the_json(forkpoint):
    Path("noisy.py").write_text(f"import os\nos.write(1, b'from C')\n{AGENT}")
    command = [sys.executable, "-m", "forkpoint_ui", "threads", "noisy.py", "--db", "app.sqlite", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (len(json.loads(done.stdout)), without_progress(done.stderr)) == (2, "from Cloading\n")


def test_the_engine_never_imports_streamlit():
    assert imported_by("from forkpoint import Debugger") & {"streamlit", "forkpoint_ui", "langgraph"} == {
        "langgraph"
    }


def test_a_terminal_sees_what_a_slow_command_is_doing_and_then_a_clean_line():
    Path("slow.py").write_text(f"open('gate').read()\n{AGENT}")
    os.mkfifo("gate")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "forkpoint_ui", "threads", "slow.py:builder"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        seen = b""
        while b"Loading the graph" not in seen:
            seen += os.read(screen, 1000)
        Path("gate").write_text("")
        assert process.communicate()[0] == b"No threads.\n"
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as rest:
        while more := rest.read(1000):
            seen += more
    assert seen.endswith(b" " * len("Loading the graph") + b"\r")
