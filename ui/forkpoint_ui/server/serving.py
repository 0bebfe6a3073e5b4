"""Starts Streamlit with Forkpoint's settings, behind the guard."""

import importlib
import os
import signal
import socket
import sys
import threading
import time
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware
from streamlit.components.v2.component_manager import BidiComponentManager

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.status import GetStatus
from forkpoint_ui.page import entry
from forkpoint_ui.project import Project
from forkpoint_ui.server.guard import Access, Guard

FIRST_PORT = 8501
_LAST_WORDS_SECONDS = 0.5
"""For a tab that is waiting to be told why the graph did not open."""


@dataclass
class _Running:
    """Streamlit allows one server in a process."""

    address: str = ""
    thread: threading.Thread | None = None
    is_up: threading.Event = field(default_factory=threading.Event)


_running = _Running()


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        yield from _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]


def _settings() -> dict[str, Any]:
    """A wheel holds the file; an editable install finds it in the checkout."""
    packaged = Path(__file__).parents[1] / "config.toml"
    file = packaged if packaged.exists() else Path(__file__).parents[3] / ".streamlit" / "config.toml"
    return dict(_flat(tomllib.loads(file.read_text(encoding="utf-8"))))


def _free_port(host: str, wanted: int | None) -> int:
    reason = ""
    for port in range(FIRST_PORT, FIRST_PORT + 100) if wanted is None else [wanted]:
        try:
            with socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            ) as probe:
                return int(probe.getsockname()[1])
        except (OSError, OverflowError) as error:
            reason = str(getattr(error, "strerror", error)).partition(" (")[0]
    raise ForkpointError(
        f"Cannot listen on {host}, port {wanted or FIRST_PORT}: {reason}. Pass another --port or --host."
    )


def await_graph(project: Project) -> None:
    """Opens the first graph, so that a bad source fails here."""
    if error := project.engine(project.first).ask(GetStatus()).load_error:
        print(f"forkpoint: {error}", file=sys.stderr)


def parts(project: Project, *, browser: bool = False) -> dict[str, Any]:
    """What `st.App` needs beside the page."""
    entry.offer(project)
    access = Access()

    @asynccontextmanager
    async def lifespan(_: Any) -> AsyncIterator[None]:
        host = access.host = st.get_option("server.address") or "0.0.0.0"
        name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        root = f"http://{name}:{st.get_option('server.port')}/"
        _running.address = f"{root}?token={access.token}"
        print(f"Forkpoint is at {_running.address}", flush=True)
        _running.is_up.set()
        if browser:
            opened = f"{root}?token={access.single_use_token()}"
            threading.Thread(target=webbrowser.open, args=[opened], daemon=True).start()
        yield
        project.close()

    return {"middleware": [Middleware(Guard, access=access)], "lifespan": lifespan}


def _prepared(project: Project, host: str, port: int | None, browser: bool) -> tuple[Any, dict[str, Any]]:
    place = {"server.address": host, "server.port": _free_port(host, port), "logger.hideWelcomeMessage": True}
    return st.App(entry.main, **parts(project, browser=browser)), _settings() | place


def _skip_search_for_components() -> None:
    """Streamlit would read the metadata of every installed package. The page brings its own components."""
    BidiComponentManager.discover_and_register_components = lambda *_, **__: None  # type: ignore[method-assign]


def _start(project: Project, host: str, port: int | None, browser: bool) -> threading.Thread:
    app, settings = _prepared(project, host, port, browser)
    _skip_search_for_components()
    thread = threading.Thread(target=lambda: app.run(config=settings), name="forkpoint-page", daemon=True)
    thread.start()
    while not _running.is_up.wait(0.05):
        if not thread.is_alive():
            raise ForkpointError("The page's server did not start. Its error is printed above.")
    return thread


def serve(
    project: Project, host: str, port: int | None, *, browser: bool, report: Callable[[ForkpointError], int]
) -> None:
    """Serves at once, while the graph loads. If that fails, `report` says why and gives the exit code."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = 0
    with suppress(KeyboardInterrupt):
        thread = _start(project, host, port, browser)
        # The browser is busy with Streamlit's own scripts meanwhile.
        importlib.import_module("forkpoint_ui.page.frame")
        try:
            await_graph(project)
        except ForkpointError as error:
            code = report(error)
            time.sleep(_LAST_WORDS_SECONDS)
        else:
            while thread.is_alive():
                thread.join(0.5)
    with suppress(KeyboardInterrupt):
        project.close()
    sys.stdout.flush()
    # Python would wait for Streamlit's threads.
    os._exit(code)


def in_background(project: Project, port: int | None, *, browser: bool) -> tuple[str, threading.Thread]:
    await_graph(project)
    if _running.thread and _running.thread.is_alive():
        entry.offer(project)
        return _running.address, _running.thread
    _running.thread = _start(project, "127.0.0.1", port, browser)
    return _running.address, _running.thread
