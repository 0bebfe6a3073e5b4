"""Paths in the forms that Windows has too: on another drive, or on a network share."""

import os
from pathlib import PurePath


def sqlite_uri(path: PurePath, query: str) -> str:
    """SQLite refuses a URI with a host, so a share's server goes into the path."""
    uri = path.as_uri()
    rest = uri.removeprefix("file:")
    return f"{uri if rest.startswith('///') else f'file://{rest}'}?{query}"


def relative_if_possible(path: PurePath, start: PurePath) -> str:
    """With forward slashes. No relative path leads to another drive or share."""
    if path.drive.casefold() != start.drive.casefold():
        return path.as_posix()
    return PurePath(os.path.relpath(path, start)).as_posix()
