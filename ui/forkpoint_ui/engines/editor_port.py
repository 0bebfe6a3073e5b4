"""The port that an editor attaches to. It stays open while one engine's process takes another's place."""

import contextlib
import json
import os
import re
import socket
import threading
from collections.abc import Callable
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Engine
from forkpoint.service.requests.status import GetStatus

HOST = "127.0.0.1"
"""Whoever attaches can run any code, and debugpy asks for no password."""
_HEADER = re.compile(rb"Content-Length: *(\d{1,9})\r\n", re.IGNORECASE)

Message = dict[str, Any]


class EditorPort:
    def __init__(self, port: int) -> None:
        try:
            self._listener = socket.create_server((HOST, port))
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            raise ForkpointError(
                f"Cannot listen for an editor on {HOST}, port {port}: {reason}. Give another --debug-port."
            ) from None

    def lead_to(self, engine: Engine) -> None:
        threading.Thread(target=self._accept, args=(engine,), name="forkpoint-editors", daemon=True).start()

    def close(self) -> None:
        _hang_up(self._listener)
        self._listener.close()

    def _accept(self, engine: Engine) -> None:
        with contextlib.suppress(OSError):
            while True:
                editor, _ = self._listener.accept()
                threading.Thread(target=_relay, args=(editor, engine), daemon=True).start()


def _relay(editor: socket.socket, engine: Engine) -> None:
    """An editor that comes back during a reload waits here for the new process."""
    with editor, contextlib.suppress(OSError, ForkpointError):
        if port := engine.ask(GetStatus()).debug_port:
            with socket.create_connection((HOST, port)) as adapter:
                restart = _Restart()
                threading.Thread(target=_copy, args=(adapter, editor, restart.add), daemon=True).start()
                _copy(editor, adapter, restart.note)


class _Restart:
    """`"restart": true` asks to attach again when the process ends. debugpy ignores it with `connect`."""

    def __init__(self) -> None:
        self._is_wished = False

    def note(self, request: Message) -> None:
        if request.get("command") == "attach":
            self._is_wished = bool(request.get("arguments", {}).get("restart"))
        elif request.get("command") in ("disconnect", "terminate"):
            self._is_wished = False

    def add(self, event: Message) -> None:
        if self._is_wished and event.get("event") == "terminated":
            event["body"] = {"restart": True}


def _copy(source: socket.socket, target: socket.socket, look: Callable[[Message], None]) -> None:
    """Passes on messages of the Debug Adapter Protocol. Anything else ends the connection."""
    with contextlib.suppress(OSError, ValueError), source.makefile("rb") as stream:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while (header := _HEADER.fullmatch(stream.readline(100))) and not stream.readline(100).strip():
            message = json.loads(stream.read(int(header[1])))
            if not isinstance(message, dict):
                break
            look(message)
            body = json.dumps(message).encode()
            target.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    _hang_up(target)


def _hang_up(connection: socket.socket) -> None:
    """Unlike `close`, this wakes the thread that waits on it."""
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
