"""Remembers where a graph's own saver keeps its threads, for when the graph cannot be imported and asked.

A password is never stored, only the name of the environment variable that held it.
"""

import os
from pathlib import Path
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.sources import opening
from forkpoint.sources.source import Source
from forkpoint.sources.sqlite import SqliteSource
from forkpoint.values.secrets import is_secret_name
from forkpoint.workspace.database import Database

_SQLITE, _POSTGRES = "sqlite:", "postgresql:"
_SECRET_SETTINGS = ("password", "secret", "_key")


class LastSource:
    def __init__(self, database: Database, folder: Path, graph_identity: str) -> None:
        self._database, self._folder, self._name = database, folder, f"source of {graph_identity}"

    def remember(self, identity: str, saver: Any) -> None:
        known = self._database.preference(self._name)
        now: Any = None
        if identity.startswith(_SQLITE):
            now = identity.removeprefix(_SQLITE)
        elif identity.startswith(_POSTGRES):
            is_known = isinstance(known, dict) and known["identity"] == identity
            is_current = is_known and (known["variable"] is None or known["variable"] in os.environ)
            now = known if is_current else _described(identity, saver)
        if now != known:
            self._database.set_preference(self._name, now)

    def open(self, password: str = "") -> Source | None:
        known = self._database.preference(self._name)
        if isinstance(known, dict):
            return _postgres(known, password)
        file = self._folder / known if known else None
        return SqliteSource(file.resolve(), _SQLITE + known) if file and file.is_file() else None


def password_of(identity: str, saver: Any) -> str:
    if saver is None or not identity.startswith(_POSTGRES):
        return ""
    from forkpoint.sources import postgres_savers

    return _password_in(postgres_savers.address_of(saver).conninfo)


def _password_in(text: str) -> str:
    """That of an address. Any other text is taken for a password itself."""
    import psycopg

    if not opening.is_postgres(text):
        return text
    try:
        return str(psycopg.conninfo.conninfo_to_dict(opening.cleaned(text)).get("password") or "")
    except psycopg.Error:
        return ""


def _described(identity: str, saver: Any) -> dict[str, Any]:
    from psycopg.conninfo import conninfo_to_dict

    from forkpoint.sources import postgres_savers

    address = postgres_savers.address_of(saver)
    settings = conninfo_to_dict(address.conninfo)
    password = settings.get("password")
    holders = [name for name, value in os.environ.items() if password and _password_in(value) == password]
    return {
        "identity": identity,
        "settings": {name: value for name, value in settings.items() if not name.endswith(_SECRET_SETTINGS)},
        "session": address.session,
        # Not a variable such as USER, whose name would give away a password that equals it.
        "variable": next((name for name in holders if _may_hold_password(name)), None),
    }


def _may_hold_password(variable: str) -> bool:
    return opening.is_postgres(os.environ[variable]) or "PASS" in variable.upper() or is_secret_name(variable)


def _postgres(known: dict[str, Any], password: str) -> Source:
    try:
        from psycopg.conninfo import make_conninfo

        from forkpoint.sources.postgres import PostgresSource
        from forkpoint.sources.postgres_connection import Address
    except ImportError as error:
        raise ForkpointError(f"PostgreSQL needs `{error.name}` in the agent's environment.") from error

    password = password or _password_in(os.environ.get(known["variable"] or "", ""))
    conninfo = make_conninfo(**known["settings"], password=password or None)
    return PostgresSource(Address(conninfo, tuple(map(tuple, known["session"]))))
