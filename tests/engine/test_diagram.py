"""What the diagram draws of real agents, and where a snapshot is in it."""

import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

import internals
from agents.catalog import AGENTS, REQUEST
from agents.model import Scripted, call
from agents.world import search
from forkpoint.history import visits
from forkpoint.service.handlers.diagram import trail
from forkpoint.service.requests.diagram import DrawDiagram
from forkpoint.service.requests.node import DescribeNode


class Count(TypedDict):
    n: Annotated[int, operator.add]


def chain(**nodes):
    builder = StateGraph(Count).add_sequence([*nodes.items()])
    return builder.add_edge(START, next(iter(nodes))).compile()


def add(state):
    return {"n": 1}


def fail(state):
    raise ValueError("no")


def drawn(debugger, thread=None, **boxes):
    return internals.ask(debugger, DrawDiagram(thread, tuple(boxes.items())))


def titles(drawing):
    return {shape.title for shape in drawing.shapes if not shape.is_folded}


def edges(drawing):
    named = {shape.element: shape.title for shape in drawing.shapes if not shape.is_folded}
    return {(named[start], named[end]) for start, end, _ in drawing.edges}


def counts(snapshot):
    return dict(trail(snapshot._point).visits)


@pytest.fixture
def deep(debug, tmp_path):
    AGENTS["deep"].run(tmp_path / "app.sqlite")
    return debug(AGENTS["deep"].graph, tmp_path / "app.sqlite")


def test_middleware_is_folded_onto_its_node_and_listed_there(debug):
    debugger = debug(AGENTS["async"].graph)
    drawing = drawn(debugger)
    assert titles(drawing) == {"start", "model", "tools", "end"}
    assert edges(drawing) >= {("start", "model"), ("model", "tools"), ("tools", "model"), ("model", "end")}
    assert "2 middleware" in drawing.dot
    assert {shape.title for shape in drawing.shapes if shape.is_folded} == {
        "middleware before model",
        "middleware after model",
    }
    groups = internals.ask(debugger, DescribeNode(None, "model", 9)).groups
    assert {group.heading: [each.node for each in group.links] for group in groups} == {
        "Middleware before the model": ["ModelCallLimitMiddleware.before_model"],
        "Middleware after the model": ["ModelCallLimitMiddleware.after_model"],
    }


def test_a_node_that_is_only_named_like_middleware_is_drawn(debug):
    assert "x.after_model" in titles(drawn(debug(chain(**{"x.after_model": add}))))


def test_subagents_hang_on_the_node_that_calls_them_before_any_thread(debug):
    drawing = drawn(debug(AGENTS["deep"].graph))
    agents = {shape.title for shape in drawing.shapes if shape.box == "closed"}
    assert agents == {"researcher", "ops", "general-purpose"}
    assert {edge for edge in edges(drawing) if edge[1] in agents} == {("tools", name) for name in agents}


def test_the_subagents_that_ran_are_open_until_the_user_says_otherwise(deep):
    assert {"ops › model", "researcher › tools"} <= titles(drawn(deep, "t"))
    chosen = titles(drawn(deep, "t", **{"tools|ops": False, "tools|general-purpose": True}))
    assert "ops › model" not in chosen
    assert {"ops", "general-purpose › model"} <= chosen


def test_with_no_graph_subagents_are_drawn_from_the_thread(debug, tmp_path):
    AGENTS["deep"].run(tmp_path / "app.sqlite")
    found = edges(drawn(debug(None, tmp_path / "app.sqlite"), "t"))
    assert found >= {("tools", "ops"), ("tools", "researcher"), ("ops › model", "ops › tools")}


def test_agents_in_tools_go_by_their_tool_or_by_what_the_thread_calls_them(opened):
    known = create_agent(Scripted(role="a", turns=["A"]), [search])

    @tool
    def ask_known() -> str:
        """Runs an agent that the code shows."""
        return known.invoke(REQUEST)["messages"][-1].text

    @tool
    def ask_fresh() -> str:
        """Builds its agent when it is called."""
        return (
            create_agent(Scripted(role="b", turns=["B"]), name="a:b|c").invoke(REQUEST)["messages"][-1].text
        )

    boss = Scripted(role="boss", turns=[[call("ask_known")], [call("ask_fresh")], "Heard"])
    debugger, end = opened(create_agent(boss, [ask_known, ask_fresh]))
    assert {shape.title for shape in drawn(debugger).shapes if shape.box} == {"ask_known"}
    assert titles(drawn(debugger, "t")) >= {"ask_known › model", "a:b|c › model"}
    assert counts(end)["tools|ask_known:model"] == 1


