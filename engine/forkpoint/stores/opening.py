"""Picks the reader for whatever the user gave as a source."""

import os
import re
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import CipherProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from forkpoint import background
from forkpoint.errors import ForkpointError
from forkpoint.stores.codec import Codec
from forkpoint.stores.records import Restore
from forkpoint.stores.saver import SaverSource
from forkpoint.stores.source import Source
from forkpoint.stores.sqlite import SqliteSource


def cipher_for(key: Any, stores: Iterable[Any]) -> CipherProtocol | None:
    """The cipher of the given key or serializer, of a saver among the stores, or of the environment."""
    serdes = [store.serde for store in stores if isinstance(store, BaseCheckpointSaver)]
    for serde in (key, *serdes, os.environ.get("LANGGRAPH_AES_KEY") or None):
        if isinstance(serde, str | bytes):
            key = serde.encode() if isinstance(serde, str) else serde
            if len(key) not in (16, 24, 32):
                raise ForkpointError(f"An AES key has 16, 24 or 32 bytes, and this one has {len(key)}.")
            try:
                serde = EncryptedSerializer.from_pycryptodome_aes(key=key)
            except ImportError:
                raise ForkpointError("An AES key needs the package pycryptodome. Install it.") from None
        if isinstance(serde, EncryptedSerializer):
            return serde.cipher
    return None


def address_of(saver: BaseCheckpointSaver[Any]) -> str | None:
    """Where one of LangGraph's own savers keeps its data, so that it can be read without that saver."""
    inner = saver.serde.serde if isinstance(saver.serde, EncryptedSerializer) else saver.serde
    kind, connection = type(saver).__name__, getattr(saver, "conn", None)
    if (
        connection is None
        or type(inner) is not JsonPlusSerializer
        or not type(saver).__module__.startswith("langgraph.")
    ):
        return None

    async def listed() -> Any:
        return await connection.execute_fetchall("PRAGMA database_list")

    if kind in ("SqliteSaver", "AsyncSqliteSaver"):
        try:
            rows = (
                connection.execute("PRAGMA database_list").fetchall()
                if kind == "SqliteSaver"
                else background.wait(listed())
            )
        except (sqlite3.Error, ValueError):
            return None
        return str(rows[0][2]) or None
    if kind in ("PostgresSaver", "AsyncPostgresSaver"):
        from psycopg.conninfo import make_conninfo

        if isinstance(getattr(connection, "conninfo", None), str):
            settings = getattr(connection, "kwargs", None) or {}
            known = ("host", "port", "dbname", "user", "password", "options", "sslmode")
            return make_conninfo(
                connection.conninfo, **{name: settings[name] for name in known if name in settings}
            )
        return (
            None
            if connection.closed
            else make_conninfo(connection.info.dsn, password=connection.info.password or None)
        )
    return None


def is_postgres(address: str) -> bool:
    return bool(re.match(r"postgres(ql)?(\+\w+)?:|.*\b(dbname|host|user)\s*=", address, re.IGNORECASE))


def cleaned(address: str | os.PathLike[str]) -> str:
    """An address as people paste it: with spaces, quotes, or a scheme in capitals."""
    text = os.fspath(address).strip().strip("\"'")
    return re.sub(r"^\w+(\+\w+)?(?=://)", lambda scheme: scheme[0].partition("+")[0].lower(), text)


def relative(path: Path, workspace: Path) -> str:
    """A file's identity, which survives moving the project together with its workspace."""
    try:
        return Path(os.path.relpath(path.resolve(), workspace.resolve())).as_posix()
    except ValueError:
        return path.resolve().as_posix()


def open_source(given: Any, workspace: Path, graph_identity: str, codec: Codec, restore: Restore) -> Source:
    if isinstance(given, BaseCheckpointSaver):
        if (address := address_of(given)) is None:
            return SaverSource(given, graph_identity, codec)
    elif isinstance(given, str | os.PathLike):
        address = cleaned(given)
    else:
        raise ForkpointError(
            f"A source is a path, a URL or a checkpoint saver, not a {type(given).__name__}."
        )
    if address.startswith(("http://", "https://")):
        from forkpoint.stores.server import ServerSource

        return ServerSource(address, codec, restore)
    if is_postgres(address) and not os.path.isfile(address):
        try:
            from forkpoint.stores.postgres import PostgresSource
        except ImportError:
            raise ForkpointError("PostgreSQL needs an extra: pip install 'forkpoint[postgres]'.") from None
        return PostgresSource(address)
    if "://" in address and not address.startswith("sqlite:///"):
        raise ForkpointError(
            f"Forkpoint reads no {address.partition('://')[0]} address. Compile the graph with its saver."
        )
    path = Path(address.removeprefix("sqlite:///")).expanduser()
    return SqliteSource(path, f"sqlite:{relative(path, workspace)}")
