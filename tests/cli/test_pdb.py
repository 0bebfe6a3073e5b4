"""`forkpoint debug`, with piped commands and on a terminal. Each session takes an engine process."""

import hashlib
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from agents import crowd, stepped
from forkpoint_ui.cli import main
from servers import wait_until

STEPPED = ["--graph", "agents.stepped:graph", "--db", "app.sqlite"]


@pytest.fixture
def pdb(monkeypatch, capsys):
    def run(*words, typed="", code=0):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        assert main(["debug", *map(str, words)]) == code
        return capsys.readouterr()

    return run


@pytest.fixture
def before(streamed):
    """Runs the graph, and gives the snapshot that each node ran from."""
    with pytest.raises(ValueError, match="cannot measure"):
        streamed(stepped.graph, {"text": "One BAD"})
    with SqliteSaver.from_conn_string("app.sqlite") as saver:
        ids = [each.checkpoint["id"] for each in saver.list(None)]
    digest = hashlib.sha256(Path("app.sqlite").read_bytes()).digest()
    yield dict(zip(("measure", "lower", "split"), ids, strict=False))
    assert hashlib.sha256(Path("app.sqlite").read_bytes()).digest() == digest


def test_next_passes_over_an_await_and_a_changed_value_shows_in_the_output(pdb, before):
    typed = "\ufeffp state['words']\r\nn\r\nn\r\n!lowered = ['abc']\r\nc\r\n"
    out, session = pdb("t", before["lower"], *STEPPED, "--json", typed=typed)
    assert "lower()\n-> await asyncio.sleep(0.001)\n" in session
    assert "['One', 'BAD']" in session
    assert "asyncio/" not in session
    told = json.loads(out)
    assert (told["outcome"], told["output"], told["next"]) == ("finished", {"words": ["abc"]}, ["measure"])


def test_one_of_several_tasks_is_chosen_and_its_exception_opens_a_post_mortem(pdb, before):
    refusal = pdb("t", *STEPPED, code=2).err
    assert 'Give --node with a number: 1 for measure "one"; 2 for measure "bad".' in refusal
    out = pdb("t", *STEPPED, "--node", " 2", typed="interact\nexit()\nc\np size\nc\n", code=1).out
    assert "ValueError: cannot measure bad" in out
    assert "(Pdb) p size\n3\n" in out
    assert "`measure` failed. Nothing was saved." in out


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_on_a_terminal_ctrl_c_ends_a_node_that_hangs_and_leaves_no_process(before):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "forkpoint_ui", "debug", "t", *STEPPED]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)

    def answer(prompt, line):
        screen = b""
        while prompt not in screen:
            screen += os.read(ours, 4096)
        os.write(ours, line)
        return screen

    try:
        assert b'2  measure "bad"' in answer(b"Which task? ", b"1\n")
        answer(b"(Pdb) ", b"p word * 2\n")
        answer(b"'oneone'\r\n", b"!import time; open('hangs', 'w'); time.sleep(600)\n")
        wait_until(Path("hangs").exists)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in children))
    finally:
        process.kill()
        os.close(ours)


def test_quitting_leaves_the_rest_of_the_node_undone_even_if_it_catches_everything(pdb, before):
    source = Path(stepped.__file__).read_text()
    guarded = "    try:\n        words = []\n    finally:\n        open('ran', 'w')\n"
    Path("agent.py").write_text(source.replace('    words = state["text"].split()\n', guarded))
    out = pdb("t", before["split"], "--graph", "agent.py:graph", "--db", "app.sqlite", typed="n\nq\n").out
    assert "-> words = []\n(Pdb) q\n`split` was left unfinished. Nothing was saved." in out
    assert not Path("ran").exists()


def test_a_deep_agents_tool_runs_only_if_allowed(pdb, app):
    own = app(crowd.graph)
    own.run({"messages": ["late 7"]})
    snapshot = next(each for each in own.history() if each.next == ("tools",)).config["configurable"]
    words, digest = ["t", snapshot["checkpoint_id"], "--graph", "agents.crowd:graph"], own.digest()
    out = pdb(*words, "--db", own.path).out
    assert "(Pdb)" not in out
    assert "answered from the recording. To step through them for real, add --allow refund_order." in out
    assert own.digest() == digest


def test_a_failed_thread_in_postgres_opens_in_its_subagents_tool(pdb, new_database):
    address = new_database()
    with PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        with pytest.raises(TimeoutError):
            crowd.graph.copy({"checkpointer": saver}).invoke({"messages": ["broken 7"]}, {"thread_id": "t"})
        stored = [*saver.list(None)]
        words = ["t", "--graph", "agents.crowd:graph", "--db", address, "--allow", "Track_Parcel"]
        out = pdb(*words, typed="w\nc\np order, problem\nq\n", code=1).out
        assert [*saver.list(None)] == stored
    assert 'track_parcel()\n-> if problem == "broken":' in out
    assert "(Pdb) p order, problem\n('7', 'broken')" in out
    assert "site-packages" not in out
