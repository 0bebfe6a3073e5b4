"""Subgraphs two levels deep, and one with a memory of its own."""

import operator
from typing import Annotated, TypedDict

from langgraph.types import interrupt

from graphs import before, build


class Text(TypedDict):
    text: str
    x: int


def adds(letter, calls):
    return lambda state: calls.append(letter) or {"text": state["text"] + letter}


def nested(calls, ask=False, **settings):
    last = (lambda s: {"text": s["text"] + interrupt("letter?") + str(s["x"])}) if ask else adds("j", calls)
    deep = build("start>i i>j", {"i": adds("i", calls), "j": last}, Text).compile(**settings)
    middle = build(
        "start>m m>deep deep>n", {"m": adds("m", calls), "deep": deep, "n": adds("n", calls)}, Text
    )
    return build(
        "start>a a>sub sub>z", {"a": adds("a", calls), "sub": middle.compile(), "z": adds("z", calls)}, Text
    ).compile()


def deepest(snapshot):
    middle = next(each for each in before(snapshot, "sub").inner("sub") if each.next == ("deep",))
    return next(each for each in middle.inner("deep") if each.next == ("j",))


class Remembering(TypedDict):
    text: str
    heard: Annotated[list, operator.add]


def with_memory():
    nodes = {"hear": lambda s: {"heard": [s["text"]]}, "tell": lambda s: {"text": "+".join(s["heard"])}}
    inner = build("start>hear hear>tell", nodes, Remembering).compile(checkpointer=True)
    return build("start>sub", {"sub": inner}, Text).compile()
