"""Which class a stored name stands for. A row never makes Forkpoint import a module or call a function."""

import collections
import datetime
import decimal
import enum
import importlib
import ipaddress
import pathlib
import sys
import typing
import uuid
import zoneinfo
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from forkpoint.pregel import packing
from forkpoint.values import records
from forkpoint.values.encoding import Packed
from forkpoint.values.secrets import is_secret_name

HARMLESS = packing.SAFE_TYPES | {
    ("builtins", "tuple"),
    ("langgraph.store.base", "SearchItem"),
    *(
        (module, name)
        for module in ("pydantic.types", "pydantic.v1.types")
        for name in ("SecretStr", "SecretBytes")
    ),
}
_OF_PANDAS = {"Timestamp": "Timestamp", "NaTType": "Timestamp", "Timedelta": "Timedelta"}
_VALUE_TYPES = (
    *(datetime.date, datetime.time, datetime.timedelta, datetime.timezone, zoneinfo.ZoneInfo),
    *(set, frozenset, collections.deque, decimal.Decimal, uuid.UUID, pathlib.Path),
    *(ipaddress.IPv4Address, ipaddress.IPv4Network, ipaddress.IPv6Address, ipaddress.IPv6Network),
)


def is_data_class(candidate: Any) -> bool:
    """Whether LangGraph stores instances of this class as a name and plain data."""
    return isinstance(candidate, type) and (
        records.field_names(candidate) is not None
        or issubclass(candidate, enum.Enum)
        or hasattr(candidate, "get_secret_value")
    )


def _is_stored_by_name(candidate: Any) -> bool:
    if not isinstance(candidate, type) or candidate is Packed:
        return False
    dumps_itself = any(callable(getattr(candidate, name, None)) for name in ("model_dump", "dict", "_asdict"))
    return is_data_class(candidate) or issubclass(candidate, _VALUE_TYPES) or dumps_itself


def _names_a_secret(hint: Any) -> bool:
    return hasattr(hint, "get_secret_value") or any(map(_names_a_secret, typing.get_args(hint)))


def is_secrets_class(module: str, name: str) -> bool:
    """A secret is stored just like an enum's member. Without its class, only the name tells them apart."""
    cls = at_top_level(module, name)
    if cls is not None:
        return hasattr(cls, "get_secret_value")
    return "secret" in name.lower() or name.lower().endswith("key") or is_secret_name(name)


def harmless(module: str, name: str) -> Any:
    """The library's class or function of that name, if it is known to do nothing but hold a value."""
    if (module, name) in HARMLESS:
        return getattr(
            sys.modules.get(module) or importlib.import_module(module.removesuffix("._local")), name
        )
    if name in _OF_PANDAS and module.partition(".")[0] == "pandas":
        return getattr(importlib.import_module("pandas"), _OF_PANDAS[name])
    return None


def at_top_level(module: str, name: str) -> Any:
    """What has that name in the module, if the module is already imported."""
    return getattr(sys.modules.get(module), "__dict__", {}).get(name)


def _all_classes() -> Iterator[type]:
    seen, waiting = {id(object)}, [object]
    for cls in waiting:
        unseen = [inner for inner in type.__subclasses__(cls) if id(inner) not in seen]
        seen.update(map(id, unseen))
        waiting += unseen
        yield from unseen


def _fitting(namesakes: list[type], data: Any) -> type | None:
    """A stored name leaves out the enclosing class or function, so the data has to tell namesakes apart."""

    def fits(cls: type) -> bool:
        if issubclass(cls, enum.Enum):
            return any(member.value == data for member in cls)
        return isinstance(data, dict) and data.keys() == {*(records.field_names(cls) or ())}

    def rank(cls: type) -> tuple[bool, bool]:
        return at_top_level(cls.__module__, cls.__name__) is cls, "__slots__" in vars(cls)

    # A second call of a factory, a reload and `dataclass(slots=True)` each make a class again.
    distinct = [*{cls.__qualname__: cls for cls in sorted(namesakes, key=rank)}.values()]
    found = distinct if len(distinct) < 2 else [*filter(fits, distinct)] or distinct
    if len(found) == 1:
        return found[0]
    return next((cls for cls in found if cls.__qualname__ == cls.__name__), None)


class Classes:
    def __init__(self, types: Iterable[type]) -> None:
        self._own: dict[str, list[type]] = {}
        self._inner: dict[tuple[str, str], list[type]] = {}
        self.secret_fields: set[str] = set()
        """The names of the fields that a model declares as `SecretStr` or the like."""
        self.learn(types)

    def learn(self, types: Iterable[type]) -> bool:
        """Whether any of these is new. The newest of two classes with one full name counts."""
        new = [cls for cls in types if cls not in self._own.get(cls.__name__, ())]
        for cls in new:
            self._own[cls.__name__] = [*self._own.get(cls.__name__, ()), cls]
            for name, field in cls.model_fields.items() if issubclass(cls, BaseModel) else ():
                if _names_a_secret(field.annotation):
                    self.secret_fields.add(name)
        return bool(new)

    def own(self, module: str, name: str, data: Any = None) -> type | None:
        """Among the data classes that the graph's schemas or nodes name."""
        namesakes = self._own.get(name, [])
        in_place = [cls for cls in namesakes if cls.__module__ == module]
        # An app run as a script stores its classes under `__main__`, and one run from another
        # folder under another package.
        has_moved = not in_place and (module == "__main__" or module not in sys.modules)
        if has_moved and len({cls.__module__ for cls in namesakes}) == 1:
            in_place = namesakes
        return _fitting(in_place, data) if in_place else None

    def imported(self, module: str, name: str, data: Any = None) -> type | None:
        """For a run, a class that the user's code has already imported will do as well."""
        if (outer := at_top_level(module, name)) is not None:
            return outer if _is_stored_by_name(outer) else None
        if not self._inner.get((module, name)):
            self._inner[module, name] = [
                cls
                for cls in _all_classes()
                if cls.__name__ == name and vars(cls).get("__module__") == module and _is_stored_by_name(cls)
            ]
        return _fitting(self._inner[module, name], data)
