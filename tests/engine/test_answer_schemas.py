"""An answer is held to its question's schema, also where the agent's environment has no jsonschema."""

import sys
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from forkpoint.travel.answer_schemas import violation


class Refund(BaseModel):
    model_config = ConfigDict(extra="forbid")
    type: Literal["refund"]
    amount: float = Field(gt=0, le=100)
    note: str | None = Field(None, max_length=3)


class Split(BaseModel):
    type: Literal["split"]
    parts: "list[Refund | Split]" = Field(min_length=1)


TYPES = [
    *(int, float, bool, str, None, Literal[1, "a"], list[int], tuple[int, str], dict[str, bool]),
    *(Annotated[str, Field(pattern="^a", min_length=2)], Annotated[int, Field(ge=1, lt=2)], Refund, Split),
    Annotated[Refund | Split, Field(discriminator="type")],
]
REFUND = {"type": "refund", "amount": 5}
ANSWERS = [
    *(None, True, 0, 1, 1.0, 2.5, "", "a", "ab", "ba", [], [1], [1, "a"], [1, "a", 2], {}, {"a": True}),
    *(REFUND | change for change in ({}, {"amount": 0}, {"amount": 101}, {"note": "long"}, {"other": 1})),
    *({"type": "split", "parts": parts} for parts in ([], [REFUND], [{"type": "split", "parts": [{}]}])),
]


def verdicts(schema):
    return [violation(schema, answer) is None for answer in ANSWERS]


@pytest.mark.parametrize("hint", TYPES, ids=range(len(TYPES)))
def test_the_same_answers_pass_with_and_without_jsonschema(hint, monkeypatch):
    pytest.importorskip("jsonschema")
    schema = TypeAdapter(hint).json_schema()
    expected = verdicts(schema)
    monkeypatch.setitem(sys.modules, "jsonschema", None)
    assert verdicts(schema) == expected
    assert {*expected} == {True, False}


def test_the_fault_is_named_with_its_place(monkeypatch):
    monkeypatch.setitem(sys.modules, "jsonschema", None)
    found = violation(Split.model_json_schema(), {"type": "split", "parts": [REFUND | {"amount": 101}]})
    assert found == "parts.0.amount: 101 is greater than the maximum of 100"


@pytest.mark.parametrize(
    "schema", [{"type": "money"}, {"$ref": "#"}, {"$ref": "#/$defs/Gone"}, {"pattern": "("}, {"allOf": 3}]
)
def test_a_broken_schema_blocks_no_answer(schema, monkeypatch):
    monkeypatch.setitem(sys.modules, "jsonschema", None)
    assert violation(schema, "yes") is None
