"""Whether code may call a model, told without running it. Where it cannot be told, it may."""

import dis
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable, RunnableSequence
from langgraph.pregel import Pregel

from forkpoint.graphs import code

_VERBS = frozenset(
    {
        *(
            start + verb
            for start in ("", "a")
            for verb in ("invoke", "stream", "batch", "generate", "stream_events")
        ),
        *("completions", "responses"),
    }
)
_OF_A_CLIENT = {"create", "parse"}
"""Too common to count, except after `messages`."""
_HANDLER = "handler"
"""What middleware calls the rest of the way to the model."""
_OURS = ("forkpoint.running.", "forkpoint.pregel.", "forkpoint.prompts.")
_ENDS = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"}
_JUMPS = {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT", "JUMP_ABSOLUTE"}


def _attributes(instructions: Iterable[dis.Instruction]) -> Iterator[str]:
    for each in instructions:
        if isinstance(each.argval, CodeType):
            yield from _attributes(dis.get_instructions(each.argval))
        elif each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            yield each.argval


def _has_a_call(instructions: Iterable[dis.Instruction], verbs: frozenset[str]) -> bool:
    names = {*_attributes(instructions)}
    return bool(names & verbs or ("messages" in names and names & _OF_A_CLIENT))


def may_call_model(runnable: Any, verbs: frozenset[str] = _VERBS) -> bool:
    return any(
        isinstance(item, BaseLanguageModel | Pregel)
        or (
            isinstance(item, FunctionType)
            and not code.is_installed(item.__code__.co_filename)
            and _has_a_call(dis.get_instructions(item), verbs)
        )
        for item in code.mentioned(runnable)
    )


def may_call_later(error: BaseException) -> bool:
    """Whether the code that this error cut short would have gone on to a model."""
    if isinstance(error, BaseExceptionGroup) and any(map(may_call_later, error.exceptions)):
        return True
    frames, link = [], error.__traceback__
    while link:
        frames.append((link.tb_frame, link.tb_lasti))
        link = link.tb_next
    # Code that reached this model with a bare `httpx.post` may reach the next in the same way.
    posts = any(frame.f_code.co_name == "post" and _module(frame).startswith("httpx") for frame, _ in frames)
    return any(_goes_on_to_one(*each, _VERBS | {"post"} if posts else _VERBS) for each in frames)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _goes_on_to_one(frame: FrameType, offset: int, verbs: frozenset[str]) -> bool:
    file, own = frame.f_code.co_filename, frame.f_locals
    if isinstance(chain := own.get("self"), RunnableSequence):
        if frame.f_code.co_name in ("invoke", "ainvoke") and isinstance(step := own.get("i"), int):
            return any(map(may_call_model, chain.steps[step + 1 :]))
        return sum(map(may_call_model, chain.steps)) > 1
    is_library = code.is_installed(file) or _module(frame).startswith(_OURS)
    if is_library and "middleware" not in PurePath(file).parts:
        return False
    later = _still_to_come(frame.f_code, offset)
    names = {name for each in later for name in _names_in(each)}
    if _HANDLER in names or _has_a_call(later, verbs):
        return True
    found = [place[name] for name in names for place in (own, frame.f_globals) if name in place]
    modules = [each for each in found if isinstance(each, ModuleType)]
    found += [vars(owner).get(name) for owner in (*modules, *map(type, found)) for name in names]
    return not is_library and any(may_call_model(item, verbs) for item in found if _is_function(item))


def _is_function(item: Any) -> bool:
    """A model or a chain that is only named is not called: that takes one of the verbs."""
    return callable(item) and not isinstance(item, type | Runnable)


def _names_in(instruction: dis.Instruction) -> list[str]:
    given = instruction.argval
    if isinstance(given, CodeType):
        return [*given.co_names, *given.co_freevars]
    if "LOAD" not in instruction.opname or instruction.opname == "LOAD_CONST":
        return []
    return [name for name in (given if isinstance(given, tuple) else [given]) if isinstance(name, str)]


def _still_to_come(function: CodeType, offset: int) -> list[dis.Instruction]:
    """In `refine(model.invoke(text))`, that includes the loading of `refine`, which has been done already."""
    every = [*dis.get_instructions(function)]
    now = max(n for n, each in enumerate(every) if each.offset <= offset)
    later = [*_reachable(every, now)]
    around = [each for each in later if each.opname.startswith("CALL") and _spans(each, every[now])]
    begun = [each for each in every[:now] if any(_spans(call, each) for call in around)]
    return later + [each for each in begun if not _spans(every[now], each)]


def _spans(outer: dis.Instruction, inner: dis.Instruction) -> bool:
    """Whether the one's source text holds the other's."""
    (start, end), (inner_start, inner_end) = _span(outer), _span(inner)
    return start <= inner_start and inner_end <= end


def _span(instruction: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    line, last_line, column, last_column = (each or 0 for each in instruction.positions or dis.Positions())
    return (line, column), (last_line, last_column)


def _reachable(every: list[dis.Instruction], now: int) -> Iterator[dis.Instruction]:
    """The instructions that can follow, if nothing is raised."""
    places = {each.offset: n for n, each in enumerate(every)}
    todo, seen = [now], set()
    while todo:
        if (n := todo.pop()) in seen or n == len(every):
            continue
        seen.add(n)
        yield (each := every[n])
        if each.opcode in (*dis.hasjrel, *dis.hasjabs):
            todo.append(places[each.argval])
        if each.opname not in _ENDS | _JUMPS:
            todo.append(n + 1)
