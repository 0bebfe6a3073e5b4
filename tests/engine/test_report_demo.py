"""The demo with middleware and subagents tells its story, and answers to edits."""

import sys

import pytest

from forkpoint.demos.catalog import seed_demo
from forkpoint.project import demo_targets

TARGET = next(target for target in demo_targets() if target.name == "report")


@pytest.fixture
def threads(debug):
    debugger = debug(TARGET)
    seed_demo(debugger)
    return debugger.threads()


def test_one_thread_waits_for_approval_and_one_has_failed(threads):
    waiting, failed = (thread.snapshot() for thread in threads)
    assert (waiting.status.name, failed.status.name) == ("paused", "failed")
    assert "contact us" in failed.error
    report = waiting.values["files"]["/report.md"]
    assert "| Alder | Starter | $9 | 20 GB |" in report and "Cedar's prices are missing" in report


@pytest.mark.parametrize(("decision", "ending"), [("approve", "team@example.org."), ("reject", "not sent.")])
def test_the_last_reply_follows_the_decision(threads, decision, ending):
    end = threads[0].snapshot().answer({"decisions": [{"type": decision}]})
    assert end.status.name == "done" and end.values["messages"][-1].text.endswith(ending)


def test_without_langchain_it_names_the_package_and_is_filled_later(debug, monkeypatch):
    with monkeypatch.context() as without:
        without.delitem(sys.modules, "forkpoint.demos.report", raising=False)
        without.setitem(sys.modules, "langchain.agents", None)
        debugger = debug(TARGET, tolerant=True)
        seed_demo(debugger)
        assert "Install the package that provides `langchain" in str(debugger._opened.loaded.error)
    debugger = debug(TARGET)
    seed_demo(debugger)
    assert len(debugger.threads()) == 2
