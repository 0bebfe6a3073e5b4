"""Windows paths, as far as they can be tried on another system."""

import sqlite3
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from forkpoint.sources.file_paths import relative_if_possible, sqlite_uri


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\my app.db"), "file:////server/share/my%20app.db?mode=ro"),
        (PureWindowsPath(r"D:\data\a#1.db"), "file:///D:/data/a%231.db?mode=ro"),
        (PurePosixPath("/data/a?.db"), "file:///data/a%3F.db?mode=ro"),
    ],
)
def test_a_uri_has_no_host(path, uri):
    assert sqlite_uri(path, "mode=ro") == uri


def test_sqlite_opens_the_form_that_a_share_gets(tmp_path):
    sqlite3.connect(tmp_path / "app.db").executescript("CREATE TABLE t (n); INSERT INTO t VALUES (7)")
    uri = sqlite_uri(PureWindowsPath(f"/{tmp_path}/app.db"), "mode=ro")
    assert uri.startswith("file:////")
    assert sqlite3.connect(uri, uri=True).execute("SELECT n FROM t").fetchall() == [(7,)]


@pytest.mark.parametrize("path", ["D:/data/app.db", "//server/share/app.db"])
def test_a_path_on_another_drive_stays_whole(path):
    assert relative_if_possible(PureWindowsPath(path), PureWindowsPath("C:/project")) == path
