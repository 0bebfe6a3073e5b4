"""Records as bytes. It is JSON, and reading it builds nothing but records and times."""

import functools
import json
import types
import typing
from datetime import datetime
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.service.records import KINDS, Record

_KIND = "\0"
"""The key that names a record's kind."""
_UNIONS = typing.Union, types.UnionType


def encode(value: Any) -> bytes:
    try:
        return json.dumps(value, default=_as_object, separators=(",", ":")).encode("ascii")
    except (ValueError, RecursionError) as error:
        cause = "is nested too deeply" if isinstance(error, RecursionError) else f"is too large ({error})"
        raise ForkpointError(f"A value cannot pass between the front and the engine: it {cause}.") from error


def decode(data: bytes) -> Any:
    try:
        return json.loads(data, object_hook=_from_object)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise garbled(f"it names no {error}" if isinstance(error, KeyError) else error) from error


def garbled(cause: object) -> ForkpointError:
    return ForkpointError(
        f"A message between the front and the engine cannot be read: {str(cause)[:200]}. Try again."
    )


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


def misfit(record: Record) -> str:
    """Names a field, also of a record inside, that does not hold what it declares. Empty if there is none."""
    for name, hint in _hints_of(type(record).__name__).items():
        if fault := _fault(getattr(record, name), hint, f"{type(record).__name__}.{name}"):
            return fault
    return ""


def _fault(value: Any, hint: Any, field: str) -> str:
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in _UNIONS:
        faults = [_fault(value, part, field) for part in parts]
        return faults[0] if all(faults) else ""
    if kind is Any or not isinstance(kind, type):
        return ""
    if not isinstance(value, int | float if kind is float else kind):
        return f"`{field}` has the type {type(value).__name__}, not {kind.__name__}"
    if isinstance(value, tuple) and parts[-1:] == (...,):
        return next(filter(None, (_fault(item, parts[0], field) for item in value)), "")
    return misfit(value) if isinstance(value, Record) else ""


@functools.cache
def _hints_of(kind: str) -> dict[str, Any]:
    hints = typing.get_type_hints(KINDS[kind])
    return {name: hint for name, hint in hints.items() if typing.get_origin(hint) is not typing.ClassVar}


@functools.cache
def _tuples_of(kind: str) -> list[str]:
    """JSON has only lists."""
    return [name for name, hint in _hints_of(kind).items() if _is_tuple(hint)]


def _is_tuple(hint: Any) -> bool:
    if typing.get_origin(hint) in _UNIONS:
        return any(map(_is_tuple, typing.get_args(hint)))
    return typing.get_origin(hint) is tuple


def _as_tuple(items: Any) -> Any:
    return tuple(map(_as_tuple, items)) if type(items) is list else items
