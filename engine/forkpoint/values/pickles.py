"""Reads a pickle without importing or calling anything that it names.

With `pickle_fallback`, one odd value makes LangGraph pickle the whole checkpoint. `split` gives the
rest back as ordinary values, and leaves each odd one in a pickle of its own, which only a run opens.
"""

import copyreg
import dataclasses
import enum
import io
import pickle
import pickletools
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from langgraph.types import Send

from forkpoint.pregel import packing
from forkpoint.pregel.packing import DeltaSnapshot
from forkpoint.values import classes, records
from forkpoint.values.encoding import Inert, Packed

_SCALARS = (type(None), bool, float, str, bytes)
_MOST_PARTS_SHOWN = 20_000
_DEEPEST_SHOWN = 30


class _Recipe:
    """Notes how the pickle makes one object. Each name in the pickle gets a subclass of its own."""

    place = "", ""
    maker: Any
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    state: Any
    items: list[Any]
    pairs: list[tuple[Any, Any]]

    def __new__(cls, *args: Any, **keywords: Any) -> "_Recipe":
        self = object.__new__(cls)
        self.maker, self.args, self.keywords, self.state = None, args, keywords, None
        self.items, self.pairs = [], []
        return self

    def __init__(self, *args: Any) -> None:
        self.maker = type(self)

    def __call__(self, *args: Any) -> "_Recipe":
        made = _Recipe(*args)
        made.maker = self
        return made

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def extend(self, items: Iterable[Any]) -> None:
        self.items += items

    def __setitem__(self, key: Any, value: Any) -> None:
        self.pairs.append((key, value))

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        new = copyreg.__newobj_ex__, (type(self), self.args, self.keywords)  # type: ignore[attr-defined]
        making = new if self.maker is None else (self.maker, self.args)
        return *making, self.state, iter(self.items), iter(self.pairs)

    def attributes(self) -> dict[str, Any] | None:
        """None if the object keeps its state in a form of its own."""
        state = self.state
        if type(state) is dict and "__pydantic_fields_set__" in state:
            return {**state["__dict__"], **(state.get("__pydantic_extra__") or {})}
        if type(state) is dict and "__fields_set__" in state:
            return dict(state["__dict__"])
        if (
            type(state) is tuple
            and len(state) == 2
            and type(state[1]) is dict
            and type(state[0] or {}) is dict
        ):
            return {**(state[0] or {}), **state[1]}
        return state if type(state) is dict else None


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("_Recipe", (_Recipe,), {"place": (module, name)})


def _read(data: bytes) -> Any:
    # The unpickler reserves whatever memory a pickle asks for, and a code can stand for a real class.
    for operation, argument, _ in pickletools.genops(data):
        if operation.name.startswith("EXT") or (
            operation.name.endswith("PUT") and (argument or 0) > len(data)
        ):
            raise pickle.UnpicklingError(f"{operation.name} {argument}")
    return _Reader(io.BytesIO(data)).load()


class _Writer(pickle._Pickler):
    def save_global(self, obj: Any, name: Any = None) -> None:
        writer: Any = self
        for part in obj.place:
            writer.save(part)
        writer.write(pickle.STACK_GLOBAL)
        writer.memoize(obj)


def _pickled(value: Any) -> bytes:
    stream = io.BytesIO()
    _Writer(stream, protocol=5).dump(value)
    return stream.getvalue()


class _Circle(Exception):
    """The object with this id holds itself."""


def split(data: bytes, own: classes.Classes, keep: Callable[[bytes], Packed]) -> Any:
    """The pickled value as msgpack can hold it. `keep` wraps the pickle of each part that it cannot."""
    enclosing: set[int] = set()

    def convert(value: Any) -> Any:
        kind = type(value)
        if kind in _SCALARS or (kind is int and -(2**63) <= value < 2**64):
            return value
        if id(value) in enclosing:
            raise _Circle(id(value))
        enclosing.add(id(value))
        try:
            if kind in (list, tuple, set, frozenset):
                return kind(map(convert, value))
            if kind is dict and all(type(key) in (*_SCALARS, int) for key in value):
                return {key: convert(item) for key, item in value.items()}
            if isinstance(value, _Recipe) and (known := _known(value, own, convert)) is not None:
                return known
        except _Circle as circle:
            if circle.args != (id(value),):
                raise
        finally:
            enclosing.remove(id(value))
        return keep(_pickled(value))

    return convert(_read(data))


