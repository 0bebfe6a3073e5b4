"""Servers on loopback: PostgreSQL and an Agent Server."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import psycopg
import pytest
from langgraph_sdk import get_sync_client

from browser import unavailable


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def postgres_server():
    """Gives a function that makes a new database, and gives its address."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        unavailable("PostgreSQL's server programs are not installed")
    programs, port = Path(found).resolve().parent, free_port()
    # PostgreSQL refuses to run as root.
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, "nobody")

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, **owner)

        run("initdb", "-U", "owner", "-A", "trust", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F", "start")

        def new_database():
            name = f"db_{uuid.uuid4().hex}"
            with psycopg.connect(
                f"postgresql://owner@127.0.0.1:{port}/postgres", autocommit=True
            ) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"postgresql://owner@127.0.0.1:{port}/{name}"

        try:
            yield new_database
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def new_database():
    with postgres_server() as make:
        yield make


@contextlib.contextmanager
def pgbouncer(address):
    """Gives the database's address behind a pooler that shares its sessions among all transactions."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if program is None:
        unavailable("pgbouncer is not installed")
    port, (server, _, name) = free_port(), address.rpartition(":")[2].partition("/")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={server} user=owner\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
        )
        owner = {"user": "nobody"} if os.geteuid() == 0 else {}
        with subprocess.Popen([program, "-q", settings], **owner) as process:
            try:
                wait_until(lambda: _listens(port))
                yield f"postgresql://owner@127.0.0.1:{port}/{name}"
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def agent_server(folder, graphs, **settings):
    """Gives the address of `langgraph dev` on these graphs. `settings` are more keys of langgraph.json."""
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs, **settings}))
    port = free_port()
    quiet = {
        "LANGGRAPH_CLI_NO_ANALYTICS": "1",
        "LANGGRAPH_NO_VERSION_CHECK": "1",
        "LANGSMITH_TRACING": "false",
        "PYTHONPATH": os.pathsep.join(
            [*map(str, Path(__file__).parents[:2]), os.environ.get("PYTHONPATH", "")]
        ),
    }
    command = [
        Path(sys.executable).with_name("langgraph"),
        "dev",
        "--no-browser",
        "--no-reload",
        "--port",
        str(port),
    ]
    with (folder / "log").open("w") as log:
        process = psutil.Popen(command, cwd=folder, env=os.environ | quiet, stdout=log, stderr=log)

    def is_up():
        assert process.poll() is None, (folder / "log").read_text()[-3000:]
        return _listens(port)

    try:
        wait_until(is_up)
        yield f"http://127.0.0.1:{port}"
    finally:
        for each in (*process.children(recursive=True), process):
            each.kill()
        process.wait()


@pytest.fixture(scope="session")
def agents_url(tmp_path_factory):
    """One Agent Server with every agent of `agents.catalog`, each under its name there.

    Its tools act in the server's process, so the `effects` fixture does not list them.
    A server runs every graph with `astream`, so the agent with sync middleware fails there.
    """
    from agents.catalog import AGENTS

    graphs = {name: agent.reference for name, agent in AGENTS.items()}
    with agent_server(tmp_path_factory.mktemp("agents"), graphs) as url:
        yield url


def server_digest(url, thread):
    """All that a server tells of a thread, to show that nothing has changed it."""
    with get_sync_client(url=url, api_key=None) as client:
        told = client.threads.get(thread), client.threads.get_history(thread, limit=1000)
        return json.dumps(
            [*told, client.runs.list(thread), client.store.search_items([], limit=1000)], sort_keys=True
        )