def test_a_supervisors_members_are_boxes_in_their_nodes_places(debug):
    found = edges(drawn(debug(AGENTS["supervisor"].graph)))
    assert found >= {("supervisor", "finder"), ("finder", "supervisor"), ("finder › model", "finder › tools")}


def test_an_inner_step_is_placed_in_its_own_subagent(deep):
    thread = deep.thread("t")
    for step in thread.steps_of("tools:model"):
        snapshot = thread.snapshot(step.id)
        box, found = f"tools|{snapshot.metadata['lc_agent_name']}", trail(snapshot._point)
        assert (found.ran, found.around) == ((f"{box}:model",), ("tools", box))


def test_visits_are_counted_up_to_the_selection(deep):
    thread = deep.thread("t")
    at_end = counts(thread.snapshot())
    assert [at_end[key] for key in ("model", "tools", "tools|ops", "tools|ops:model")] == [4, 3, 1, 3]
    second = counts(thread.snapshot(thread.steps_of("model")[1].id))
    assert (second["model"], second["tools"], second.get("tools|ops")) == (2, 1, None)


def test_a_handoff_to_the_parent_counts_as_a_visit(opened):
    found = counts(opened(AGENTS["supervisor"].graph)[1])
    assert [found[key] for key in ("supervisor", "supervisor:tools", "finder:tools")] == [3, 2, 1]


def test_visits_on_another_branch_are_not_counted(started):
    end = started(chain(a=add, inner=chain(b=add), c=add), {"n": 0})
    again = end.thread.snapshot(end.thread.steps_of("a")[0].id).edit({"n": 5}).run()
    assert counts(again) == counts(end) == {"a": 1, "inner": 1, "inner:b": 1, "c": 1}


def test_too_many_subgraph_calls_to_read_get_no_count_and_are_still_drawn(deep, monkeypatch):
    monkeypatch.setattr(visits, "_MOST_STEPS", 1)
    assert not [key for key in counts(deep.thread("t").snapshot()) if key.startswith("tools|")]
    assert "ops › model" in titles(drawn(deep, "t"))


def test_the_innermost_failed_node_is_marked_all_along_its_branch(started):
    failed = started(chain(a=add, inner=chain(b=add, bad=fail)), {"n": 0})
    root = internals.outermost(failed)
    assert trail(root._point).failed == ("inner:bad",)
    first = trail(root.thread.snapshot(root.thread.timeline()[0].id)._point)
    assert (first.failed, first.fails_later) == ((), ("inner:bad",))


def test_the_innermost_node_that_asks_is_marked(started):
    waiting = started(chain(inner=chain(ask=lambda state: {"n": interrupt("How many?")})), {"n": 0})
    assert trail(internals.outermost(waiting)._point).asking == ("inner:ask",)


def test_with_no_graph_a_node_that_never_finished_is_drawn(app, debug):
    own = app(chain(a=add, bad=fail))
    with pytest.raises(ValueError, match="no"):
        own.run({"n": 0})
    assert ("a", "bad") in edges(drawn(debug(None, own.path), "t"))


def test_a_subagents_node_has_only_its_own_steps_and_names_its_namesakes(deep):
    details = internals.ask(deep, DescribeNode("t", "tools|ops:model", 9))
    assert (details.title, details.node, details.count) == ("ops › model", "tools:model", 3)
    assert "researcher › model" in details.shared_with
    assert internals.ask(deep, DescribeNode("t", "tools|ops", 9)).count == 1


def test_a_router_that_names_no_targets_is_not_drawn_as_an_end(debug):
    builder = StateGraph(Count).add_node("a", add).add_node("b", add).add_edge(START, "a")
    debugger = debug(builder.add_conditional_edges("a", lambda state: "b").compile())
    assert ("a", "end") not in edges(drawn(debugger))
    assert ("a", "b") in edges(drawn(debugger, debugger.start({"n": 0}).thread.id))
