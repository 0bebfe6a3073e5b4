"""The port that an editor attaches to. It stays open while one engine's process takes another's place."""

import contextlib
import os
import socket
import threading

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Engine
from forkpoint.service.requests.status import GetStatus

HOST = "127.0.0.1"
"""Whoever attaches can run any code, and debugpy asks for no password."""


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
                threading.Thread(target=_copy, args=(adapter, editor), daemon=True).start()
                _copy(editor, adapter)


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(2**16):
            target.sendall(data)
    _hang_up(target)


def _hang_up(connection: socket.socket) -> None:
    """Unlike `close`, this wakes the thread that waits on it."""
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
