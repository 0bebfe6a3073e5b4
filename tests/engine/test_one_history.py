"""A thread id may be used again, by a new database, process or export. The histories never mix."""

import subprocess
import sys
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt

from graphs import before, build, snapshots

GRAPH = build("start>a a>b").compile()
FIRST = {"configurable": {"thread_id": "1"}}


def xs(thread):
    return {snapshot.values.get("x") for snapshot in snapshots(thread)} - {None}


def listed(debugger):
    return {thread.id: xs(thread) for thread in debugger.threads()}


def in_memory(x):
    graph = GRAPH.copy({"checkpointer": InMemorySaver()})
    graph.invoke({"x": x}, FIRST)
    return graph


def branch(debugger, x, thread="1"):
    return before(debugger.thread(thread).snapshot(), "b").edit({"x": x}).run()


@pytest.mark.parametrize("lists_first", [False, True])
def test_a_script_that_runs_again_has_a_thread_of_its_own(debug, lists_first):
    branch(debug(in_memory(1)), 10)
    again = debug(in_memory(2))
    if not lists_first:
        assert xs(again.thread("1")) == {2}
    assert [thread.id for thread in again.threads()] == ["1", "1 (earlier)"]
    assert again.thread("1 (earlier)").snapshot().edit({"x": 11}).values["x"] == 11
    branch(again, 20)
    assert xs(again.thread("1")) == {2, 20}
    assert {thread.id for thread in debug(in_memory(3)).threads()} == {"1", "1 (earlier)", "1 (earlier 2)"}


def test_two_scripts_at_once_keep_their_branches(debug, tmp_path):
    own = debug(in_memory(1))
    branch(own, 10)
    script = (
        "from test_one_history import *\nfrom forkpoint import Debugger\n"
        "other = Debugger(in_memory(2), workspace='workspace')\nbranch(other, 20)\n"
        "assert listed(other) == {'1': {2, 20}}"
    )
    paths = [str(Path(__file__).parent), *sys.path]
    subprocess.run([sys.executable, "-c", f"import sys; sys.path[:] = {paths!r}\n{script}"], check=True)
    assert listed(own) == {"1": {1, 10}}


def test_a_recreated_database_is_another_history_until_the_old_one_is_back(debug, app):
    def write(name, x):
        own = app(GRAPH, name, "1")
        own.run({"x": x})
        own.connection.close()

    write("app.sqlite", 1)
    debugger = debug(GRAPH, "app.sqlite")
    thread = branch(debugger, 10).thread
    thread.configure(configurable={"user": "ann"})
    debugger._opened.source.close()
    Path("app.sqlite").rename("old.sqlite")
    write("app.sqlite", 2)
    assert xs(thread) == {2}
    assert thread.snapshot().settings().configurable == {}
    assert [each.id for each in debugger.threads()] == ["1", "1 (earlier)"]
    branch(debugger, 20)
    debugger.close()
    Path("old.sqlite").replace("app.sqlite")
    assert xs(debug(GRAPH, "app.sqlite").thread("1")) == {1, 10}


def test_a_pruned_thread_is_still_the_same_history(debug, app):
    own = app(GRAPH, thread="1")
    own.run({"x": 1})
    end = branch(debug(GRAPH, own.path), 10)
    own.run({"x": 2})
    with own.connection:
        newest = "SELECT max(checkpoint_id) FROM checkpoints"
        own.connection.execute(f"DELETE FROM checkpoints WHERE checkpoint_id < ({newest})")
    debugger = debug(GRAPH, own.path)
    assert [thread.id for thread in debugger.threads()] == ["1"]
    assert debugger.thread("1").snapshot(end.id).values["x"] == 10


def test_the_app_may_take_the_id_of_a_thread_started_here(debug, app):
    own = app(GRAPH, thread="other")
    own.run({"x": 0})
    debugger = debug(GRAPH, own.path)
    debugger.start({"x": 1}, "42")
    assert [thread.id for thread in debugger.threads()] == ["42", "other"]
    app(GRAPH, thread="42").run({"x": 2})
    assert listed(debugger) == {"42": {2}, "42 (earlier)": {1}, "other": {0}}


def exported(debug, x):
    return debug(GRAPH, workspace=f"colleague {x}").start({"x": x}).thread.export("t.forkpoint")


def test_a_newer_export_at_the_same_path_opens_as_itself(debug):
    assert listed(debug(GRAPH, exported(debug, 1))) == {"1": {1}}
    debugger = debug(GRAPH, exported(debug, 2))
    assert listed(debugger) == {"1": {2}}
    branch(debugger, 20)
    assert listed(debug(GRAPH, "t.forkpoint")) == {"1": {2, 20}}
    exported(debug, 3)
    debugger.reload()
    assert listed(debugger) == {"1": {3}, "1 (earlier)": {2, 20}}


def test_importing_again_restores_what_was_deleted_and_says_so(debug):
    colleague = debug(GRAPH, workspace="colleague")
    colleague.start({"x": 1})
    end = branch(colleague, 10)
    debugger, file = debug(GRAPH), end.thread.export("t.forkpoint")
    thread = debugger.import_thread(file)
    thread.configure(configurable={"user": "ann"})
    assert "already has everything" in str(debugger.import_file(file))
    thread.snapshot(end.id).delete_branch()
    assert xs(thread) == {1}
    assert "Restored" in str(debugger.import_file(file))
    assert listed(debugger) == {"1": {1, 10}}
    assert thread.snapshot().settings().configurable == {"user": "ann"}


def test_a_file_whose_thread_id_has_passed_on_is_imported_anew(debug):
    debugger, file = debug(GRAPH), exported(debug, 1)
    debugger.import_thread(file).delete()
    debugger.start({"x": 2})
    assert xs(debugger.import_thread(file)) == {1}
    assert xs(debugger.thread("1")) == {2}


@pytest.mark.parametrize("imported", [False, True])
def test_a_threads_row_is_the_apps_with_local_work_apart(debug, app, imported):
    graph = build("start>ask", {"ask": lambda _: {"log": [interrupt("ok?")]}}).compile()
    for name in ("waiting", "later"):
        app(graph, thread=name).run({"x": 0})
    debugger = debug(graph, "app.sqlite")
    if imported:
        files = [thread.export(f"{thread.id}.forkpoint") for thread in debugger.threads()]
        debugger = debug(graph)
        for file in files:
            debugger.import_thread(file)

    def rows():
        return [(each.id, each.status, each.overview().title, each.updated) for each in debugger.threads()]

    apps = rows()
    assert debugger.thread("waiting").snapshot().answer("yes").status.name == "done"
    assert rows() == apps
    assert [each.overview().local for each in debugger.threads()] == ["", "done"]
    assert (debugger.thread("waiting").status, debugger.thread("waiting").updated) == ("paused", apps[1][3])
