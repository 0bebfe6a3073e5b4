"""Values as Python source. Text is only ever written through `repr`, so it stays text."""

import collections
import dataclasses
import datetime
import decimal
import enum
import keyword
import math
import uuid
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Send
from pydantic import BaseModel

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.pregel.compat import Overwrite
from forkpoint.values import paths
from forkpoint.values.codec import Codec, Inert, fingerprint
from forkpoint.values.diff import common_ends, same
from forkpoint.values.encoding import is_secret
from forkpoint.values.plain import parts_of

_WIDTH = 88


class Unwritable(ForkpointError):
    """No Python source makes this value."""


def _is_name(text: object) -> bool:
    return isinstance(text, str) and text.isidentifier() and not keyword.iskeyword(text)


def joined(opening: str, items: Iterable[str], closing: str) -> str:
    items = [*items]
    line = f"{opening}{', '.join(items)}{closing}"
    if len(line) <= _WIDTH and "\n" not in line:
        return line
    return opening + "".join("\n    " + item.replace("\n", "\n    ") + "," for item in items) + "\n" + closing


class Literals:
    def __init__(self, codec: Codec, defined: Mapping[str, Any] | None = None) -> None:
        """`defined` holds the names that the generated file has already."""
        self._codec = codec
        self._defined = dict(defined or {})
        self.imports: set[str] = set()

    def name(self, cls: type, of: str = "") -> str:
        """The class's name, imported. `of` is an expression that holds an instance of it."""
        module = cls.__module__
        module = "langchain_core.messages" if module.startswith("langchain_core.messages.") else module
        if of and not module.startswith(("langchain", "langgraph")):
            return f"type({of})"
        if not all(map(_is_name, (*module.split("."), cls.__qualname__))) or module.startswith(
            ("__main__", "_graph_")
        ):
            raise Unwritable(f"the class {cls.__qualname__!r} cannot be imported from another file")
        name = cls.__name__
        while self._defined.get(name, cls) is not cls:
            name += "_"
        if name not in self._defined:
            self._defined[name] = cls
            alias = "" if name == cls.__name__ else f" as {name}"
            self.imports.add(f"from {module} import {cls.__name__}{alias}")
        return name

    def write(self, value: Any, like: Any = NOTHING, at: str = "") -> str:
        """`at` is an expression that holds `like`. What is unchanged is taken from there."""
        if at and same(value, like) and parts_of(self._codec.thaw(value)):
            return at
        value, like = self._codec.thaw(value), self._codec.thaw(like)
        if type(like) is not type(value):
            like, at = NOTHING, ""
        if value is None or type(value) in (str, int, bool, bytes):
            return repr(value)
        if type(value) is float:
            return repr(value) if math.isfinite(value) else f"float({str(value)!r})"
        if type(value) is list:
            return self._list(value, like if at else [], at)
        if type(value) is dict:
            return self._dict(value, like if at else {}, at)
        if type(value) is tuple:
            return joined("(", map(self.write, value), ",)" if len(value) == 1 else ")").replace(
                ",\n,)", ",\n)"
            )
        if type(value) in (set, frozenset, collections.deque):
            kind = self.name(type(value)) if isinstance(value, collections.deque) else type(value).__name__
            return f"{kind}({self.write(parts_of(value))})"
        return self._object(value, like, at)

    def _list(self, value: list[Any], like: list[Any], at: str) -> str:
        start, end = common_ends(like, value)
        middle = range(start, len(like) - end)
        places: dict[Any, int] = {paths.id_of(self._codec.thaw(like[n])) or n: n for n in middle}
        places |= {fingerprint(like[n]): n for n in middle}
        items = [f"*{at}[:{start}]"] if start else []
        for position in range(start, len(value) - end):
            item = value[position]
            was = places.get(fingerprint(item), places.get(paths.id_of(self._codec.thaw(item)) or position))
            items.append(self.write(item) if was is None else self.write(item, like[was], f"{at}[{was}]"))
        if end:
            items.append(f"*{at}[{len(like) - end}:]")
        return joined("[", items, "]")

    def _dict(self, value: Mapping[Any, Any], like: Mapping[Any, Any], at: str) -> str:
        keeps = (
            bool(like) and like.keys() <= value.keys() and any(same(like[key], value[key]) for key in like)
        )
        items = [f"**{at}"] if keeps else []
        for key, item in value.items():
            if not (keeps and same(item, like.get(key, NOTHING))):
                place = f"{at}[{self.write(key)}]" if key in like else ""
                items.append(f"{self.write(key)}: {self.write(item, like.get(key, NOTHING), place)}")
        return joined("{", items, "}")

    def _object(self, value: Any, like: Any, at: str) -> str:
        if is_secret(value):
            raise Unwritable("the state holds a secret, which is never written into code")
        if isinstance(value, Inert):
            raise Unwritable(f"the state holds a {value.name!r}, which the graph's schema does not name")
        if hasattr(value, "dtype"):
            self.imports.add("import numpy")
            return f"numpy.array({self.write(value.tolist())}, dtype={str(value.dtype)!r})"
        if isinstance(value, enum.Enum | Overwrite):
            return f"{self.name(type(value), at)}({self.write(value.value)})"
        if isinstance(value, Send):
            return joined(f"{self.name(Send)}(", [repr(value.node), self.write(value.arg)], ")")
        if isinstance(value, datetime.date | datetime.time):
            return f"{self.name(type(value))}.fromisoformat({value.isoformat()!r})"
        if isinstance(value, datetime.timedelta):
            return f"{self.name(type(value))}({value.days}, {value.seconds}, {value.microseconds})"
        if isinstance(value, uuid.UUID | decimal.Decimal | PurePath):
            return f"{self.name(type(value))}({str(value)!r})"
        if isinstance(value, bytearray):
            return f"bytearray({bytes(value)!r})"
        fields, old = parts_of(value), parts_of(like)
        if not isinstance(fields, Mapping) or not all(map(_is_name, fields)):
            raise Unwritable(f"a {type(value).__name__!r} has no literal")
        if isinstance(old, Mapping) and isinstance(value, BaseModel):
            changed = [name for name in fields if not same(fields[name], old.get(name, NOTHING))]
            items = [f"{n!r}: {self.write(fields[n], old.get(n, NOTHING), f'{at}.{n}')}" for n in changed]
            return joined(f"{at}.model_copy(update={{", items, "})")
        if isinstance(value, BaseMessage):
            defaults = type(value).model_fields
            fields = {
                n: v
                for n, v in fields.items()
                if n == "content" or (v and v != getattr(defaults.get(n), "default", None))
            }
        elif dataclasses.is_dataclass(value):
            fields = {f.name: fields[f.name] for f in dataclasses.fields(value) if f.init}
        known = old if isinstance(old, Mapping) else {}
        items = [f"{n}={self.write(v, known.get(n, NOTHING), at and f'{at}.{n}')}" for n, v in fields.items()]
        return joined(f"{self.name(type(value), at)}(", items, ")")
