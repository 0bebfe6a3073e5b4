"""Records as bytes. It is JSON, and reading it builds nothing but records and times."""

import functools
import json
import typing
from datetime import datetime
from typing import Any

from forkpoint.service.records import KINDS, Record

_KIND = "\0"
"""The key that names a record's kind."""


def encode(value: Any) -> bytes:
    return json.dumps(value, default=_as_object, separators=(",", ":")).encode("ascii")


def decode(data: bytes) -> Any:
    return json.loads(data, object_hook=_from_object)


def _as_object(value: Any) -> dict[str, Any]:
    if isinstance(value, Record):
        return {_KIND: type(value).__name__, **vars(value)}
    if isinstance(value, datetime):
        return {_KIND: "", "time": value.isoformat()}
    raise TypeError(f"A {type(value).__name__} cannot pass between the front and the engine.")


def _from_object(fields: dict[str, Any]) -> Any:
    if _KIND not in fields:
        return fields
    if not (name := fields.pop(_KIND)):
        return datetime.fromisoformat(fields["time"])
    kind = KINDS[name]
    return kind(**fields | {key: _as_tuple(fields[key]) for key in _tuples_of(name)})


@functools.cache
def _tuples_of(kind: str) -> list[str]:
    """JSON has only lists."""
    return [
        name for name, hint in typing.get_type_hints(KINDS[kind]).items() if typing.get_origin(hint) is tuple
    ]


def _as_tuple(items: Any) -> Any:
    return tuple(map(_as_tuple, items)) if type(items) is list else items
