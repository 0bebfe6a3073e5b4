"""The pipes between a front and its engine: one record on each line."""

import threading
from collections.abc import Iterator
from typing import IO, Any

from forkpoint.service import wire
from forkpoint.service.records import Record

GREETING = b"\nforkpoint engine\n"
"""What an interpreter prints before this, as a `sitecustomize` may, is not part of the conversation."""


class Channel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._sending = threading.Lock()

    def greet(self) -> None:
        self._write(GREETING)

    def await_greeting(self) -> bytes:
        """Gives what came before it."""
        earlier = b""
        for line in self._incoming:
            if line == GREETING[1:]:
                break
            earlier += line
        return earlier

    def send(self, record: Record) -> None:
        self._write(wire.encode(record) + b"\n")

    def _write(self, data: bytes) -> None:
        with self._sending:
            self._outgoing.write(data)
            self._outgoing.flush()

    def __iter__(self) -> Iterator[Any]:
        """Ends when the other process does. A line that it left unfinished is dropped."""
        return (wire.decode(line) for line in self._incoming if line.endswith(b"\n"))
