"""A shop's deep agent and many of its threads: done, failed, waiting and looping, by several users.

Its bug is that it refunds a late order without looking it up. `build(is_fixed=True)` is the mended agent.
"""

import time
import uuid

from deepagents import create_deep_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool

from agents.model import call

USERS = ("ann", "bob", "Cy Young")
KINDS = ("where", "late", "where", "late", "broken", "late", "cancel", "where", "lost", "where")
"""Thread n asks about `KINDS[n % 10]`. `broken` fails, `cancel` waits for approval, and `lost` loops."""


@tool
def lookup_order(order: str) -> str:
    """Where an order is."""
    return f"order {order} has shipped"


@tool
def refund_order(order: str) -> str:
    """Refund an order."""
    return f"refunded {order}"


@tool
def cancel_order(order: str) -> str:
    """Cancel an order."""
    return f"cancelled {order}"


@tool
def track_parcel(order: str, problem: str) -> str:
    """Ask the carrier."""
    if problem == "broken":
        raise TimeoutError(f"the carrier did not answer for order {order}")
    return "no news"


class Clerk(BaseChatModel):
    """Decides by the request, which ends in its kind and the order's number."""

    role: str
    is_fixed: bool = False
    seconds: float = 0

    @property
    def _llm_type(self):
        return "clerk"

    def bind_tools(self, tools, **settings):
        return self

    def _calls(self, kind, order):
        if self.role == "courier":
            return [call("track_parcel", order=order, problem=kind)] * (5 if kind == "lost" else 1)
        if kind in ("broken", "lost"):
            return [call("task", subagent_type="courier", description=f"Track this: {kind} {order}")]
        if kind == "late" and not self.is_fixed:
            return [call("refund_order", order=order)]
        return [call("cancel_order" if kind == "cancel" else "lookup_order", order=order)]

    def _generate(self, messages, stop=None, run_manager=None, **settings):
        time.sleep(self.seconds)
        request = next(message for message in messages if message.type == "human")
        results = [message.text for message in messages if message.type == "tool"]
        due = self._calls(*request.text.split()[-2:])[len(results) :][:1]
        used = 900 + 40 * len(messages)
        reply = AIMessage(
            "" if due else f"Here is what I found: {results[-1]}",
            tool_calls=[each | {"id": f"call_{uuid.uuid4().hex[:12]}"} for each in due],
            response_metadata={"model_name": "gpt-4o-mini", "model_provider": "openai"},
            usage_metadata={"input_tokens": used, "output_tokens": 20, "total_tokens": used + 20},
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


def build(is_fixed=False, seconds=0):
    courier = {
        "name": "courier",
        "description": "Tracks parcels.",
        "system_prompt": "You track parcels.",
        "tools": [track_parcel],
        "model": Clerk(role="courier", seconds=seconds),
    }
    return create_deep_agent(
        Clerk(role="lead", is_fixed=is_fixed, seconds=seconds),
        tools=[lookup_order, refund_order, cancel_order],
        subagents=[courier],
        interrupt_on={"cancel_order": True},
    )


graph = build()
fixed = build(is_fixed=True)


def write(saver, count):
    """Run `count` threads with plain LangGraph, named `t0`, `t1` and so on."""
    app = graph.copy({"checkpointer": saver})
    for number in range(count):
        kind, user = KINDS[number % len(KINDS)], USERS[number % len(USERS)]
        config = {"configurable": {"thread_id": f"t{number}"}, "metadata": {"user_id": user}}
        request = {"role": "user", "content": f"About my order: {kind} {98_700 + number}"}
        try:
            app.invoke({"messages": [request]}, config)
        except TimeoutError:
            assert kind == "broken"
