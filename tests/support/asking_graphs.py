"""Graphs that ask several questions at once, or one after the other."""

from langgraph.types import Send, interrupt

from agents.model import Scripted, call
from agents.world import pay, refund
from graphs import build


def asking(*questions):
    return build("start>ask", {"ask": lambda state: {"log": [*map(interrupt, questions)]}}).compile()


def sending(*arguments):
    """Each `Send` asks the same."""
    builder = build("", {"ask": lambda given: {"log": [f"{given['city']} {interrupt('Book?')}"]}})
    builder.add_conditional_edges(
        "__start__", lambda state: [Send("ask", each) for each in arguments], ["ask"]
    )
    return builder.compile()


def clerks():
    """Two subagents of one kind, each of which needs two rounds of approval for the same calls."""
    from deepagents import create_deep_agent

    turns = [[call("refund", order="77"), call("pay", amount=5)], [call("pay", amount=9)], "Done"]
    clerk = {
        "name": "clerk",
        "description": "Settles an order.",
        "system_prompt": "You settle.",
        "tools": [refund, pay],
        "interrupt_on": {"refund": True, "pay": True},
        "model": Scripted(role="clerk", turns=turns),
    }
    tasks = [call("task", subagent_type="clerk", description=f"settle for {who}") for who in ("Ann", "Bob")]
    return create_deep_agent(Scripted(role="lead", turns=[tasks, "Settled"]), subagents=[clerk])
