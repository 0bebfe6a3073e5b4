"""Other people's agents go on from what was applied, with plain LangGraph, and repeat no tool call."""

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from agents.catalog import AGENTS, APPROVAL, REQUEST
from graphs import snapshots


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    return (
        str(tmp_path / "app.sqlite")
        if request.param == "sqlite"
        else request.getfixturevalue("new_database")()
    )


def state_in_app(agent, address, thread):
    with (PostgresSaver if "://" in address else SqliteSaver).from_conn_string(address) as saver:
        newest = saver.get_tuple({"configurable": {"thread_id": thread}})
        return agent.graph.copy({"checkpointer": saver}).get_state(newest.config)


def finish_in_app(agent, address, thread):
    result = agent.run(address, thread, [None])
    return agent.run(address, thread, [Command(resume=APPROVAL)]) if "__interrupt__" in result else result


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("place", ["input", "middle", "end"])
def test_the_app_reads_the_preview_and_finishes(name, place, address, debug, effects):
    agent = AGENTS[name]
    first = agent.run(address)["messages"]
    found = snapshots(debug(agent.graph, address).thread("t"))
    start = found[{"input": 0, "middle": (len(found) - 1) // 2, "end": -2}[place]]
    if place == "input":
        start = start.edit({"__start__": {"messages": [{"role": "user", "content": "Changed."}]}})
    tip = start.run(single_step=True)
    plan = tip.apply_to_source()
    plan.confirm(force=name == "approval")
    theirs = state_in_app(agent, address, "t")
    assert (theirs.values, theirs.next, theirs.interrupts) == (tip.values, plan.next, tip.interrupts)
    messages = finish_in_app(agent, address, "t")["messages"]
    assert messages[0].text == ("Changed." if place == "input" else first[0].text)
    assert [(m.type, m.name) for m in messages] == [(m.type, m.name) for m in first]


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_the_app_carries_out_a_decision_once(address, debug, effects, decision):
    agent = AGENTS["approval"]
    agent.run(address, inputs=[REQUEST])
    paused = debug(agent.graph, address).thread("t").snapshot()
    paused.answer({"decisions": [{"type": decision}]}, run=False).apply_to_source().confirm()
    assert effects == []
    assert agent.run(address, inputs=[None])["messages"][-1].text.startswith("Settled")
    assert effects.count("refund 77") == (decision == "approve")


@pytest.mark.parametrize(
    ("name", "node", "effect"), [("supervisor", "cashier", "refund 77"), ("deep", "tools", "restart kafka")]
)
def test_the_app_goes_on_from_inside_a_subagent(name, node, effect, address, debug, effects):
    agent = AGENTS[name]
    agent.run(address)
    outer = [each for each in snapshots(debug(agent.graph, address).thread("t")) if node in each.next]
    inside = next(
        each
        for snapshot in outer
        for each in snapshot.inner(node)
        if "tools" in each.nodes and any(m.name == effect.split()[0] for m in each.values["messages"])
    )
    *earlier, last = inside.values["messages"]
    edited = inside.edit({"messages": [*earlier, last.model_copy(update={"content": "seen to"})]})
    edited.apply_to_source().confirm()
    assert "seen to" in finish_in_app(agent, address, "t")["messages"][-1].text + str(
        state_in_app(agent, address, "t").values
    )
    assert effects.count(effect) == 1
