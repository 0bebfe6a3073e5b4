"""Makes one object from the name and data that LangGraph stored for it."""

import enum
from datetime import timedelta
from typing import Any

from langgraph.types import Send
from pydantic import BaseModel, RootModel

from forkpoint.errors import DamagedError
from forkpoint.pregel import packing
from forkpoint.values import records
from forkpoint.values.classes import Classes, harmless, is_secrets_class
from forkpoint.values.encoding import UNREADABLE, Inert
from forkpoint.values.secrets import MASK


class Purpose(enum.Enum):
    VIEW = enum.auto()
    """Just what is stored. What a class cannot hold that way stays `Inert`."""
    COPY = enum.auto()
    """The same, but a field that the class has gained since has its default."""
    RUN = enum.auto()
    """What LangGraph gives the app when it resumes, or an error. Never a dict in place of an object."""
    CHANGE = enum.auto()
    """As `RUN`, but with the stored values, since the object is going to be stored again."""

    @property
    def is_for_code(self) -> bool:
        return self in (Purpose.RUN, Purpose.CHANGE)


def _tupled(data: Any) -> Any:
    return tuple(map(_tupled, data)) if type(data) is list else data


def _is_one_value(cls: Any, data: Any) -> bool:
    """Whether it is a model that is not stored field by field."""
    is_model = isinstance(cls, type) and issubclass(cls, BaseModel)
    return is_model and (issubclass(cls, RootModel) or type(data) is not dict)


def _called(cls: Any, code: int, data: Any) -> Any:
    if code == packing.EXT_CONSTRUCTOR_SINGLE_ARG:
        try:
            return cls(data)
        except (TypeError, ValueError):
            # A tuple is stored as a list, which neither a set nor an enum takes in its place.
            return cls(_tupled(data))
    if _is_one_value(cls, data):
        return cls.model_validate(data)
    if code == packing.EXT_METHOD_SINGLE_ARG:
        # pandas' own `fromisoformat` drops nanoseconds.
        return cls(data) if cls.__name__ == "Timestamp" else cls.fromisoformat(data)
    if code != packing.EXT_CONSTRUCTOR_POS_ARGS:
        return records.rebuilt(cls, data)
    if cls is Send:
        return packing.send_from(data)
    if isinstance(cls, type) and issubclass(cls, timedelta):
        return cls(**dict(zip(("days", "seconds", "microseconds"), data, strict=True)))
    return cls(*data)


def _copied(data: Any) -> Any:
    """A class's code may change the lists and dicts that it is given."""
    if type(data) is dict:
        return {key: _copied(item) for key, item in data.items()}
    return [*map(_copied, data)] if type(data) is list else data


def _own(cls: type, code: int, data: Any, purpose: Purpose) -> Any:
    if purpose is Purpose.RUN or records.field_names(cls) is None or _is_one_value(cls, data):
        return _called(cls, code, data)
    return records.put_back(_called(cls, code, _copied(data)), data, defaults=purpose is not Purpose.VIEW)


def _misfit(cls: Any, data: Any, error: Exception) -> str:
    """Why the class rejects the data, without quoting it."""
    names = records.field_names(cls)
    if names is not None and isinstance(data, dict) and isinstance(error, TypeError):
        if gone := [name for name in data if name not in names]:
            return f"has a field `{gone[0]}` that the class no longer has"
        if new := [name for name in names if name not in data and repr(name) in str(error)]:
            return f"lacks the class's field `{new[0]}`"
    if isinstance(cls, type) and issubclass(cls, enum.Enum):
        return f"has the value {data!r}, which is no longer a member"
    return f"makes the class raise {type(error).__name__}"


def build(classes: Classes, purpose: Purpose, code: int, module: str, name: str, data: Any) -> Any:
    if purpose.is_for_code and (module, name) == ("", UNREADABLE):
        raise DamagedError(f"A stored value cannot be read ({data}). Edit it, or pick another snapshot.")
    is_single = code == packing.EXT_CONSTRUCTOR_SINGLE_ARG
    if purpose is Purpose.RUN and is_single and type(data) in (str, bytes) and data in (MASK, MASK.encode()):
        raise DamagedError(
            f"The state holds a {name} that an export left out. Edit the value, and type the secret."
        )
    known = harmless(module, name)
    cls = known or classes.own(module, name, data)
    if cls is None and purpose.is_for_code and (cls := classes.imported(module, name, data)) is None:
        raise DamagedError(
            f"The state holds a {module}.{name}, which the graph's code does not import, or has twice. "
            "Import that class in the graph's file."
        )
    if cls is not None:
        try:
            return _called(cls, code, data) if known else _own(cls, code, data, purpose)
        except Exception as error:  # The class's own code can raise any error.
            if purpose.is_for_code:
                raise DamagedError(
                    f"A stored {name} cannot be rebuilt: it {_misfit(cls, data, error)}. "
                    "Edit the value, or make the class accept it."
                ) from None
    secret = is_single and (hasattr(cls, "get_secret_value") or is_secrets_class(module, name))
    return Inert(module, name, data, code, secret=secret)
