"""Objects with named fields, of every kind that LangGraph stores: how to read, build and correct them.

Building one runs its class's code, which may add defaults and change values. `put_back` undoes that.
"""

import dataclasses
import typing
from collections.abc import Mapping
from typing import Any

import ormsgpack
from langgraph.store.base import Item
from pydantic import BaseModel, TypeAdapter, ValidationError

from forkpoint.values.encoding import is_secret, pack


def _is_model(cls: type) -> bool:
    """Of Pydantic 2, or of Pydantic 1, which warns when it is imported."""
    return issubclass(cls, BaseModel) or (hasattr(cls, "__fields__") and hasattr(cls, "construct"))


def field_names(cls: Any) -> list[str] | None:
    """None for anything but a record's class."""
    if not isinstance(cls, type):
        return None
    if issubclass(cls, BaseModel):
        return [*cls.model_fields]
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    if issubclass(cls, Item):
        return [name for base in reversed(cls.__mro__) for name in vars(base).get("__slots__", ())]
    if issubclass(cls, tuple):
        return [*cls._fields] if hasattr(cls, "_fields") else None
    return [*cls.__fields__] if _is_model(cls) else None  # type: ignore[attr-defined]


def fields_of(value: Any) -> dict[str, Any] | None:
    if _is_model(type(value)):
        return {**vars(value), **(getattr(value, "__pydantic_extra__", None) or {})}
    names = field_names(type(value))
    return None if names is None else {name: getattr(value, name, None) for name in names}


def validated(cls: Any, fields: Mapping[str, Any]) -> Any:
    """An instance, through the class's own checks."""
    if issubclass(cls, BaseModel):
        try:
            return cls(**fields)
        except ValidationError:
            # Fields are stored under their names, and a class may take only their aliases.
            return cls.model_validate(fields, by_name=True)
    if not dataclasses.is_dataclass(cls):
        return cls(**fields)
    derived = {field.name for field in dataclasses.fields(cls) if not field.init}
    built = cls(**{name: item for name, item in fields.items() if name not in derived})  # type: ignore[operator]
    for name in derived & fields.keys():
        object.__setattr__(built, name, fields[name])
    return built


def rebuilt(cls: Any, fields: Mapping[str, Any]) -> Any:
    """As `validated`, but a model that its class now rejects is built unchecked, as LangGraph builds it."""
    try:
        return validated(cls, fields)
    except Exception:
        if issubclass(cls, BaseModel):
            hints = {name: field.annotation for name, field in cls.model_fields.items()}
            return cls.model_construct(**{n: _with_records(v, hints.get(n)) for n, v in fields.items()})
        if _is_model(cls):
            return cls.construct(**fields)
        # With `__post_init__`, the fields might not be all that the object had.
        is_whole = fields.keys() == {*(field_names(cls) or ())} and not hasattr(cls, "__post_init__")
        if not (is_whole and dataclasses.is_dataclass(cls)):
            raise
    record = object.__new__(cls)  # type: ignore[arg-type]
    for name, item in fields.items():
        object.__setattr__(record, name, item)
    return record


def _with_records(value: Any, hint: Any) -> Any:
    """A model stores the records inside it as dicts, and only its checks would turn them back."""
    inner = [hint]
    for each in inner:
        inner += typing.get_args(each)
    classes = [each for each in inner if field_names(each) is not None and not issubclass(each, dict)]
    if not classes or type(value) not in (dict, list):
        return value
    try:
        return TypeAdapter(hint).validate_python(value, by_name=True)
    except ValidationError:
        if type(value) is list:
            return [_with_records(item, classes[0]) for item in value]
        if any(typing.get_origin(each) in (dict, Mapping) for each in inner):
            return {key: _with_records(item, classes[0]) for key, item in value.items()}
        return rebuilt(max(classes, key=lambda cls: len(value.keys() & {*(field_names(cls) or ())})), value)


def _with_field(record: Any, name: str, value: Any) -> Any:
    """The record with this field set, past its class's checks. Only a named tuple is copied."""
    if isinstance(record, tuple):
        return record._replace(**{name: value})  # type: ignore[attr-defined]
    if isinstance(record, BaseModel) and name not in type(record).model_fields:
        object.__setattr__(record, "__pydantic_extra__", {**(record.__pydantic_extra__ or {}), name: value})
    else:
        object.__setattr__(record, name, value)
    return record


def _stored_alike(first: Any, second: Any) -> bool:
    try:
        return first is second or pack(first, tuples=False) == pack(second, tuples=False)
    except ormsgpack.MsgpackEncodeError:
        return False


def _dumped(record: Any, fields: dict[str, Any]) -> Mapping[str, Any]:
    if isinstance(record, BaseModel):
        return record.model_dump(warnings=False)
    return record.dict() if callable(getattr(record, "dict", None)) else fields


def _drop_defaults(record: Any, stored: Mapping[str, Any], dumped: Mapping[str, Any]) -> None:
    never_stored = dumped.keys() - stored.keys()
    if never_stored and not _is_model(type(record)):
        raise TypeError("the class has gained a field")
    if isinstance(record, BaseModel):
        never_stored |= {name for name, field in type(record).model_fields.items() if field.exclude}
    for name in never_stored - stored.keys():
        vars(record).pop(name, None)


def put_back(built: Any, stored: Any, *, defaults: bool) -> Any:
    """`built` with the values of `stored`.

    Without `defaults`, a model also loses the fields that were never stored. Any other record cannot,
    and then this raises `TypeError`.
    """
    fields = fields_of(built)
    if fields is not None and type(stored) is dict:
        dumped = _dumped(built, fields)
        for name, item in stored.items():
            if name not in dumped or not _stored_alike(dumped[name], item):
                built = _with_field(built, name, put_back(fields.get(name), item, defaults=defaults))
        if not defaults:
            _drop_defaults(built, stored, dumped)
        return built
    if type(built) is dict and type(stored) is dict:
        return {key: put_back(built.get(key), item, defaults=defaults) for key, item in stored.items()}
    if type(built) in (list, tuple) and type(stored) is list and len(built) == len(stored):
        return type(built)(put_back(a, b, defaults=defaults) for a, b in zip(built, stored, strict=True))
    return built if is_secret(built) and not is_secret(stored) else stored
