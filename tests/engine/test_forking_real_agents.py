"""On every step of every test agent, Forkpoint reads and forks as plain LangGraph would."""

import re

import pytest
from deepagents import create_deep_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from agents import deep
from agents.catalog import AGENTS, APPROVAL, REQUEST
from agents.model import Scripted, call

WITH_STATE = [name for name in AGENTS if name != "functional"]


def gist(values):
    """The state without ids and times, and without the numbers that count the tools' effects."""
    messages = [
        (
            m.type,
            re.sub(r"-?\d+", "#", m.text),
            [(c["name"], c["args"]) for c in getattr(m, "tool_calls", ())],
        )
        for m in values["messages"]
    ]
    files = {path: file["content"] for path, file in values.get("files", {}).items()}
    return messages, files, values.get("todos")


class Recorded:
    """An agent's thread as its app wrote it."""

    def __init__(self, agent, path, debug):
        self.agent, self.path = agent, path
        self.result = agent.run(path)
        self.thread = debug(agent.graph, path).thread("t")
        roots = [self.thread.snapshot(step.id) for step in self.thread.timeline()]
        inner = [each for root in roots for node in {*root.next} for each in root.inner(node)]
        self.snapshots = [*roots, *inner]

    def finish(self, snapshot):
        end = snapshot.run(approve=True, allow="*")
        for answer in self.agent.answers if end.status.name == "paused" else ():
            end = end.answer(answer, allow="*")
        assert end.status.name == "done", (snapshot.path, snapshot.next, end.status)
        return end.values


@pytest.fixture
def recorded(request, tmp_path, debug, effects):
    return Recorded(AGENTS[request.param], tmp_path / "app.sqlite", debug)


def on(names):
    return pytest.mark.parametrize("recorded", names, indirect=True)


@on(AGENTS)
def test_every_step_reads_as_in_langgraph(recorded):
    with SqliteSaver.from_conn_string(str(recorded.path)) as saver:
        stored = {each.checkpoint["id"]: each.config for each in saver.list(None)}
        assert {each.id for each in recorded.snapshots} == stored.keys()
        for each in recorded.snapshots:
            place = stored[each.id]["configurable"] | {"__pregel_checkpointer": saver}
            theirs = each._point.graph.get_state({"configurable": place})
            assert (each.values, each.next) == (theirs.values, tuple(task.name for task in theirs.tasks))
            assert each.status.name == ("past" if each.next else "done")


@on(AGENTS)
def test_a_replay_ends_as_the_app_did(recorded):
    for each in recorded.snapshots:
        assert gist(recorded.finish(each)) == gist(recorded.result), (each.path, each.next)


@on(WITH_STATE)
def test_acting_as_a_node_with_its_own_output_ends_as_the_app_did(recorded):
    for each in recorded.snapshots:
        for task in each.tasks:
            if task.output is not None and task.node != "__start__":
                acted = each.act_as(task.node, task.output, task=task.id)
                ours, theirs = gist(recorded.finish(acted)), gist(recorded.result)
                if len(each.tasks) > 1:
                    # As with `update_state`, the update lands before those of the tasks still to run.
                    ours, theirs = (sorted(re.findall(r"\w+", repr(side))) for side in (ours, theirs))
                assert ours == theirs, (each.path, task.node)


@on(WITH_STATE)
def test_going_to_the_next_node_ends_as_the_app_did(recorded):
    for each in recorded.snapshots:
        for node in {*each.next} - {"__start__"}:
            assert gist(recorded.finish(each.goto(node))) == gist(recorded.result), (each.path, node)


@on(WITH_STATE)
def test_an_edit_of_a_tools_result_reaches_the_end(recorded):
    for each in recorded.snapshots:
        messages = each.values.get("messages", [])
        if each.next and messages and messages[-1].type == "tool":
            edited = each.edit(each.changed_at({f"messages[{len(messages) - 1}].content": "EDITED"}))
            assert edited.next == each.next
            end = recorded.finish(edited)
            assert "EDITED" in repr(end["messages"]), (each.path, each.next)
            assert [m.type for m in end["messages"]] == [m.type for m in recorded.result["messages"]]


def with_call(snapshot, **changes):
    """An edit of the last message's last call."""
    messages = snapshot.values["messages"]
    messages[-1].tool_calls[-1].update(changes)
    return snapshot.edit({"messages": messages})


@on(["supervisor"])
def test_an_edited_handoff_goes_to_the_other_agent(recorded, effects):
    handing = next(each for each in recorded.snapshots if each.path and each.next == ("tools",))
    effects.clear()
    end = recorded.finish(with_call(handing, name="transfer_to_cashier"))
    assert effects == ["refund 77"]
    assert {message.name for message in end["messages"] if message.type == "ai"} == {"supervisor", "cashier"}


@on(["deep"])
def test_an_edit_inside_one_subagent_runs_only_the_rest_of_that_one(recorded, effects):
    inside = next(each for each in recorded.snapshots if each.path and each.next == ("tools", "tools"))
    effects.clear()
    end = recorded.finish(with_call(inside, args={"service": "db"}))
    assert sorted(effects) == ["restart db", "search CDC"]
    assert "db did not come back" in end["messages"][-1].text
    assert gist(end)[1:] == gist(recorded.result)[1:]


@on(["approval"])
@pytest.mark.parametrize("decision", [{"type": "approve"}, {"type": "reject", "message": "no"}])
def test_another_answer_ends_as_it_would_have_in_the_app(recorded, decision):
    answer = {"decisions": [decision]}
    theirs = recorded.agent.run(recorded.path, "other", [REQUEST, Command(resume=answer)])
    asking = next(each for each in recorded.snapshots if each.questions)
    assert gist(asking.answer(answer, allow="*").values) == gist(theirs)


@on(["functional"])
def test_an_entrypoints_edited_input_ends_as_it_would_have_in_the_app(recorded):
    request = {"messages": [{"role": "user", "content": "Another wish."}]}
    theirs = recorded.agent.run(recorded.path, "other", [request])
    assert gist(recorded.finish(recorded.snapshots[0].edit({"__start__": request}))) == gist(theirs)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_parallel_subagents_that_both_ask_are_answered_apart(app, debug, effects, order):
    tasks = [call("task", subagent_type=name, description="go") for name in ("researcher", "ops")]
    subagents = [
        deep.researcher | {"interrupt_on": {"write_file": True}},
        deep.ops | {"interrupt_on": {"write_file": True}},
    ]
    own = app(create_deep_agent(Scripted(role="lead", turns=[tasks, "Reported"]), subagents=subagents))
    asked = own.run(REQUEST)["__interrupt__"]
    refusal = {"decisions": [{"type": "reject", "message": "no"}]}
    answers = [(each.id, refusal if "/ops.md" in repr(each.value) else APPROVAL) for each in asked]
    snapshot, acted = debug(own.graph, own.path).thread("t").snapshot(), [*effects]
    for key, answer in map(answers.__getitem__, order):
        snapshot = snapshot.answer(answer, key, allow="*")
    assert (effects, [*snapshot.values["files"]]) == (acted, ["/notes.md"])
    assert gist(snapshot.values) == gist(own.run(Command(resume=dict(answers))))
