"""The pipes between a front and its engine: one record on each line."""

import re
import threading
from collections.abc import Iterator
from typing import IO, Any

from forkpoint.errors import ForkpointError
from forkpoint.service import wire
from forkpoint.service.records import Record, Request
from forkpoint.service.requests.opening import (
    Answered,
    Asked,
    Libraries,
    Loading,
    Opening,
    Progressed,
    Refused,
)

GREETING = b"\nforkpoint engine\n"
"""What an interpreter prints before this, as a `sitecustomize` may, is not part of the conversation."""
EVERY_REQUEST = -1
"""The number of a refusal for a line that does not show which request it was about."""

_ENVELOPE = re.compile(rb'\{"\\u0000":"(?:Asked|Answered|Progressed|Refused)","number":(\d{1,18}),')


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

    def opening(self) -> Opening | Refused | None:
        """The front's first line, or why it cannot be read. None if the front has gone."""
        return next(self._records(Opening), None)

    def requests(self) -> Iterator[Asked]:
        """For the engine. A line that is no request is refused at once."""
        for record in self._records(Asked):
            if isinstance(record, Refused):
                self.send(record)
            else:
                yield record

    def replies(self) -> Iterator[Answered | Progressed | Refused | Loading | Libraries]:
        """For the front. A line that is no reply comes as a refusal."""
        return self._records(Answered, Progressed, Refused, Loading, Libraries)

    def _records(self, *kinds: type[Record]) -> Iterator[Any]:
        """Ends when the other process does. A line that it left unfinished is dropped."""
        for line in self._incoming:
            if line.endswith(b"\n"):
                yield _record(line, kinds)


def _record(line: bytes, kinds: tuple[type[Record], ...]) -> Record:
    try:
        record = wire.decode(line)
        if not isinstance(record, kinds):
            raise wire.garbled(f"a {type(record).__name__} was not expected")
        if isinstance(record, Asked) and not isinstance(record.request, Request):
            raise wire.garbled(f"a {type(record.request).__name__} is no request")
        if fault := wire.misfit(record):
            raise wire.garbled(fault)
    except ForkpointError as error:
        return Refused(_number_in(line), ForkpointError.__name__, str(error), {})
    return record


def _number_in(line: bytes) -> int:
    """A line that was cut short has run into the next, and then spoils more than one request."""
    first = _ENVELOPE.match(line)
    return int(first[1]) if first and not _ENVELOPE.search(line, first.end()) else EVERY_REQUEST
