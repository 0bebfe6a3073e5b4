"""The Python API has what its manual names, and no more."""

import re
from pathlib import Path

import pytest

import forkpoint
from forkpoint.demos import memory

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "python.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["Debugger", "Thread", "Snapshot"])
def test_each_public_member_is_in_the_manual(name):
    section = re.search(rf"(?ms)^## {name}$(.*?)^## ", MANUAL)[1]
    public = {member for member in dir(getattr(forkpoint, name)) if not member.startswith("_")}
    assert public - {*re.findall(r"[`.](\w+)", section)} == set()


def test_each_exported_name_is_in_the_manual():
    named = {*re.findall(r"`(\w+)", "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md")))}
    assert {*forkpoint.__all__} - named == set()


def test_each_exported_name_can_be_imported():
    assert [name for name in forkpoint.__all__ if not hasattr(forkpoint, name)] == []
    assert not hasattr(forkpoint, "plain")


def test_a_revisions_value_is_the_callers_own_copy(debug):
    end = debug(memory.graph, configurable={"offline": True}).start("Hello")
    newest = end.revisions("messages")[0].value
    assert newest == end.values
    newest[0].content = "changed"
    assert end.revisions("messages")[0].value[0].content == "Hello"
    assert end.thread.snapshot().values[0].content == "Hello"
