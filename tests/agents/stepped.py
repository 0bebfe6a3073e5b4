"""A graph to step through: a sync node, an async one, and a fan-out that fails for the word `bad`."""

import asyncio
import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send


class State(TypedDict):
    text: str
    words: list[str]
    sizes: Annotated[list[int], operator.add]


def split(state):
    words = state["text"].split()
    return {"words": words}


async def lower(state):
    await asyncio.sleep(0.001)
    lowered = [word.lower() for word in state["words"]]
    return {"words": lowered}


def measure(word):
    size = len(word)
    if word == "bad":
        raise ValueError(f"cannot measure {word}")
    return {"sizes": [size]}


def fan_out(state):
    return [Send("measure", word) for word in state["words"]]


builder = StateGraph(State).add_sequence([split, lower]).add_node(measure).add_edge(START, "split")
graph = builder.add_conditional_edges("lower", fan_out, ["measure"]).compile()
