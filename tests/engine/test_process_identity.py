"""A run counts as under way only while the very process that began it lives."""

import os
import subprocess
import sys

import psutil
import pytest

from forkpoint.workspace import processes


@pytest.fixture(params=[sys.platform, "darwin"])
def child(request, monkeypatch):
    """A living process, looked at as this system does it and as macOS does."""
    if request.param == "darwin" and not os.path.exists("/bin/ps"):
        pytest.skip("needs ps")
    with subprocess.Popen(
        [sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE
    ) as it:
        born = psutil.Process(it.pid).create_time()
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", request.param)
            yield it, born


def test_a_process_is_known_by_the_start_time_that_format_1_stored(child):
    process, born = child
    assert processes.is_alive(process.pid, born)
    assert not processes.is_alive(process.pid, born - 60)
    assert processes.is_alive(*processes.own())


def test_a_process_that_has_ended_is_not_alive_even_before_it_is_waited_for(child):
    process, born = child
    process.stdin.close()
    if hasattr(os, "waitid"):
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert not processes.is_alive(process.pid, born)
    process.wait()
    assert not processes.is_alive(process.pid, born)
