"""A workspace and an export of each format open, whole, in today's code. These files never change."""

import shutil
from pathlib import Path

import pytest

from graphs import texts

FILES = sorted(Path(__file__).with_name("formats").iterdir())


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_what_was_stored_opens_and_runs(debug, file):
    Path("workspace").mkdir()
    if file.suffix == ".sqlite":
        shutil.copy(file, "workspace/workspace.sqlite")
    debugger = debug("forkpoint.demos.approval:graph")
    thread = debugger.thread("1") if file.suffix == ".sqlite" else debugger.import_thread(file)
    assert [step.kind for step in thread.timeline()] == ["input", *["loop"] * 4, "edit"]
    assert ([*thread.names().values()], thread.snapshot().note) == (["as asked"], "try Oslo")
    assert thread.calls().kind.tolist() == ["model", "tool", "model"]
    assert "In Oslo it is" in texts(thread.snapshot().edit({}).run())[-1]
