"""Graphs that choose what runs next: by a router, by a command and in lanes."""

from typing import Literal

from langgraph.graph import END
from langgraph.types import Command

from graphs import build


def routed(router, **settings):
    builder = build("start>a", {"left": None, "right": None})
    builder.add_conditional_edges("a", router, ["left", "right", END])
    return builder.compile(**settings)


def by_sign(state):
    return "left" if state["x"] < 0 else "right" if state["x"] else END


def commanding():
    def a(state) -> Command[Literal["b", "c"]]:
        return Command(update={"log": ["a"]}, goto="b")

    return build("start>a", {"a": a, "b": None, "c": None, "extra": None})


LANES = "start>a start>b a>a2 a2+b>join"
