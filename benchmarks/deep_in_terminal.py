"""Features on the deep agent as commands, and as calls to a running MCP server."""

import os
import subprocess
import sys
import tempfile
import time

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

import in_terminal
from deep_in_python import CHANGED, PATH, READ, RUN, SUITE, TEXT
from failures import attempt
from timing import seconds

GRAPH = f"{in_terminal.HERE}/shop.py:graph"
COMMANDS = [
    "overview",
    "prompt",
    "html",
    "search",
    "blame",
    "edit",
    "run",
    "save_suite",
    "run_suite",
    "debug",
]
CALLS = ["connect", "overview", "prompt", "search", "blame", "edit", "run"]


def _to_prompt(words, folder):
    """Until pdb asks for a command."""
    began, said = time.perf_counter(), b""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-m", "forkpoint_ui", *words], cwd=folder, **pipes) as process:
        while b"(Pdb)" not in said:
            more = process.stdout.read1()
            assert more, said.decode()
            said += more
        took = time.perf_counter() - began
        process.communicate(b"q\n")
    return took


def commands(address, before, after):
    opening = ["--graph", GRAPH, "--db", address]
    lines = {
        "overview": ["overview"],
        "prompt": ["prompt", RUN, after],
        "html": ["export", READ, "thread.html"],
        "search": ["search", READ, TEXT],
        "blame": ["blame", READ, PATH],
        "edit": ["edit", RUN, before, "--set", f"{PATH}={CHANGED}"],
        "run": ["run", RUN, before],
        "save_suite": ["check", *(f"--thread={each}" for each in SUITE), "--save-suite", "shop.suite.json"],
    }
    with tempfile.TemporaryDirectory() as folder:
        found = {
            name: attempt(in_terminal.command, *words, *opening, folder=folder)
            for name, words in lines.items()
        }
        words = ["check", "--graph", GRAPH, "--suite", "shop.suite.json"]
        found["run_suite"] = attempt(in_terminal.command, *words, folder=folder)
        found["debug"] = attempt(_to_prompt, ["debug", RUN, before, *opening], folder)
    return found


def calls(address, before, after):
    """Each is the server's first call of that tool."""
    tools = {
        "search": {"thread": READ, "text": TEXT},
        "blame": {"thread": READ, "path": PATH},
        "prompt": {"thread": RUN, "snapshot": after},
        "edit": {"thread": RUN, "snapshot": before, "values": {PATH: CHANGED}},
        "run": {"thread": RUN, "snapshot": before},
        "overview": {},
    }
    with tempfile.TemporaryDirectory() as folder, start_blocking_portal() as portal:
        words = ["-m", "forkpoint_ui", "mcp", GRAPH, "--db", address]
        server = StdioServerParameters(command=sys.executable, args=words, env={**os.environ}, cwd=folder)
        began = time.perf_counter()
        with portal.wrap_async_context_manager(Client(server)) as client:

            def call(tool, arguments):
                result = portal.call(client.call_tool, tool, arguments)
                assert not result.is_error, result.content

            call("threads", {})
            found = {"connect": time.perf_counter() - began}
            for tool in tools:
                found[tool] = attempt(seconds, lambda tool=tool: call(tool, tools[tool]))
    return found
