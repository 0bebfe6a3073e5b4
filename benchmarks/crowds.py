"""Fills a database with many deep-agent threads: a few that really ran, and copies with other orders."""

import json
import re

from langgraph.checkpoint.sqlite import SqliteSaver

import data
from agents import crowd

ORIGINALS = 300
"""Copies share their original's times. With few originals, the newest threads would all be of one kind."""
LAST_ORDER = 99_999
"""Orders count down from here, so that each keeps its five digits and the stored lengths stay right."""
_ORDER = re.compile(rb"(?<![\da-f.])98[7-9]\d\d(?![\da-f])")


def _copies(rows, count):
    """Each row begins with its thread. Checkpoint ids stay, since task ids derive from them."""
    originals = {}
    for thread, *values in rows:
        parts = [_ORDER.split(value) if isinstance(value, bytes) else value for value in values]
        originals.setdefault(int(thread[1:]), []).append(parts)
    for number in range(count):
        order = b"%d" % (LAST_ORDER - number)
        for parts in originals.get(number % ORIGINALS, ()):
            yield [f"t{number}", *(order.join(part) if isinstance(part, list) else part for part in parts)]


def _copy_in_sqlite(connection, count):
    for table in ("checkpoints", "writes"):
        rows = connection.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()
        connection.execute(f"DELETE FROM {table}")
        marks = ", ".join("?" * len(rows[0]))
        connection.executemany(f"INSERT INTO {table} VALUES ({marks})", _copies(rows, count))
    connection.commit()


def _copy_in_postgres(connection, count):
    for table in ("checkpoints", "checkpoint_writes", "checkpoint_blobs"):
        found = connection.execute(f"SELECT * FROM {table}").fetchall()
        rows = [[json.dumps(v) if isinstance(v, dict) else v for v in row.values()] for row in found]
        connection.execute(f"TRUNCATE {table}")
        with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in _copies(rows, count):
                copy.write_row(row)
    connection.execute("VACUUM")


def crowd_of(count, new_database=None):
    def fill(saver):
        crowd.write(saver, min(count, ORIGINALS))
        (_copy_in_sqlite if isinstance(saver, SqliteSaver) else _copy_in_postgres)(saver.conn, count)

    return data.filled(f"crowd {count} of {ORIGINALS}", fill, new_database)
