"""Large values are stored once, come back byte for byte, and give their space back when deleted."""

import random
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from forkpoint import DamagedError
from forkpoint.sources.rows import Event, Origin, Stored, Write
from forkpoint.values.codec import Codec
from forkpoint.workspace import trash
from forkpoint.workspace.database import Database
from forkpoint.workspace.workspace import Workspace

FORMATS = Path(__file__).parents[1] / "formats"
SHARED = b"Patient" + random.Random(0).randbytes(100_000)
KILLED_IN_MIGRATION = """
import itertools, os, pathlib
from forkpoint.values.codec import Codec
from forkpoint.workspace.database import Database
from forkpoint.workspace.workspace import Workspace

database, updates = Database(pathlib.Path("workspace")), itertools.count()
database._connection.set_trace_callback(
    lambda sql: sql.startswith("UPDATE events") and next(updates) == 30 and os.kill(os.getpid(), 9)
)
Workspace(database, "", "", Codec())
"""


def aes(key):
    return EncryptedSerializer.from_pycryptodome_aes(key=key).cipher


class Rotating:
    """An app's own cipher, which names the key that it used. It encrypts with the last one."""

    def __init__(self, *keys):
        self.keys = keys

    def encrypt(self, data):
        return f"key{len(self.keys)}", aes(self.keys[-1]).encrypt(data)[1]

    def decrypt(self, name, data):
        return aes(self.keys[int(name.removeprefix("key")) - 1]).decrypt("aes", data)


class Unchecked:
    """An app's own cipher, which answers a wrong key with noise."""

    def __init__(self, key):
        self.table = bytes(byte ^ key for byte in range(256))

    def encrypt(self, data):
        return "xor", data.translate(self.table)

    def decrypt(self, name, data):
        return data.translate(self.table)


def opened(key=None, cipher=None):
    codec = Codec(cipher=aes(key) if key else cipher)
    return Workspace(Database(Path("workspace")), "source", "graph", codec)


def stored():
    return b"".join(file.read_bytes() for file in Path("workspace").glob("workspace.sqlite*"))


def record(workspace, place, value, thread="t"):
    workspace.record(thread, Event(place, "task", "model", workspace.codec.dump(value)))


def recorded(workspace, thread="t"):
    return [workspace.codec.fresh(event.blob) for event in workspace.events(thread, ["model"])]


def delete(workspace, place):
    trash.remove(workspace, "t", trash.Removal(place, None, [place], [], [], []))


@pytest.mark.parametrize("key", [None, b"k" * 16])
def test_states_writes_and_requests_share_their_bytes_and_come_back_exactly(key):
    rng, values, writers = random.Random(1), [], [opened(key), opened(key)]
    for number in range(12):
        workspace, cut = rng.choice(writers), rng.randrange(len(SHARED))
        values.append(SHARED[:cut] + rng.randbytes(rng.randrange(99)) + SHARED[cut + rng.randrange(99) :])
        blob, place = workspace.codec.dump(values[-1]), f"{number:02}"
        write = Write(place, "task", "", 0, "log", blob)
        workspace.put("t", [Stored("", place, None, {}, blob, writes=(write,))])
        record(workspace, place, values[-1])
    reader = opened(key)
    states = reader.checkpoints("t", "", [f"{number:02}" for number in range(12)], None)
    assert [decode(reader.codec.fresh) for decode in states] == recorded(reader) == values
    assert [reader.codec.fresh(write.blob) for write in sorted(reader.writes("t", ""))] == values
    assert reader.database.rows("SELECT sum(length(content)) FROM packs")[0][0] < 3 * len(SHARED)
    assert (b"Patient" in stored()) == (key is None)


def test_without_the_key_equal_values_look_different_and_stay_shut():
    workspace = opened(b"k" * 16)
    for thread in "ttu":
        record(workspace, "a", SHARED, thread)
    for sql, count in (("value FROM events", 3), ("substr(directory, -18) FROM packs", 2)):
        assert len(workspace.database.rows(f"SELECT DISTINCT {sql}")) == count
    for key, cause in ((None, "is encrypted"), (b"x" * 16, "does not open")):
        with pytest.raises(DamagedError, match=cause):
            recorded(opened(key))


