"""A workspace and an export of each format open, whole, in today's code. These files never change."""

import shutil
import sqlite3
from pathlib import Path

import pytest

import internals
from graphs import texts

FILES = sorted(each for each in Path(__file__).parents[1].glob("formats/*") if each.suffix != ".json")


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_what_was_stored_opens_and_runs(debug, file):
    Path("workspace").mkdir()
    if file.suffix == ".sqlite":
        shutil.copy(file, "workspace/workspace.sqlite")
    debugger = debug("forkpoint.demos.approval:graph")
    thread = debugger.thread("1") if file.suffix == ".sqlite" else debugger.import_thread(file)
    assert [step.kind for step in thread.timeline()] == ["input", *["loop"] * 4, "edit"]
    assert ([*internals.names(thread).values()], thread.snapshot().note) == (["as asked"], "try Oslo")
    assert thread.calls().kind.tolist() == ["model", "tool", "model"]
    assert "In Oslo it is" in texts(thread.snapshot().edit({}).run())[-1]


def test_a_context_stored_in_format_1_is_still_the_threads(debug):
    Path("workspace").mkdir()
    connection = sqlite3.connect(shutil.copy(FILES[0].with_name("1.sqlite"), "workspace/workspace.sqlite"))
    with connection:
        connection.execute("UPDATE threads SET settings = ?", ['{"configurable": {"lang": "de"}}'])
    connection.close()
    thread = debug("forkpoint.demos.approval:graph").thread("1")
    assert thread.snapshot().settings().configurable["lang"] == "de"
    thread.configure(configurable={"tone": "dry"})
    assert (
        "lang" not in debug("forkpoint.demos.approval:graph").thread("1").snapshot().settings().configurable
    )