def _known(recipe: _Recipe, own: classes.Classes, convert: Callable[[Any], Any]) -> Any:
    """What LangGraph would have stored for the object, or None if that would not be all of it."""
    module, name = recipe.place[0], recipe.place[1].rpartition(".")[2]
    if recipe.place == (DeltaSnapshot.__module__, DeltaSnapshot.__name__):
        return DeltaSnapshot(convert(recipe.args[0]))
    if recipe.place == ("builtins", "getattr") and isinstance(recipe.args[0], type):
        # Some versions of Python pickle an enum's member by its name.
        members = getattr(own.own(*recipe.args[0].place), "__members__", {})  # type: ignore[attr-defined]
        return members.get(recipe.args[1])
    fields = recipe.attributes()
    cls = classes.harmless(module, name) or own.own(module, name, fields)
    if cls is None or recipe.items or recipe.pairs:
        return None
    if recipe.maker and recipe.state is None and isinstance(cls, type):
        arguments = [*map(convert, recipe.args)]
        if issubclass(cls, enum.Enum):
            return Inert(module, name, arguments[0], packing.EXT_CONSTRUCTOR_SINGLE_ARG)
        is_plain = records.field_names(cls) is None and Packed not in map(type, arguments)
        return Inert(module, name, arguments, packing.EXT_CONSTRUCTOR_POS_ARGS) if is_plain else None
    names = records.field_names(cls)
    if names and (type(recipe.state) is list or issubclass(cls, tuple)):
        values = recipe.state or recipe.args
        fields = dict(zip(names, values, strict=True)) if len(names) == len(values) else None
    if fields is None or (type(recipe.state) is dict and recipe.state.get("__pydantic_private__")):
        return None
    if cls is uuid.UUID:
        return uuid.UUID(int=fields["int"])
    if cls is Send:
        arguments = [*map(convert, (fields["node"], fields["arg"], fields.get("timeout")))]
        return Inert(module, name, arguments, packing.EXT_CONSTRUCTOR_POS_ARGS)
    if fields.keys() == {"_secret_value"}:
        return Inert(module, name, convert(fields["_secret_value"]), packing.EXT_CONSTRUCTOR_SINGLE_ARG)
    if names is None or (dataclasses.is_dataclass(cls) and fields.keys() - {*names}):
        return None
    code = packing.EXT_PYDANTIC_V2 if hasattr(cls, "model_dump") else packing.EXT_CONSTRUCTOR_KW_ARGS
    return Inert(module, name, convert(fields), code)


def described(data: bytes, *, in_full: bool = False) -> Any:
    """What the pickle holds, for showing: each object as its class's name and its attributes."""
    # Only a pickle that holds one object many times over can have more parts than bytes.
    room = _MOST_PARTS_SHOWN + (len(data) if in_full else 0)

    def describe(value: Any, enclosing: tuple[int, ...]) -> Any:
        nonlocal room
        room -= 1
        if type(value) in (*_SCALARS, int, bytearray):
            return value if type(value) is not int or value.bit_length() < 64 else hex(value)
        if room < 0 or id(value) in enclosing or len(enclosing) > _DEEPEST_SHOWN:
            return "…"
        inside = (*enclosing, id(value))
        if isinstance(value, type):
            return ".".join(getattr(value, "place", ()))
        if isinstance(value, dict):
            return {str(describe(key, inside)): describe(item, inside) for key, item in value.items()}
        if not isinstance(value, _Recipe):
            return [describe(item, inside) for item in value]
        module, name = value.place
        fields = value.attributes()
        if fields is not None and "_secret_value" in fields:
            return Inert(module, name, None, secret=True)
        if held := fields or value.items or dict(value.pairs):
            return Inert(module, name.rpartition(".")[2], describe(held, inside))
        parts = {"made by": value.maker or type(value), "from": value.args, "state": value.state}
        return Inert(module, "opaque pickle", describe({k: v for k, v in parts.items() if v}, inside))

    return describe(_read(data), ())
