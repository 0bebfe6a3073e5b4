"""Reads and checks a lesson file. It is data only: nothing in it is imported or run."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forkpoint import Condition, ForkpointError

LARGEST = 2**20
ACTIONS = ("start", "run", "send", "edit", "act_as", "answer", "goto")

_LESSON: dict[str, Any] = {"title": str, "intro": str, "graph": str, "step": list}
_STEP: dict[str, Any] = {
    **dict.fromkeys(("say", "why", "result", "name", "from", "where", "tab"), str),
    **dict.fromkeys(("do", "check"), dict),
}
_DO: dict[str, Any] = {
    **dict.fromkeys(("start", "send", "answer"), object),
    **{"run": bool, "edit": dict, "act_as": str, "update": dict, "goto": str, "pause_before": list},
}
_CHECK: dict[str, Any] = {"made_by": str, "node": str, "next": list, "when": str}
_MADE_BY = ("step", "edit", "act_as", "goto")
_TABS = ("changes", "messages", "state", "calls", "tasks", "store", "raw", "code")
_TYPES = {str: "text", list: "a list", dict: "a table", bool: "true or false"}


@dataclass(frozen=True)
class LessonStep:
    say: str
    why: str
    result: str
    do: Mapping[str, Any]
    check: Mapping[str, Any]
    origin: int | None
    """The earlier step whose snapshot this one starts from. None for a new thread."""
    where: str
    """If given, it starts instead from that branch's first snapshot where this holds."""
    tab: str


@dataclass(frozen=True)
class Lesson:
    id: str
    path: Path
    title: str
    intro: str
    graph: str
    steps: tuple[LessonStep, ...]

    def check_nodes(self, nodes: Collection[str]) -> None:
        for number, step in enumerate(self.steps, 1):
            named = [step.do.get("act_as"), step.do.get("goto"), step.check.get("node")]
            for node in filter(None, [*named, *step.do.get("pause_before", ()), *step.check.get("next", ())]):
                if node not in (*nodes, "__start__"):
                    raise ForkpointError(
                        f"{self.path}, step {number}: the graph has no node `{node}`. "
                        f"It has: {', '.join(nodes)}."
                    )


def _table(given: Any, types: Mapping[str, Any], required: Collection[str], place: str) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise ForkpointError(f"{place}: this must be a table.")
    table = {key.strip().lower(): value for key, value in given.items()}
    for key, value in table.items():
        if key not in types:
            raise ForkpointError(f"{place}: `{key}` is not known. These are: {', '.join(types)}.")
        if not isinstance(value, types[key]):
            raise ForkpointError(f"{place}: `{key}` must be {_TYPES[types[key]]}.")
    for key in required:
        if not table.get(key):
            raise ForkpointError(f"{place}: `{key}` is missing.")
    return {key: value.strip() if types[key] is str else value for key, value in table.items()}


def _step(given: Any, names: dict[str, int], number: int, place: str) -> LessonStep:
    step = _table(given, _STEP, ("say", "why", "do", "check"), place)
    do, check = (
        _table(step["do"], _DO, (), f"{place}, `do`"),
        _table(step["check"], _CHECK, (), f"{place}, `check`"),
    )
    if sum(action in do for action in ACTIONS) != 1:
        raise ForkpointError(f"{place}: `do` needs exactly one of {', '.join(ACTIONS)}.")
    for table, key, choices in ((check, "made_by", _MADE_BY), (step, "tab", _TABS)):
        table |= {key: table[key].lower()} if key in table else {}
        if table.get(key, choices[0]) not in choices:
            raise ForkpointError(f"{place}: `{key}` must be one of {', '.join(choices)}.")
    if "from" in step and step["from"] not in names:
        raise ForkpointError(f"{place}: `from` names `{step['from']}`, and no earlier step has that `name`.")
    if number == 0 and "start" not in do:
        raise ForkpointError(f"{place}: the first step must `start` a thread.")
    for expression in filter(None, (step.get("where"), check.get("when"))):
        try:
            Condition(expression)
        except ForkpointError as error:
            raise ForkpointError(f"{place}: {error}") from None
    origin = None if "start" in do else names.get(step.get("from", ""), number - 1)
    names |= {step["name"]: number} if step.get("name") else {}
    say, why, result = (" ".join(step.get(key, "Done.").split()) for key in ("say", "why", "result"))
    return LessonStep(say, why, result, do, check, origin, step.get("where", ""), step.get("tab", ""))


def read_lesson(path: Path) -> Lesson:
    try:
        if path.stat().st_size > LARGEST:
            raise ValueError("it is larger than 1 MB, the limit for a lesson")
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise ForkpointError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise ForkpointError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None
    lesson, names = _table(given, _LESSON, ("title", "step"), str(path)), dict[str, int]()
    steps = tuple(_step(step, names, n, f"{path}, step {n + 1}") for n, step in enumerate(lesson["step"]))
    intro = " ".join(lesson.get("intro", "").split())
    return Lesson(
        re.sub(r"^\d+-", "", path.stem), path, lesson["title"], intro, lesson.get("graph", ""), steps
    )


def bundled() -> dict[str, Lesson]:
    return {lesson.id: lesson for lesson in map(read_lesson, sorted(Path(__file__).parent.glob("*.toml")))}
