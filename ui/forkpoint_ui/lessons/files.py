"""Reads and checks a lesson file. It is data only: nothing in it is imported or run.

Conditions and the names of nodes are left to the engine's `CheckLesson`.
"""

import json
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, model_validator

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.lessons import INQUIRIES, Lesson, LessonAction, LessonCheck, LessonStep

LARGEST = 2**20
ACTIONS = ("start", "run", "send", "edit", "act_as", "answer", "goto", *INQUIRIES)

_PROBLEMS = {
    "missing": "is missing",
    "too_short": "is missing",
    "string_too_short": "is missing",
    "string_type": "must be text",
    "list_type": "must be a list",
    "dict_type": "must be a table",
    "model_type": "must be a table",
    "int_type": "must be a whole number",
    "bool_type": "must be true or false",
}
"""Our words for pydantic's kinds of error."""

_Name = Annotated[str, AfterValidator(str.strip)]
_Prose = Annotated[
    str, BeforeValidator(lambda text: " ".join(text.split()) if isinstance(text, str) else text)
]
_ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
_Tab = Literal["changes", "messages", "prompt", "state", "calls", "tasks", "store", "raw", "code"]


class _Table(BaseModel, strict=True):
    @model_validator(mode="before")
    @classmethod
    def _with_known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        table = {key.strip().lower(): value for key, value in given.items()}
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table:
            if key not in known:
                raise ValueError(f"`{key}` is not known. These are: {', '.join(known)}")
        return table


class _Do(_Table):
    start: Any = None
    send: Any = None
    answer: Any = None
    run: bool = False
    edit: dict[str, Any] = {}
    act_as: _Name = ""
    update: dict[str, Any] | None = None
    goto: _Name = ""
    pause_before: list[_Name] = []
    bisect: _Name = ""
    prompt: bool = False
    sample: int = 0
    add: _Name = ""
    use: bool = False

    @model_validator(mode="after")
    def _has_one_action(self) -> Self:
        if len(self.model_fields_set.intersection(ACTIONS)) != 1:
            raise ValueError(f"it needs exactly one of {', '.join(ACTIONS)}")
        return self

    def record(self) -> LessonAction:
        (kind,) = self.model_fields_set.intersection(ACTIONS)
        value = {"act_as": self.update, "run": None, "goto": None}.get(kind, getattr(self, kind))
        # Dates and times are the only values of TOML that JSON lacks.
        text = json.dumps(value, default=lambda moment: moment.isoformat())
        node = self.act_as or self.goto
        return LessonAction(kind, text, node=node, pause_before=(*self.pause_before,), add=self.add)


class _Check(_Table):
    made_by: Annotated[Literal["step", "edit", "act_as", "goto"] | None, _ANY_CASE] = None
    node: _Name = ""
    next: list[_Name] | None = None
    when: _Name = ""

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if not self.model_fields_set:
            raise ValueError(f"it needs at least one of {', '.join(type(self).model_fields)}")
        return self

    def record(self, action: str) -> LessonCheck:
        made_by = self.made_by or (action if action in ("edit", "act_as", "goto") else "step")
        return LessonCheck(made_by, node=self.node, next=self.next, when=self.when)


class _Step(_Table):
    say: _Prose = Field(min_length=1)
    why: _Prose = Field(min_length=1)
    result: _Prose = "Done."
    name: _Name = ""
    after: _Name | None = Field(None, alias="from")
    where: _Name = ""
    tab: Annotated[_Tab | None, _ANY_CASE] = None
    do: _Do
    check: _Check = _Check.model_construct()

    @model_validator(mode="after")
    def _has_a_fitting_check(self) -> Self:
        kind = self.do.record().kind
        if kind not in INQUIRIES and "check" not in self.model_fields_set:
            raise ValueError("`check` is missing")
        if kind in INQUIRIES and self.check.model_fields_set - {"when"}:
            raise ValueError(f"the `check` of `{kind}` takes only `when`")
        return self


class _File(_Table):
    title: _Prose = Field(min_length=1)
    intro: _Prose = ""
    graph: _Name = ""
    step: list[_Step] = Field(min_length=1)


def _refusal(path: Path, invalid: ValidationError) -> ForkpointError:
    """The first mistake, with its step and key."""
    error = invalid.errors()[0]
    places: list[str] = []
    for part in error["loc"]:
        if isinstance(part, str):
            places.append(f"`{part}`")
        else:
            places[-1] = f"step {part + 1}" if places == ["`step`"] else f"item {part + 1} of {places[-1]}"
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "literal_error":
        problem = f"{places.pop()} must be one of " + error["ctx"]["expected"].replace("'", "")
    else:
        problem = f"{places.pop()} {_PROBLEMS.get(error['type'], error['msg'])}"
    return ForkpointError(f"{', '.join([str(path), *places])}: {problem}.")


def _steps(path: Path, given: list[_Step]) -> tuple[LessonStep, ...]:
    steps: list[LessonStep] = []
    numbers: dict[str | None, int] = {}
    for number, step in enumerate(given):
        place, do = f"{path}, step {number + 1}", step.do.record()
        if step.after is not None and step.after not in numbers:
            raise ForkpointError(
                f"{place}: `from` names `{step.after}`, and no earlier step has that `name`."
            )
        if number == 0 and do.kind != "start":
            raise ForkpointError(f"{place}: the first step must `start` a thread.")
        steps.append(
            LessonStep(
                say=step.say,
                why=step.why,
                result=step.result,
                do=do,
                check=step.check.record(do.kind),
                origin=None if do.kind == "start" else numbers.get(step.after, number - 1),
                where=step.where,
                tab="prompt" if do.kind == "prompt" else step.tab or "",
            )
        )
        if step.name:
            numbers[step.name] = number
    return tuple(steps)


def read_lesson(path: Path) -> Lesson:
    try:
        if path.stat().st_size > LARGEST:
            raise ValueError("it is larger than 1 MB, the limit for a lesson")
        file = _File.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as invalid:
        raise _refusal(path, invalid) from None
    except UnicodeError:
        raise ForkpointError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise ForkpointError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None
    return Lesson(
        id=re.sub(r"^\d+-", "", path.stem),
        path=str(path),
        title=file.title,
        intro=file.intro,
        graph=file.graph,
        steps=_steps(path, file.step),
    )


def bundled() -> dict[str, Lesson]:
    return {lesson.id: lesson for lesson in map(read_lesson, sorted(Path(__file__).parent.glob("*.toml")))}
