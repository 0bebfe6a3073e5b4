"""Graphs whose bad outcome is decided at a known step."""

import itertools
import operator
import random
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langgraph.graph import START, StateGraph

from agents.model import Scripted, call
from agents.world import balance, refund, search

WRONG = "'wrong' in log"


class Log(TypedDict):
    log: Annotated[list[str], operator.add]


class Dice:
    """The first run always goes wrong. Reruns from the planted step are rescued at the given rate.

    With no seed the rescues are evenly spaced, so that no streak of bad luck can fail a test.
    """

    def __init__(self, rescue=0.5, seed=None):
        self._rescue, self._throws = rescue, itertools.count()
        self._random = None if seed is None else random.Random(seed)

    def rescues(self):
        throw = next(self._throws)
        luck = self._random.random() if self._random else throw * 0.618034 % 1
        return throw > 0 and luck < self._rescue


def chain(count, planted, dice, **nodes):
    """Nodes `n0`, `n1` and so on, one after another. `nodes` replaces some."""

    def node(number):
        return lambda state: {"log": ["wrong" if number == planted and not dice.rescues() else "fine"]}

    builder, last = StateGraph(Log), START
    for number in range(count):
        name = f"n{number}"
        builder.add_node(name, nodes.get(name) or node(number)).add_edge(last, name)
        last = name
    return builder.set_finish_point(last).compile()


class Fickle(Scripted):
    """Its second reply is a refund, unless the dice rescue it."""

    dice: object

    def _generate(self, messages, stop=None, run_manager=None, **settings):
        is_second = sum(message.type == "ai" for message in messages) == 1
        second = (
            [call("balance", account="a")]
            if is_second and self.dice.rescues()
            else [call("refund", order="7")]
        )
        turns = [[call("search", query="q")], second, "Done"]
        return Scripted(role=self.role, turns=turns)._generate(messages)


def clerk():
    idle = before_model(lambda state, runtime: None, name="Idle")
    model = Fickle(role="clerk", turns=[], dice=Dice())
    return create_agent(model, [search, refund, balance], middleware=[idle], name="clerk")
