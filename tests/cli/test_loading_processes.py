"""A reload takes a process that was started ahead, and a hanging import gives way to a new one."""

import contextlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from forkpoint.service.requests.opening import Loading
from forkpoint.service.requests.status import Refresh
from forkpoint_ui.engines import spare
from forkpoint_ui.project import Project
from servers import wait_until

AGENT = """import os
with open("loads", "a") as file:
    print(os.environ.get("COLOUR"), file=file)
from forkpoint.demos.counter import graph
"""


@pytest.fixture
def project(monkeypatch):
    monkeypatch.setattr(spare, "DELAY_SECONDS", 0)
    monkeypatch.setenv("PYTHONUSERBASE", str(Path("user").absolute()))
    Path("agent.py").write_text(AGENT)
    Path(".env").write_text("COLOUR=red")
    with contextlib.closing(Project.of("agent.py:graph", None, "workspace")) as opened:
        opened.engine("agent").ask(Refresh())
        yield opened


def prepared(project):
    project.prepare_reload("agent")
    process = project._spares["agent"]._process
    wait_until(lambda: process.has_todays_libraries, 60)
    return process


def test_a_spare_reads_the_code_and_the_variables_only_when_it_is_taken(project):
    ahead = prepared(project)
    Path(".env").write_text("")
    assert project.engine("agent").ask(Refresh()).process[0] == ahead.pid
    assert Path("loads").read_text().split() == ["red", "None"]
    unused = prepared(project)
    project.close()
    project.prepare_reload("agent")
    assert not unused.is_alive
    assert project._spares["agent"].take() is None
    assert Path("loads").read_text().split() == ["red", "None"]


def test_a_spare_is_dropped_once_a_package_has_been_installed(project):
    ahead = prepared(project)
    (own_packages,) = (each for each in ahead._libraries.stamps if each.startswith(os.getcwd()))
    Path(own_packages, "new_package").mkdir(parents=True)
    Path(".env").write_text("COLOUR=green")
    assert project.engine("agent").ask(Refresh()).process[0] != ahead.pid
    assert (ahead.is_alive, Path("loads").read_text().split()) == (False, ["red", "green"])


def test_a_spare_ends_with_a_front_that_is_killed():
    front = (
        "from forkpoint.service.requests.opening import Opening\n"
        "from forkpoint_ui.engines.process import EngineProcess\n"
        "print(EngineProcess(Opening(None, 'counter', None, 'workspace', is_spare=True)).pid, flush=True)\n"
        "input()"
    )
    command = [sys.executable, "-c", front]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        ahead = psutil.Process(int(process.stdout.readline()))
        process.kill()

    def has_ended():
        with contextlib.suppress(psutil.NoSuchProcess):
            return ahead.status() == psutil.STATUS_ZOMBIE
        return True

    wait_until(has_ended, 60)
    assert not Path("workspace").exists()


def test_a_hanging_import_that_was_mended_can_be_abandoned_for_a_new_one():
    Path("agent.py").write_text("import time\ntime.sleep(600)")
    with (
        ThreadPoolExecutor() as pool,
        contextlib.closing(Project.of("agent.py:graph", None, "ws")) as project,
    ):
        status = pool.submit(project.engine("agent").ask, Refresh())
        wait_until(lambda: project.loading("agent") == Loading("agent.py, line 2"), 60)
        Path("agent.py").write_text(AGENT)
        wait_until(lambda: project.loading("agent").is_outdated, 60)
        project.abandon_loading("agent")
        assert status.result(60).has_graph
        assert project.loading("agent") is None
