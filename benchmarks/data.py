"""Fills the databases. SQLite files are kept in .benchmarks/, because the long ones take minutes to write."""

import contextlib
import functools
import os
import re
import shutil
import tempfile
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from shapes import SHAPES

FOLDER = Path(__file__).parents[1] / ".benchmarks"


@contextlib.contextmanager
def saver_at(address):
    if address.startswith("postgresql"):
        from langgraph.checkpoint.postgres import PostgresSaver as Saver
    else:
        Saver = SqliteSaver
    with Saver.from_conn_string(address) as saver:
        saver.setup()
        if Saver is SqliteSaver:
            # As Forkpoint's workspace is written. By default each commit would wait for the disk.
            saver.conn.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000")
        yield saver


@contextlib.contextmanager
def copy_of(address):
    """For work that writes to the source."""
    if not address.startswith("postgresql"):
        with tempfile.TemporaryDirectory() as folder:
            copy = shutil.copy(address, folder)
            # Otherwise the next write that waits for the disk would wait for this one too.
            os.sync()
            yield copy
        return
    import psycopg

    server, _, name = address.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE copy_{name} TEMPLATE {name} STRATEGY FILE_COPY")
        try:
            yield f"{server}/copy_{name}"
        finally:
            connection.execute(f"DROP DATABASE copy_{name} WITH (FORCE)")


@functools.cache
def _bring_into_cache(path):
    """Otherwise the side that goes first would read the disk for both."""
    with path.open("rb") as file:
        while file.read(2**24):
            pass


def filled(name, fill, new_database):
    if new_database:
        with saver_at(address := new_database()) as saver:
            fill(saver)
            saver.conn.execute("ANALYZE")
        return address
    path = FOLDER / f"{re.sub(r'[^a-z0-9]+', '-', name.lower())}.sqlite"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        unfinished = path.with_suffix(".unfinished")
        unfinished.unlink(missing_ok=True)
        with saver_at(str(unfinished)) as saver:
            fill(saver)
        unfinished.rename(path)
    _bring_into_cache(path)
    return str(path)


def thread_of(name, new_database=None):
    """A database with the shape's thread, `long`, and a newer short one that the page opens on."""
    shape = SHAPES[name]

    def fill(saver):
        graph = shape.compiled.copy({"checkpointer": saver})
        shape.fill(graph)
        small = (
            {"messages": [{"role": "user", "content": "Hi"}]}
            if shape.is_chat
            else {"n": 0, "goal": 1, "rows": [{}]}
        )
        graph.invoke(small, {"configurable": {"thread_id": "short"}})

    return filled(name, fill, new_database)


def many_threads(count, new_database=None):
    """One short chat, copied by SQL under other ids and later times."""

    def fill(saver):
        SHAPES["chat, 20"].compiled.copy({"checkpointer": saver}).invoke(
            {"messages": ["Hi"]}, {"configurable": {"thread_id": "0"}}
        )
        is_sqlite = isinstance(saver, SqliteSaver)
        tables = (
            ["checkpoints", "writes"]
            if is_sqlite
            else ["checkpoints", "checkpoint_writes", "checkpoint_blobs"]
        )
        for table in tables:
            cursor = saver.conn.execute(f"SELECT * FROM {table}")
            columns = [column[0] for column in cursor.description]
            first = "substr({0}, 1, 2) || " + (
                "printf('%06x', n)" if is_sqlite else "lpad(to_hex(n), 6, '0')"
            )
            moved = {
                name: f"{first.format(name)} || substr({name}, 9)"
                for name in ("checkpoint_id", "parent_checkpoint_id")
            }
            values = ", ".join((moved | {"thread_id": "CAST(n AS text)"}).get(name, name) for name in columns)
            numbers = f"""WITH RECURSIVE numbers(n) AS
                (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"""
            saver.conn.execute(
                f"INSERT INTO {table} {numbers} SELECT {values} FROM numbers, {table} ORDER BY n"
            )
            saver.conn.execute(f"DELETE FROM {table} WHERE thread_id = '0'")
        saver.conn.commit()

    return filled(f"threads {count}", fill, new_database)
