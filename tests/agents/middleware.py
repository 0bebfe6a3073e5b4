"""`create_agent` with sync, async and approval middleware."""

from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    before_model,
    wrap_model_call,
    wrap_tool_call,
)

from agents.model import Scripted, call
from agents.world import balance, pay, refund, search


def _stamped(result):
    """Middleware that changes a result must not do so twice when that result is replayed."""
    return result.model_copy(update={"content": f"[{result.content}]"})


@wrap_model_call
def polite(request, handler):
    return handler(request.override(system_prompt="Be polite."))


@wrap_tool_call
def stamp(request, handler):
    return _stamped(handler(request))


@wrap_model_call
async def polite_async(request, handler):
    return await handler(request.override(system_prompt="Be polite."))


@wrap_tool_call
async def stamp_async(request, handler):
    return _stamped(await handler(request))


@before_model
def look(state, runtime):
    return None


def _teller(model, *middleware):
    turns = [[call("balance", account="a")], [call("pay", amount=70)], [call("balance", account="a")], "Paid"]
    return create_agent(model(role="teller", turns=turns), [balance, pay], middleware=middleware)


def build_sync(model):
    return _teller(model, look, polite, stamp)


def build_async(model):
    return _teller(model, ModelCallLimitMiddleware(run_limit=20), polite_async, stamp_async)


def build_approval(model):
    turns = [[call("search", query="order 77"), call("refund", order="77")], "Settled"]
    asking = HumanInTheLoopMiddleware({"refund": True})
    return create_agent(model(role="clerk", turns=turns), [search, refund], middleware=[asking])


with_sync = build_sync(Scripted)
with_async = build_async(Scripted)
with_approval = build_approval(Scripted)
