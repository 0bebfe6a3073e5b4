"""Forkpoint's own connections to the app's PostgreSQL: the same server, role and schema as the app's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, LiteralString, NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict

from forkpoint.errors import ForkpointError
from forkpoint.sources.loopback import spellings
from forkpoint.values.secrets import scrub

CONNECT_SECONDS = 5


class Address(NamedTuple):
    conninfo: str
    session: tuple[tuple[str, str], ...] = ()
    """Settings that the app made after it had connected, such as `search_path`."""


class ReadOnlyConnection:
    def __init__(self, address: Address) -> None:
        try:
            settings = conninfo_to_dict(address.conninfo)
        except psycopg.Error:
            # The driver's message quotes the address, password included.
            raise ForkpointError(
                "That is not a PostgreSQL address. Write postgresql://user:password@host:port/database."
            ) from None
        self._address, self._password = address, str(settings.get("password") or "")
        host = str(settings.get("host", "localhost"))
        rest = f"{settings.get('port', 5432)}/{settings.get('dbname', '')}"
        self.label = f"postgresql://{host}:{rest}"
        self.names = [*dict.fromkeys(f"postgresql://{name}:{rest}" for name in (*spellings(host), host))]
        """The label under each name of its host."""
        self._lock = threading.Lock()
        self._connection: psycopg.Connection[Any] | None = None

    def connect(self, **settings: Any) -> psycopg.Connection[Any]:
        # Behind pgbouncer a prepared statement outlives its connection, and the next one's name collides.
        return psycopg.connect(
            self._address.conninfo, connect_timeout=CONNECT_SECONDS, prepare_threshold=None, **settings
        )

    def enter_session(self, connection: psycopg.Connection[Any]) -> None:
        """For this transaction only, since a pooler hands the server's session on to other clients."""
        if session := self._address.session:
            sql = "SELECT set_config(name, value, true) FROM unnest(%s::text[], %s::text[]) AS s(name, value)"
            connection.execute(sql, [*map(list, zip(*session, strict=True))])

    @contextmanager
    def transaction(self) -> Iterator[psycopg.Connection[Any]]:
        with self._lock, self.explained():
            if self._connection is None or self._connection.closed:
                self._connection = self.connect()
                self._connection.read_only = True
            with self._connection.transaction():
                self.enter_session(self._connection)
                yield self._connection

    def rows(self, sql: LiteralString, *parameters: Any) -> list[Any]:
        with self.transaction() as connection:
            return connection.execute(sql, parameters, binary=True).fetchall()

    def cause(self, error: psycopg.Error) -> str:
        return scrub(" ".join((error.diag.message_primary or str(error)).split()), [self._password])

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.errors.InsufficientPrivilege as error:
            raise ForkpointError(
                f"This role may not read {self.label}: {self.cause(error)}. Grant it SELECT, or use another."
            ) from None
        except psycopg.Error as error:
            raise ForkpointError(
                f"{self.label} did not answer: {self.cause(error)}. "
                "Check the server and the role, then try again."
            ) from None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
