"""Records of any kind, filled by their type hints with odd values, and damaged lines."""

import dataclasses
import importlib
import json
import math
import pkgutil
import types
import typing
from datetime import UTC, datetime

from forkpoint.service import requests
from forkpoint.service.records import KINDS, Record

ODD = {
    str: ["", "t", "\ud800", "a\udfff", "\0", "a\r\nb\u2028", "\ufeff😀", '"\\', "x" * 5000],
    int: [0, 1, -1, 2**63, -(10**400)],
    float: [0.0, -0.0, math.nan, math.inf, -math.inf, 5e-324],
    bool: [True, False],
    datetime: [datetime.min, datetime.max, datetime(2027, 1, 1, tzinfo=UTC)],
    type(None): [None],
}
_DEEPEST = 4


def kinds():
    for module in pkgutil.iter_modules(requests.__path__):
        importlib.import_module(f"{requests.__name__}.{module.name}")
    return [KINDS[name] for name in sorted(KINDS) if KINDS[name].__module__.startswith("forkpoint.")]


def record(kind, chance, depth=0):
    hints = typing.get_type_hints(kind)
    return kind(**{f.name: value(hints[f.name], chance, depth + 1) for f in dataclasses.fields(kind)})


def value(hint, chance, depth):
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    count = chance.randrange(3) if depth < _DEEPEST else 0
    if origin in (typing.Union, types.UnionType):
        return value(chance.choice(parts), chance, depth)
    if origin is typing.Literal:
        return chance.choice(parts)
    if origin in (tuple, list):
        each = parts[:1] * count if origin is list or parts[-1] is ... else parts
        return origin(value(part, chance, depth + 1) for part in each)
    if origin is dict:
        return {f"key {n}": value(parts[1], chance, depth + 1) for n in range(count)}
    if isinstance(hint, type) and issubclass(hint, Record):
        return record(hint, chance, depth)
    return chance.choice(ODD[str] + ODD[float] if hint is typing.Any else ODD[hint])


def _retyped(plain, chance):
    if not isinstance(plain, dict) or not plain or chance.random() < 0.2:
        return chance.choice([None, 5, "text", [[]], {}, True])
    key = chance.choice([*plain])
    return plain | {key: _retyped(plain[key], chance)}


def damaged(line, chance):
    """Cut short, with one byte changed, or with one value of another type."""
    at = chance.randrange(len(line))
    match chance.randrange(3):
        case 0:
            return line[:at]
        case 1:
            return line[:at] + bytes([chance.choice(b'\0\xff"{]7x\\')]) + line[at + 1 :]
    return json.dumps(_retyped(json.loads(line), chance), separators=(",", ":")).encode()
