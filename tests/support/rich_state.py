"""A state of types that JSON cannot hold, and a graph that shows what its node is given."""

import dataclasses
import enum
from datetime import date
from typing import Any, TypedDict

import numpy
from pydantic import BaseModel

from graphs import build


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


@dataclasses.dataclass
class Place:
    city: str
    at: tuple[float, float]


class Order(BaseModel):
    total: float
    colour: Colour
    due: date


class Rich(TypedDict):
    order: Order
    place: Place
    pair: tuple[int, str]
    blob: bytes
    grid: Any
    tags: set[str]


RICH = {
    "order": Order(total=5, colour=Colour.RED, due=date(2026, 1, 2)),
    "place": Place("Oslo", (1.0, 2.0)),
    "pair": (1, "a"),
    "blob": b"\x00\xff",
    "grid": numpy.array([[1, 2], [3, 4]], dtype="int16"),
    "tags": {"a"},
}


def looking(state_type, seen):
    return build("start>a a>b", {"a": lambda s: None, "b": lambda s: seen.append(s)}, state_type).compile()
