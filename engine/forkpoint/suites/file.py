"""A suite's file. It is JSON, so that a review shows what is checked and which outputs were accepted.

Each thread in it is an export (`workspace/archive.py`) in base64. It names no code to import.
"""

import json
import os
import re
from pathlib import Path
from typing import Any

from langgraph.checkpoint.serde.base import CipherProtocol
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from forkpoint.errors import ForkpointError
from forkpoint.files import write_whole, writing
from forkpoint.pregel import layout

FORMAT = 1
MARK = "forkpoint-suite"
_MARK_WITHIN = 1000


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")


class SavedTask(_Part):
    thread: str
    step: str
    """The snapshot that it made, or for a task that failed, the one that it ran from."""
    node: str
    task: str
    """Which of that step's tasks."""
    is_failed: bool = False

    @property
    def key(self) -> str:
        return f"{self.thread} {self.node} {self.step} {self.task}{' failed' if self.is_failed else ''}"

    @property
    def name(self) -> str:
        """As a test, such as `t1-model-5f2c01ab93de`. One that a `Send` made ends in that `Send`'s place."""
        places = [] if layout.pulled_node(self.task) else re.findall(r"\d+", self.task)[:1]
        parts = [self.thread, self.node, self.step[-12:], *(place.lstrip("0") or "0" for place in places)]
        return "-".join(filter(None, [*parts, "failed" if self.is_failed else ""]))


class Values(_Part):
    """The user's data outside the threads."""

    accepted: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """The outputs that are expected in place of the recorded ones, by `SavedTask.key`."""
    store: dict[str, bytes] = Field(default_factory=dict)
    """The answers of `StoreReads`, as msgpack."""


class Sealed(_Part):
    """`Values` in an encrypted suite."""

    cipher: str
    data: bytes


class SuiteFile(_Part):
    selection: str
    """Its nodes and how many threads, for a reader."""
    compare: str
    ignore: list[str]
    allow: list[str]
    tasks: list[SavedTask] = Field(min_length=1)
    values: Values | Sealed
    threads: dict[str, bytes]


def is_suite(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(_MARK_WITHIN)
    except (OSError, ValueError):
        return False
    return f'"{MARK}"'.encode() in start and not start.startswith(b"SQLite")


def suite_named(db: object) -> Path | None:
    """The suite that a source's address names: as `suite:PATH`, or by the path of a file that is one."""
    if isinstance(db, str) and db.startswith("suite:"):
        return Path(os.path.expanduser(db.removeprefix("suite:"))).absolute()
    return db if isinstance(db, Path) and is_suite(db) else None


def damaged(path: Path, cause: object) -> ForkpointError:
    return ForkpointError(f"{path} is damaged ({str(cause)[:100]}). Restore it, or save the suite again.")


def _cause(error: ValueError | RecursionError) -> object:
    if not isinstance(error, ValidationError):
        return error
    first = error.errors()[0]
    return f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}"


def read(path: Path) -> SuiteFile:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ForkpointError(f"{path} cannot be read: {error.strerror}. Check the suite's path.") from error
    if MARK.encode() not in data:
        raise ForkpointError(f"{path} is not a suite that Forkpoint saved. Check the path.")
    try:
        content = json.loads(data)
        version = content.pop(MARK, None) if isinstance(content, dict) else None
        if not isinstance(version, int):
            raise ValueError("it does not give its format")
        if version > FORMAT:
            raise ForkpointError(
                f"{path} has format {version}, and this Forkpoint reads up to {FORMAT}. Upgrade it."
            )
        suite = SuiteFile.model_validate_json(json.dumps(content))
    except (ValueError, RecursionError) as error:
        raise damaged(path, _cause(error)) from error
    if lost := next((task.thread for task in suite.tasks if task.thread not in suite.threads), None):
        raise damaged(path, f"it lacks thread `{lost}`")
    return suite


def sealed(values: Values, cipher: CipherProtocol) -> Sealed:
    name, data = cipher.encrypt(values.model_dump_json().encode())
    return Sealed(cipher=name, data=data)


def values_of(suite: SuiteFile, path: Path, cipher: CipherProtocol | None) -> Values:
    if isinstance(suite.values, Values):
        return suite.values
    if cipher is None:
        raise ForkpointError(f"{path} is encrypted. Set LANGGRAPH_AES_KEY to the app's key.")
    try:
        return Values.model_validate_json(cipher.decrypt(suite.values.cipher, suite.values.data))
    except Exception as error:  # The cipher may be the app's own.
        raise ForkpointError(f"The key does not open {path}. Check LANGGRAPH_AES_KEY.") from error


def refuse_other_file(path: Path) -> None:
    with writing(path):
        if path.exists() and not is_suite(path):
            raise ForkpointError(f"{path} exists and is no suite, so it is left alone. Pick another name.")


def write(suite: SuiteFile, path: Path) -> None:
    content = suite.model_dump(mode="json", exclude_defaults=True)
    text = json.dumps({MARK: FORMAT} | content, indent=1, ensure_ascii=False)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, f"{text}\n".encode(), is_private=False)
