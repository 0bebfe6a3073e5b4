"""Nothing is lost: to a kill, a full disk, a second process, a pruned source or a newer format."""

import os
import random
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import internals
from delta_state import Deltas
from forkpoint import DamagedError, Debugger, ForkpointError
from graphs import before, build, snapshots
from nested_graphs import with_memory

ROUNDS = int(os.environ.get("FORKPOINT_KILL_ROUNDS", "4"))
AGENT = """
import operator
from typing import Annotated, TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    log: Annotated[list, operator.add]
    goal: int

builder = StateGraph(State).add_node("a", lambda s: {"log": [len(s["log"])]}).add_edge(START, "a")
graph = builder.add_conditional_edges("a", lambda s: "a" if len(s["log"]) < s["goal"] else END).compile()
"""
WORKER = """
import sys
from forkpoint import Debugger

with Debugger("counting.py:graph", workspace="workspace") as debugger:
    snapshot = debugger.start({"goal": 3})
    for _ in range(int(sys.argv[1])):
        print(snapshot.thread.id, snapshot.id, flush=True)
        snapshot = snapshot.edit({"goal": snapshot.values["goal"] + 5})
        print(snapshot.thread.id, snapshot.id, flush=True)
        snapshot = snapshot.run()
"""


@pytest.fixture
def worker(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("counting.py").write_text(AGENT)
    return lambda turns: subprocess.Popen(
        [sys.executable, "-c", WORKER, str(turns)], stdout=subprocess.PIPE, text=True
    )


@pytest.mark.timeout(60 + 10 * ROUNDS)
def test_after_a_kill_every_finished_step_is_there_and_the_run_goes_on(worker):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        with worker(10**6) as process:
            first = process.stdout.readline()
            time.sleep(rng.uniform(0, 0.2))
            process.kill()
            reported = [line.split() for line in (first, *process.stdout) if line.endswith("\n")]
        with Debugger("counting.py:graph", workspace="workspace") as debugger:
            thread = debugger.thread(reported[0][0])
            assert {key for _, key in reported} <= {step.id for step in thread.timeline()}
            assert thread.status != "running"
            end = thread.snapshot().run().values
            assert end["log"] == [*range(end["goal"])]


def test_two_processes_share_a_workspace(worker, debug):
    processes = [worker(15), worker(15)]
    assert [process.communicate() and process.returncode for process in processes] == [0, 0]
    assert [len(thread.snapshot().values["log"]) for thread in debug("counting.py:graph").threads()] == [
        78,
        78,
    ]


def test_a_double_click_makes_one_branch(debug):
    release = threading.Event()
    release.set()
    past = before(
        debug(build("start>a", {"a": lambda s: release.wait() and None}).compile()).start({"x": 0}), "a"
    )
    release.clear()
    run = past.launch()
    with pytest.raises(ForkpointError, match="already under way"):
        past.launch()
    release.set()
    assert sum(row.is_tip for row in internals.rows(run.wait().thread)) == 2


def test_a_full_disk_is_named_and_loses_nothing(debug):
    debugger = debug(build("start>a a>b", {"b": lambda s: {"log": ["x" * 10**6]}}).compile())
    paused = debugger.start({"x": 0}, pause_before=["b"])
    database, steps = debugger._opened.database, paused.thread.timeline()
    # SQLite answers its own page limit exactly as it answers a full disk.
    database.rows(f"PRAGMA max_page_count = {database.rows('PRAGMA page_count')[0][0] + 5}")
    with pytest.raises(ForkpointError, match="disk is full"):
        paused.edit({"log": ["x" * 10**6]})
    assert paused.thread.timeline() == steps
    failed = paused.run()
    assert "disk is full" in failed.error
    database.rows("PRAGMA max_page_count = 1000000")
    assert len(failed.run().values["log"]) == 2


def test_two_sources_with_the_same_thread_id_do_not_mix(app, debug):
    graph = build("start>a").compile()
    one, two = app(graph, "one.sqlite"), app(graph, "two.sqlite")
    one.run({"x": 1}), two.run({"x": 2})
    debug(graph, one.path).thread("t").snapshot().edit({"x": 11})
    assert [debug(graph, own.path).thread("t").snapshot().values["x"] for own in (one, two)] == [11, 2]


def test_a_branch_outlives_its_source_thread(app, debug):
    own = app(build("start>a a>b b>c", state=Deltas).compile())
    own.run({"log": ["in"]})
    first = debug(own.graph, own.path)
    past = before(first.thread("t").snapshot(), "c")
    edited = past.edit({"x": 1})
    steps = [step[:4] for step in internals.branch(edited.thread, edited.id)]
    first.close()
    own.graph.checkpointer.delete_thread("t")
    thread = debug(own.graph, own.path).thread("t")
    assert [step[:4] for step in thread.timeline()] == steps
    assert [change.path for change in thread.snapshot().diff()] == ["x"]
    assert (
        thread.snapshot().run().values["log"]
        == thread.snapshot(past.id).run().values["log"]
        == ["in", *"abc"]
    )
    with pytest.raises(DamagedError, match="pruned"):
        snapshots(thread)[1].diff()


def test_a_subgraphs_memory_outlives_its_source_thread(app, debug):
    own = app(with_memory())
    own.run({"text": "a"})
    edited = debug(own.graph, own.path).thread("t").snapshot().edit({"x": 1})
    own.graph.checkpointer.delete_thread("t")
    assert edited.run({"text": "b"}).values["text"] == "a+b"


def test_newer_formats_are_refused(debug, tmp_path):
    debugger = debug(build("start>a").compile())
    file = debugger.start({"x": 0}).thread.export("t.forkpoint")
    file.write_bytes(file.read_bytes().replace(b" 2\n", b" 3\n", 1))
    with pytest.raises(ForkpointError, match=r"format 3.*Upgrade"):
        debugger.import_thread(file)
    debugger.close()
    sqlite3.connect(tmp_path / "workspace" / "workspace.sqlite").execute(
        "PRAGMA user_version = 4"
    ).connection.close()
    with pytest.raises(ForkpointError, match=r"format 4.*Upgrade"):
        debug()
