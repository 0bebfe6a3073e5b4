"""An untested LangGraph takes a self-test, and one that is too old is refused."""

from pathlib import Path

import pytest
from langgraph.types import interrupt

from forkpoint import ForkpointError, self_test
from forkpoint.pregel import draining, support, versions
from forkpoint.running.permission import Permission
from graphs import build


@pytest.fixture
def pretend(monkeypatch):
    def pretend_version(number):
        installed = versions.installed() | {"langgraph": number}
        monkeypatch.setattr(versions, "installed", lambda: installed)
        monkeypatch.setattr(versions, "LANGGRAPH", number)

    return pretend_version


@pytest.fixture
def self_tests(monkeypatch):
    taken, original = [], self_test.first_fault
    monkeypatch.setattr(self_test, "first_fault", lambda: taken.append(1) or original())
    return taken


def test_the_self_test_is_taken_once_for_each_version(pretend, self_tests, tmp_path):
    for number in ("1.98.0", "1.98.0", "1.99.0", "1.98.0"):
        pretend(number)
        assert support.why_read_only(tmp_path) is None
    assert len(self_tests) == 2


def test_each_version_that_the_tests_run_on_counts_as_tested_and_takes_none(self_tests, tmp_path):
    assert (support.why_read_only(tmp_path), self_tests) == (None, [])


def test_a_version_on_which_tools_run_unseen_is_read_only(pretend, self_tests, monkeypatch, tmp_path):
    pretend("1.99.0")
    monkeypatch.setattr(Permission, "lets_run", lambda *_, **__: True)
    for _ in range(2):
        assert "1.99.0, and its self-test failed: a new tool call is not held" in support.why_read_only(
            tmp_path
        )
    assert len(self_tests) == 1


def test_a_version_that_does_not_pause_is_read_only(pretend, monkeypatch, tmp_path):
    pretend("1.99.0")
    monkeypatch.setattr(draining.Drain, "request_drain", lambda _: None)
    assert "a breakpoint is missed" in support.why_read_only(tmp_path)


def test_nothing_runs_on_version_0(pretend, debug, tmp_path):
    pretend("0.6.11")
    ran = []
    assert "LangGraph 0.6.11 gives wrong forks" in support.why_read_only(tmp_path)
    with pytest.raises(ForkpointError, match=r"0\.6\.11"):
        debug(build("start>a", calls=ran).compile()).start({"x": 0})
    assert ran == []


def test_the_versions_that_ci_pins_count_as_tested():
    files = [*(Path(__file__).parents[1] / "versions").glob("1.*.txt")]
    pins = [
        dict(line.split("==") for line in file.read_text().splitlines() if "==" in line) for file in files
    ]
    assert len({(each["langgraph"], each["langgraph-prebuilt"]) for each in pins} & versions.TESTED) == 3


def test_a_resumed_subgraph_does_not_run_its_finished_tasks_again(started):
    ran = []
    inner = build("start>pay start>ask", {"ask": lambda s: {"log": [interrupt("ok?")]}}, calls=ran).compile()
    end = started(build("start>sub", {"sub": inner}).compile(), {"x": 0}).answer("yes")
    assert (end.status.name, ran.count("pay")) == ("done", 1)
