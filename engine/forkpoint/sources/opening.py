"""Picks the reader for whatever the user gave as a source or as a long-term store."""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import CipherProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from forkpoint import background
from forkpoint.errors import ForkpointError
from forkpoint.sources import file_paths
from forkpoint.sources.extras import require
from forkpoint.sources.long_term.embedding import index_config
from forkpoint.sources.saver import SaverSource
from forkpoint.sources.source import Source
from forkpoint.sources.sqlite import SqliteSource
from forkpoint.values.codec import Codec

if TYPE_CHECKING:
    from forkpoint.sources.agent_server.client import Headers
    from forkpoint.sources.agent_server.source import Restore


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


def _descends_from(saver: BaseCheckpointSaver[Any], package: str) -> bool:
    """Asked by name, since the saver's package may not be installed."""
    return any(kind.__module__.startswith(package) for kind in type(saver).__mro__)


def _sqlite_file(saver: Any) -> str | None:
    async def listed() -> Any:
        return await saver.conn.execute_fetchall("PRAGMA database_list")

    try:
        if isinstance(saver.conn, sqlite3.Connection):
            rows = saver.conn.execute("PRAGMA database_list").fetchall()
        else:
            rows = background.wait(listed())
    except (sqlite3.Error, ValueError):
        return None
    return str(rows[0][2]) or None


def _of_saver(saver: BaseCheckpointSaver[Any], workspace: Path, graph_identity: str, codec: Codec) -> Source:
    """LangGraph's own SQLite and PostgreSQL savers are read directly, and any other through its `list`."""
    inner = saver.serde.serde if isinstance(saver.serde, EncryptedSerializer) else saver.serde
    is_standard = type(inner) is JsonPlusSerializer
    if is_standard and type(saver).__module__.startswith("langgraph.checkpoint.sqlite"):
        if file := _sqlite_file(saver):
            return SqliteSource(Path(file), f"sqlite:{relative(Path(file), workspace)}")
    elif is_standard and _descends_from(saver, "langgraph.checkpoint.postgres"):
        from forkpoint.sources import postgres_savers
        from forkpoint.sources.postgres import PostgresSource

        if postgres_savers.is_plain(saver):
            source = PostgresSource(postgres_savers.address_of(saver))
            if not type(saver).__module__.startswith("langgraph."):
                # Workspaces hold a subclass's branches under its graph, as for any other saver.
                source.identity, source.former_identities = graph_identity, ()
            return source
    return SaverSource(saver, graph_identity, codec)


def is_postgres(address: str) -> bool:
    return bool(re.match(r"postgres(ql)?(\+\w+)?:|.*\b(dbname|host|user)\s*=", address, re.IGNORECASE))


def cleaned(address: str | os.PathLike[str]) -> str:
    """An address as people paste it: with spaces, quotes, or a scheme in capitals."""
    text = os.fspath(address).strip().strip("\"'")
    return re.sub(r"^\w+(\+\w+)?(?=://)", lambda scheme: scheme[0].partition("+")[0].lower(), text)


def anchored(given: Any) -> Any:
    """The absolute path, if it names a file: the user's code may change the current folder."""
    if isinstance(given, str | os.PathLike):
        file = os.path.expanduser(cleaned(given).removeprefix("sqlite:///"))
        if os.path.isfile(file):
            return Path(file).absolute()
    return given


def relative(path: Path, workspace: Path) -> str:
    """A file's identity, which survives moving the project together with its workspace."""
    return file_paths.relative_if_possible(path.resolve(), workspace.resolve())


def _is_server(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def _needs_postgres(address: str) -> bool:
    if not is_postgres(address) or os.path.isfile(address):
        return False
    require("langgraph.checkpoint.postgres", "PostgreSQL")
    return True


def _file(address: str, remedy: str) -> Path:
    if "://" in address and not address.startswith("sqlite:///"):
        raise ForkpointError(f"Forkpoint reads no {address.partition('://')[0]} address. {remedy}")
    return Path(os.path.expanduser(address.removeprefix("sqlite:///")))


def open_source(
    given: Any,
    workspace: Path,
    graph_identity: str,
    codec: Codec,
    restore: "Restore",
    headers: "Headers" = None,
) -> Source:
    if isinstance(given, BaseCheckpointSaver):
        return _of_saver(given, workspace, graph_identity, codec)
    if not isinstance(given, str | os.PathLike):
        raise ForkpointError(
            f"A source is a path, a URL or a checkpoint saver, not a {type(given).__name__}."
        )
    address = cleaned(given)
    if _is_server(address):
        from forkpoint.sources.agent_server.client import Client
        from forkpoint.sources.agent_server.source import ServerSource

        return ServerSource(Client(address, headers), restore)
    if _needs_postgres(address):
        from forkpoint.sources.postgres import PostgresSource
        from forkpoint.sources.postgres_connection import Address

        return PostgresSource(Address(address))
    path = _file(address, "Compile the graph with its saver.")
    return SqliteSource(path, f"sqlite:{relative(path, workspace)}")


@contextmanager
def open_store(
    store: Any, *, db: Any = None, index: Mapping[str, Any] | None = None, headers: "Headers" = None
) -> Iterator[BaseStore | None]:
    """The long-term store that the user named, or else that of the Agent Server `db`, for reading only.

    `index` is langgraph.json's `store.index`.
    """
    config = index_config(index)
    if store is None and isinstance(db, str) and _is_server(cleaned(db)):
        store = db
    if store is None:
        yield InMemoryStore(index=config) if config else None
    elif isinstance(store, BaseStore):
        yield store
    elif not isinstance(store, str | os.PathLike):
        raise ForkpointError(f"A store is a path, a URL or a BaseStore, not a {type(store).__name__}.")
    elif _is_server(address := cleaned(store)):
        from forkpoint.sources.agent_server.client import Client
        from forkpoint.sources.long_term.agent_server import ServerStore

        with closing(Client(address, headers)) as client:
            yield ServerStore(client, config)
    elif _needs_postgres(address):
        from forkpoint.sources.long_term.postgres import postgres_store

        with postgres_store(address, config) as opened:
            yield opened
    else:
        require("langgraph.checkpoint.sqlite", "A store in SQLite")
        from forkpoint.sources.long_term.sqlite import sqlite_store

        with sqlite_store(_file(address, "Compile the graph with its store."), config) as in_file:
            yield in_file
