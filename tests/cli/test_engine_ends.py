"""However a front or its engine ends, nothing that the engine started goes on."""

import contextlib
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from servers import wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups to end")

AGENT = """
import atexit, ctypes, os, subprocess, time
from pathlib import Path
from forkpoint.demos.counter import graph

atexit.register(Path("tidied").touch)
server = subprocess.Popen(["sleep", "200"])
Path("pids.new").write_text(f"{os.getpid()} {server.pid}")
Path("pids.new").rename("pids")
"""
HOLDS_THE_INTERPRETER = "ctypes.PyDLL(None).sleep(200)"


@contextlib.contextmanager
def front(then=""):
    """Afterwards, the engine and its server have ended."""
    Path("agent.py").write_text(AGENT + then)
    process = subprocess.Popen([sys.executable, "-m", "forkpoint_ui", "threads", "agent.py:graph"])
    wait_until(Path("pids").exists)
    started = []
    for pid in Path("pids").read_text().split():
        with contextlib.suppress(psutil.NoSuchProcess):
            started.append(psutil.Process(int(pid)))
    try:
        yield process
        process.wait(60)
        wait_until(lambda: not any(map(is_running, started)), 20)
    finally:
        process.kill()
        for each in filter(is_running, started):
            each.kill()


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_command_lets_the_agent_tidy_up_and_leaves_no_program_behind():
    with front() as process:
        assert process.wait(60) == 0
    assert Path("tidied").exists()


def test_an_engine_that_crashes_leaves_no_program_behind():
    with front("os._exit(1)") as process:
        assert process.wait(60) == 2


@pytest.mark.parametrize(
    ("ending", "work"),
    [("SIGINT", "time.sleep(200)"), ("SIGHUP", "time.sleep(200)"), ("SIGKILL", HOLDS_THE_INTERPRETER)],
)
def test_a_busy_engine_ends_with_its_front(ending, work):
    with front(work) as process:
        process.send_signal(getattr(signal, ending))
        assert process.wait(60) != 0