def test_deleting_a_thread_gives_the_space_back_and_spares_the_others():
    workspace = opened()
    record(workspace, "a", [SHARED, random.Random(2).randbytes(1_000_000)])
    record(workspace, "a", SHARED, "other")
    opened().delete_thread("t")
    assert len(stored()) < 300_000
    record(workspace, "a", SHARED)
    assert recorded(opened()) == recorded(opened(), "other") == [SHARED]


def test_undo_brings_back_what_another_process_has_removed_since():
    workspace, other, own = opened(), opened(), random.Random(3).randbytes(1_000_000)
    record(workspace, "a", SHARED)
    record(workspace, "b", [SHARED, own])
    delete(workspace, "b")
    assert len(stored()) < 300_000
    assert recorded(other) == [SHARED]
    delete(other, "a")
    trash.unpack((successor := opened()).database, trash.packed(workspace.database))
    trash.restore_last(successor, "t")
    assert recorded(opened()) == [[SHARED, own]]


def test_a_pack_that_was_rolled_back_is_not_relied_on():
    workspace = opened()
    with pytest.raises(KeyError), workspace.changing("t"):
        record(workspace, "a", SHARED)
        raise KeyError(len(recorded(workspace)))
    record(workspace, "a", SHARED[::-1])
    record(workspace, "b", SHARED)
    assert recorded(workspace) == [SHARED[::-1], SHARED]


def in_format_1(values, cipher=None):
    Path("workspace").mkdir()
    file = shutil.copy(FORMATS / "1.sqlite", "workspace/workspace.sqlite")
    with closing(sqlite3.connect(file)) as old, old:
        old.execute("INSERT INTO threads (key, source, id, graph) VALUES (99, 'source', 't', 'graph')")
        rows = map(Codec(cipher=cipher).dump, values)
        old.executemany("INSERT INTO events VALUES (99, 'a', 'task', 'model', ?, ?)", rows)
    return file


def test_a_migration_from_format_1_survives_a_kill_halfway():
    values = [[SHARED, number] for number in range(60)]
    file = in_format_1(values)
    assert subprocess.run([sys.executable, "-c", KILLED_IN_MIGRATION]).returncode == -signal.SIGKILL
    with closing(sqlite3.connect(file)) as half:
        assert 0 < half.execute("SELECT sum(typeof(value) = 'text') FROM events").fetchone()[0] < 60
    assert recorded(opened()) == values
    assert len(stored()) < 1_000_000


@pytest.mark.parametrize(
    ("right", "wrong"), [(aes(b"k" * 16), aes(b"x" * 16)), (Unchecked(1), Unchecked(2))], ids=["aes", "xor"]
)
def test_old_encrypted_values_are_converted_only_with_their_key(right, wrong):
    values = [[SHARED, number] for number in range(10)]
    in_format_1(values, right)
    for cipher in (None, wrong):
        assert opened(cipher=cipher).database.rows("SELECT id FROM packs") == []
    assert recorded(opened(cipher=right)) == recorded(opened(cipher=right)) == values
    assert len(stored()) < 500_000
    assert b"Patient" not in stored()


def test_old_values_under_a_former_key_stay_readable():
    in_format_1([SHARED], Rotating(b"k" * 16))
    rotated = Rotating(b"k" * 16, b"x" * 16)
    record(opened(cipher=rotated), "b", SHARED)
    assert recorded(opened(cipher=rotated)) == [SHARED, SHARED]


@pytest.mark.parametrize(("before", "after"), [(None, b"k" * 16), (b"k" * 16, None)])
def test_a_kept_row_gains_its_state_under_the_key_of_that_day(before, after):
    opened(before).put("t", [Stored("", "a", None, {}, None, Origin("loop"), kept=True)])
    workspace = opened(after)
    workspace.put("t", [Stored("", "a", None, {}, workspace.codec.dump(SHARED), Origin("loop"), kept=True)])
    (decode,) = workspace.checkpoints("t", "", ["a"], None)
    ((*_, kind, origin),) = workspace.placed("t", "", kept=True)
    assert (decode(workspace.codec.fresh), workspace.origin((kind, origin))) == (SHARED, Origin("loop"))


def test_the_pooled_values_of_format_3_stay_readable():
    Path("workspace").mkdir()
    shutil.copy(FORMATS / "3.sqlite", "workspace/workspace.sqlite")
    assert recorded(opened()) == [[*range(count)] for count in (5000, 6000)]
