"""Lets code that reads name the code that runs, without importing it.

Loading and running a graph need all of LangGraph and LangSmith, which take most of a command's time. In a
package whose `__getattr__` is `on_first_use`, `from package import module` imports nothing until a name in
that module is used. `from package.module import name` imports it at once, as always.
"""

import importlib
import importlib.util
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

_importing = threading.RLock()


def load(name: str) -> ModuleType:
    """One thread at a time: two that enter a library's circular imports at once may see half a module."""
    with _importing:
        return importlib.import_module(name)


def is_loaded(module: object) -> bool:
    return not isinstance(module, _Deferred) or module._name in sys.modules


def on_first_use(package: str) -> Callable[[str], object]:
    """The package's `__getattr__`, which Python asks only for a module that has not been imported yet."""

    def module(name: str) -> object:
        if not name.isidentifier() or importlib.util.find_spec(f"{package}.{name}") is None:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return _Deferred(f"{package}.{name}")

    return module


class _Deferred:
    """Stands for a module in all but its type."""

    __slots__ = ("_module", "_name")
    _module: ModuleType | None
    _name: str

    def __init__(self, name: str) -> None:
        object.__setattr__(self, "_name", name)
        object.__setattr__(self, "_module", None)

    def _loaded(self) -> ModuleType:
        if (module := self._module) is None:
            object.__setattr__(self, "_module", module := load(self._name))
        return module

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loaded(), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._loaded(), name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._loaded(), name)
