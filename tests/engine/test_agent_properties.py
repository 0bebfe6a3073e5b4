"""Random agents with tools and subagents, and random actions on them, from fixed seeds."""

import collections
import random

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import StructuredTool
from langgraph.types import Command

import internals
from agents.catalog import REQUEST
from agents.middleware import look, stamp
from agents.model import Scripted, call
from agents.world import refund, restart, search
from graphs import snapshots
from random_graphs import with_inner

TOOLS = {"search": (search, "query"), "refund": (refund, "order"), "restart": (restart, "service")}


def random_agent(rng, name="lead", depth=0):
    """Arguments come from two values, so equal calls recur within and between agents."""
    helpers = [random_agent(rng, f"{name}_{n}", depth + 1) for n in range(rng.randint(0, 2 - depth))]

    def random_call():
        if helpers and rng.random() < 0.5:
            return call(rng.choice(helpers).name, errand=rng.choice("ab"))
        tool = rng.choice([*TOOLS])
        return call(tool, **{TOOLS[tool][1]: rng.choice("ab")})

    turns = [[random_call() for _ in range(rng.randint(1, 2))] for _ in range(rng.randint(1, 3 - depth))]
    middleware = [
        each for each in (look, stamp, HumanInTheLoopMiddleware({"refund": True})) if rng.random() < 0.3
    ]
    tools = [*(tool for tool, _ in TOOLS.values()), *map(as_tool, helpers)]
    return create_agent(Scripted(role=name, turns=[*turns, name]), tools, middleware=middleware, name=name)


def as_tool(agent):
    def delegate(errand: str) -> str:
        return agent.invoke({"messages": [errand]})["messages"][-1].text

    return StructuredTool.from_function(delegate, name=agent.name, description="A subagent.")


def approval(question):
    return {"decisions": [{"type": "approve"}] * len(question.value["action_requests"])}


def finish_in_app(own, input):
    result = own.run(input)
    while "__interrupt__" in result:
        result = own.run(Command(resume={item.id: approval(item) for item in result["__interrupt__"]}))
    return result


def said(values):
    return [
        (m.type, m.text, [(c["name"], c["args"]) for c in getattr(m, "tool_calls", ())])
        for m in values["messages"]
    ]


def facts(snapshot):
    fresh = snapshot.thread.snapshot(snapshot.id)
    return fresh.values, fresh.next, fresh.parent_id, fresh.nodes


@pytest.fixture
def recorded(seed, app, debug, effects):
    rng = random.Random(seed)
    own = app(random_agent(rng))
    finish_in_app(own, REQUEST)
    effects.clear()
    return rng, own, [*with_inner(snapshots(debug(own.graph, own.path).thread("t")))]


def with_other_arguments(rng, snapshot):
    """An edit of one open call of a plain tool to arguments that were never recorded, if there is one."""
    messages = snapshot.values["messages"]
    calls = getattr(messages[-1], "tool_calls", []) if messages else []
    plain = [n for n, each in enumerate(calls) if each["name"] in TOOLS]
    if not plain:
        return None
    n = rng.choice(plain)
    path = f"messages[{len(messages) - 1}].tool_calls[{n}].args.{TOOLS[calls[n]['name']][1]}"
    return snapshot.edit(snapshot.changed_at({path: f"new{rng.randrange(10**6)}"}))


def as_effect(name, args):
    return f"{name} {next(iter(args.values()))}"


def finish(snapshot, effects):
    """Run to the end. Each run may make only the calls that were listed as real where it began."""
    for _ in range(50):
        pending = [question for question in snapshot.questions if question.pending]
        if pending:
            snapshot = snapshot.answer(approval(pending[0]), pending[0].id, run=False)
        listed = [each.call for each in snapshot.upcoming_calls() if not each.recorded]
        seen = collections.Counter(as_effect(each.name, each.args) for each in listed)
        so_far, snapshot = len(effects), snapshot.run()
        assert snapshot.error is None
        assert collections.Counter(effects[so_far:]) <= seen
        if not snapshot.next:
            return snapshot
    pytest.fail("it never ended")


@pytest.mark.parametrize("seed", [*range(10), 27, 75])
def test_an_unchanged_replay_ends_the_same_and_no_tool_acts(recorded, effects):
    rng, own, found = recorded
    digest, ending = own.digest(), said(own.history()[-1].values)
    for snapshot in rng.sample(found, 3):
        snapshot = snapshot.run()
        while pending := [question for question in snapshot.questions if question.pending]:
            snapshot = snapshot.answer(approval(pending[0]), pending[0].id)
        assert (snapshot.status.name, effects) == ("done", [])
        assert said(snapshot.values) == ending
    assert own.digest() == digest


@pytest.mark.parametrize("seed", range(100, 110))
def test_after_a_change_no_tool_acts_unseen_and_the_past_stays(recorded, effects):
    rng, own, found = recorded
    digest, known = own.digest(), {snapshot: facts(snapshot) for snapshot in found}
    for _ in range(3):
        start = rng.choice([snapshot for snapshot in known if snapshot.next and snapshot.nodes])
        changed = with_other_arguments(rng, start) or start.goto("model")
        effects.clear()
        changed.repeat(2)
        assert effects == []
        end = finish(changed, effects)
        assert {snapshot: facts(snapshot) for snapshot in known} == known
        known |= {snapshot: facts(snapshot) for snapshot in with_inner([end])}
    assert own.digest() == digest


@pytest.mark.parametrize("seed", range(200, 210))
def test_the_app_makes_an_applied_call_once(recorded, effects):
    rng, own, found = recorded
    digest, earlier = own.digest(), own.history()
    asking = [snapshot for snapshot in found if snapshot.nodes == ("model",)]
    edits = (with_other_arguments(rng, snapshot) for snapshot in rng.sample(asking, len(asking)))
    edited = next(filter(None, edits))
    tip = finish(edited, effects) if rng.random() < 0.5 else internals.outermost(edited)
    plan, shown = tip.apply_to_source(), tip.values
    assert own.digest() == digest
    plan.confirm(force=True)
    now = own.history()
    assert (now[: len(earlier)], now[-1].values) == (earlier, shown)
    assert finish_in_app(own, None)["messages"][-1].text.startswith("lead")
    assert len([effect for effect in effects if " new" in effect]) == 1
