"""What a node's code refers to. LangGraph records none of this, and nothing here runs that code."""

import functools
import inspect
import sysconfig
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeGuard

from langchain_core.runnables import Runnable, RunnableWithFallbacks
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

_DEPTH = 5
_LONGEST_NAME = 100
_WRAPPED = ("func", "afunc", "coroutine", "__func__", "__wrapped__", "bound")
_ENTRY_POINTS = ("__call__", "invoke", "ainvoke", "_run", "_arun")
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


@dataclass(frozen=True)
class SourceCode:
    file: str
    line: int
    text: str


def is_installed(file: str) -> bool:
    """Whether the file belongs to Python or a package, as opposed to the user's project."""
    return file.startswith(_INSTALLED) or "site-packages" in file


def function_of(runnable: Any) -> Any:
    """The user's own function inside LangGraph's wrappers, or else the object itself."""
    for _ in range(_DEPTH):
        inner = next((found for name in _WRAPPED if (found := _attribute(runnable, name))), None)
        if inner is None or _attribute(runnable, "tools_by_name"):
            break
        runnable = inner
    return runnable


def _attribute(owner: Any, name: str) -> Any:
    # Its own `__getattr__` evaluates the type hints of what it finds, which can raise.
    while isinstance(owner, RunnableWithFallbacks):
        owner = owner.runnable
    known = (Runnable, functools.partial, FunctionType)
    is_wrapper = (
        isinstance(owner, known) or inspect.ismethod(owner) or type(owner).__name__ == "_TaskFunction"
    )
    return getattr(owner, name, None) if is_wrapper else None


def bodies(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from bodies(constant)


def _names(code: CodeType) -> set[str]:
    return {name for body in bodies(code) for name in body.co_names}


def names_of(item: Any) -> Iterator[str]:
    """What `@task` would call the item, and every name or short text that its code holds."""
    if isinstance(item, str):
        yield from [item] if len(item) <= _LONGEST_NAME else []
    elif isinstance(item, CodeType):
        yield from (item.co_name, *item.co_names)
        yield from (name for constant in item.co_consts for name in names_of(constant))
    elif isinstance(item, tuple | frozenset):
        yield from (name for each in item if isinstance(each, str) for name in names_of(each))
    elif isinstance(item, FunctionType):
        yield from (item.__name__, *names_of(item.__code__))
    elif callable(item):
        yield item.__name__ if inspect.isroutine(item) or isinstance(item, type) else type(item).__name__


def callee_name(item: Any) -> str | None:
    """The name under which a tool or a `@task` is called."""
    if isinstance(item, BaseTool):
        return item.name
    return getattr(item.func, "__name__", None) if type(item).__name__ == "_TaskFunction" else None


def mentioned(runnable: Any, avoiding: Iterable[Any] = (), depth: int = _DEPTH * 2) -> list[Any]:
    """The objects that the code names, following the user's own functions, tools and small tables."""
    found: dict[int, Any] = {}
    level, avoided = [runnable], {*map(id, avoiding)}
    for _ in range(depth):
        level = [found.setdefault(id(item), item) for item in level if id(item) not in found]
        level = [inner for item in level for inner in _referents(item) if id(inner) not in avoided]
    return [*found.values()]


def used(runnable: Any) -> list[Any]:
    """As `mentioned`, but of an object's methods and attributes only those that the code on the way names."""
    found, names = {id(runnable): runnable}, {*_ENTRY_POINTS}
    for _ in range(_DEPTH * 2):
        known = len(found), len(names)
        names.update(name for item in found.values() if _is_users(item) for name in _names(item.__code__))
        found |= {id(inner): inner for item in found.values() for inner in _referents(item, names)}
        if known == (len(found), len(names)):
            break
    return [*found.values()]


def _referents(item: Any, members: Container[str] | None = None) -> list[Any]:
    if isinstance(item, Pregel | type | ModuleType):
        return []
    if type(item) in (dict, list, tuple):
        return [*(item.values() if isinstance(item, dict) else item)] if len(item) <= 100 else []
    inner = [found for name in (*_WRAPPED, "tools_by_name", "steps") if (found := _attribute(item, name))]
    if isinstance(item, functools.partial):
        inner += [*item.args, *item.keywords.values()]
    if isinstance(item, RunnableWithFallbacks):
        inner += [item.runnable, *item.fallbacks]
    if inspect.ismethod(item):
        inner.append(item.__self__)
    if isinstance(item, FunctionType):
        inner += _closure(item)
        if not is_installed(item.__code__.co_filename):
            names = _names(item.__code__)
            inner += [item.__globals__[name] for name in names if name in item.__globals__]
            modules = [module for module in inner if isinstance(module, ModuleType)]
            inner += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    elif methods := {name: each for name, each in vars(type(item)).items() if _is_users(each)}:
        own = [*methods.items(), *getattr(item, "__dict__", {}).items()]
        inner += [value for name, value in own if members is None or name in members]
    return inner


def _is_users(candidate: Any) -> bool:
    return isinstance(candidate, FunctionType) and not is_installed(candidate.__code__.co_filename)


def _closure(function: FunctionType) -> list[Any]:
    try:
        return [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:
        return []


def may_return_command(runnable: Any) -> bool:
    """False only for the user's own function when nothing it refers to names `Command` or `Send`."""
    if not _is_users(function_of(runnable)):
        return True
    return any(
        (isinstance(item, Runnable) and item is not runnable and hasattr(item, "nodes"))
        or (isinstance(item, FunctionType) and {"Command", "Send"} & _names(item.__code__))
        or (isinstance(item, type) and item.__name__ in ("Command", "Send"))
        for item in mentioned(runnable)
    )


def source_of(runnable: Any) -> list[SourceCode]:
    """A node's own code; for a tool node, each tool's."""
    found = []
    tools = _attribute(runnable, "tools_by_name")
    for function in map(function_of, tools.values() if tools else [runnable]):
        try:
            target = function if inspect.isroutine(function) else type(function)
            lines, line = inspect.getsourcelines(target)
            found.append(SourceCode(inspect.getfile(target), line, "".join(lines)))
        except (OSError, TypeError):
            continue
    return [] if isinstance(runnable, Pregel) else found


def is_graph(item: Any) -> TypeGuard[Pregel[Any, Any, Any, Any]]:
    return isinstance(item, Pregel)


def is_tool_or_graph(item: Any) -> bool:
    return isinstance(item, BaseTool | Pregel)
