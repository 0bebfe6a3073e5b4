"""Whether code may call a model, told without running it. Where it cannot be told, it may."""

import dis
from collections.abc import Iterator
from pathlib import PurePath
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable, RunnableSequence
from langgraph.pregel import Pregel

from forkpoint.graphs import code

_VERBS = {
    *(
        start + verb
        for start in ("", "a")
        for verb in ("invoke", "stream", "batch", "generate", "stream_events")
    ),
    *("completions", "responses"),
}
_OF_A_CLIENT = {"create", "parse"}
"""Too common to count, except after `messages`."""
_HANDLER = "handler"
"""What middleware calls the rest of the way to the model."""
_OURS = ("forkpoint.running.", "forkpoint.pregel.", "forkpoint.prompts.")
_ENDS = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"}
_JUMPS = {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT", "JUMP_ABSOLUTE"}


def _names_a_call(names: set[str]) -> bool:
    return bool(names & _VERBS or ("messages" in names and names & _OF_A_CLIENT))


def may_call_model(runnable: Any) -> bool:
    return any(
        isinstance(item, BaseLanguageModel | Pregel)
        or (
            isinstance(item, FunctionType)
            and not code.is_installed(item.__code__.co_filename)
            and _names_a_call({*code.names_of(item)})
        )
        for item in code.mentioned(runnable)
    )


def may_call_later(error: BaseException) -> bool:
    """Whether the code that this error cut short would have gone on to a model."""
    link = error.__traceback__
    while link:
        if _goes_on_to_one(link.tb_frame, link.tb_lasti):
            return True
        link = link.tb_next
    return isinstance(error, BaseExceptionGroup) and any(map(may_call_later, error.exceptions))


def _goes_on_to_one(frame: FrameType, offset: int) -> bool:
    file, own = frame.f_code.co_filename, frame.f_locals
    if isinstance(chain := own.get("self"), RunnableSequence):
        if frame.f_code.co_name in ("invoke", "ainvoke") and isinstance(step := own.get("i"), int):
            return any(map(may_call_model, chain.steps[step + 1 :]))
        return sum(map(may_call_model, chain.steps)) > 1
    is_library = code.is_installed(file) or frame.f_globals.get("__name__", "").startswith(_OURS)
    if is_library and "middleware" not in PurePath(file).parts:
        return False
    later = _still_to_come(frame.f_code, offset)
    names = {name for each in later for name in _names_in(each)}
    if _HANDLER in names or _names_a_call(names):
        return True
    found = [place[name] for name in names for place in (own, frame.f_globals) if name in place]
    found += [vars(type(owner)).get(name) for owner in found for name in names]
    found += [vars(owner).get(name) for owner in found if isinstance(owner, ModuleType) for name in names]
    return not is_library and any(may_call_model(item) for item in found if _is_function(item))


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
