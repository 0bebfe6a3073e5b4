"""A damaged file of any kind gives a `ForkpointError` that names it, and never another exception."""

import shutil

import pytest

import damaged_files
from damaged_files import FILES
from forkpoint import ForkpointError


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files") / "original"
    damaged_files.make(folder)
    return folder


def refusals(kind, folder, has_graph=True):
    found = []

    def attempt(use):
        try:
            return use()
        except ForkpointError as error:
            found.append(str(error))

    damaged_files.use(kind, folder, has_graph, attempt)
    return found


@pytest.mark.parametrize("kind", FILES)
def test_random_damage_raises_nothing_else(original, tmp_path, kind):
    assert refusals(kind, shutil.copytree(original, tmp_path / "whole")) == []
    for seed in range(12):
        damaged_files.damaged_copy(original, tmp_path / str(seed), kind, seed)
        refusals(kind, tmp_path / str(seed), has_graph=seed % 4 != 3)


SCHEMA = "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = {} WHERE type = 'table'"
UNDECODABLE = SCHEMA.format("'CREATE ' || CAST(x'96' AS TEXT)")


def changed(original, folder, kind, sql):
    (path,) = shutil.copytree(original, folder).glob(FILES[kind])
    damaged_files.change(path, sql)
    return path


@pytest.mark.parametrize(
    ("kind", "sql"),
    [
        ("source", UNDECODABLE),
        ("source", "UPDATE writes SET channel = CAST(channel AS BLOB)"),
        ("source", "UPDATE checkpoints SET checkpoint = x'c1'"),
        ("source", "UPDATE checkpoints SET checkpoint_id = checkpoint_id || 'z'"),
        ("workspace", UNDECODABLE),
        ("workspace", "UPDATE checkpoints SET metadata = '{'"),
        ("workspace", "UPDATE checkpoints SET origin = x'80'"),
        ("workspace", "UPDATE preferences SET value = '['"),
        ("store", UNDECODABLE),
        ("store", "UPDATE store SET value = x'00'"),
        ("store", "UPDATE store SET created_at = 'then'"),
    ],
)
def test_the_refusal_names_the_file(original, tmp_path, kind, sql):
    path = changed(original, tmp_path / "copy", kind, sql)
    place = path.parent if kind == "workspace" else path
    assert any(str(place) in refusal for refusal in refusals(kind, tmp_path / "copy"))


def test_a_damaged_version_is_refused_by_an_edit(original, tmp_path):
    sql = "UPDATE checkpoints SET checkpoint = CAST(replace(checkpoint, '0000000000', '00000p0000') AS BLOB)"
    changed(original, tmp_path / "copy", "source", sql)
    assert any("version is damaged" in refusal for refusal in refusals("source", tmp_path / "copy"))


@pytest.mark.parametrize(
    "sql", [UNDECODABLE, SCHEMA.format("replace(sql, 'status', 'statos')"), "UPDATE threads SET head = x'00'"]
)
def test_a_damaged_index_is_made_again(original, tmp_path, sql):
    path = changed(original, tmp_path / "copy", "index", sql)
    assert all(str(path) in refusal for refusal in refusals("index", tmp_path / "copy"))
    assert refusals("index", tmp_path / "copy") == []


def test_a_damaged_mark_in_the_index_counts_as_none(original, tmp_path):
    changed(original, tmp_path / "copy", "index", "UPDATE notes SET value = '[[1, ' WHERE name = 'mark'")
    assert refusals("index", tmp_path / "copy") == []
