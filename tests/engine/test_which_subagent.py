"""A step inside a subagent belongs to that subagent's graph, or to none if that cannot be known."""

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, MessagesState
from langgraph.prebuilt import ToolNode

import internals
from agents.catalog import AGENTS, REQUEST
from agents.model import Scripted, call
from forkpoint import ForkpointError
from forkpoint.service.requests.node import DescribeNode
from graphs import before, build, texts


def inner_steps(debugger, node):
    thread = debugger.thread("t")
    return [thread.snapshot(step.id) for step in thread.steps_of(node)]


def outcomes(debugger, node):
    return [verdict.outcome for verdict in debugger.check([node])]


def says(text, **settings):
    return create_agent(Scripted(role=text, turns=[text]), **settings)


def as_tool(name, agent):
    @tool(name)
    def ask():
        """Ask a colleague."""
        return agent.invoke(REQUEST)["messages"][-1].text

    return ask


def boss(*names):
    return Scripted(role="boss", turns=[[call(name) for name in names], "Heard"])


def test_each_deep_subagent_is_checked_with_its_own_model(debug, tmp_path):
    AGENTS["deep"].run(tmp_path / "app.sqlite")
    debugger = debug(AGENTS["deep"].graph, tmp_path / "app.sqlite")
    assert outcomes(debugger, "tools:model") == ["same"] * 6
    for step in inner_steps(debugger, "tools:model"):
        name = step.metadata["lc_agent_name"]
        edited = step.edit({"messages": step.values["messages"][:1]}, preview=True)
        assert step._point.graph.name == edited._point.graph.name == edited.metadata["lc_agent_name"] == name
        node = internals.ask(debugger, DescribeNode(step.thread.id, f"tools|{name}:tools", 0))
        assert any("def restart" in each.text for each in node.sources) == (name == "ops")


@pytest.mark.parametrize(
    "sends", [True, pytest.param(False, marks=pytest.mark.needs("tool call ids in checkpoints"))]
)
def test_unnamed_agents_are_told_apart_by_the_tool_that_ran_them(app, debug, sends):
    tools, model = [as_tool(name, says(name)) for name in "ab"], boss("b", "a")
    nodes = {"model": lambda s: {"messages": model.invoke(s["messages"])}, "tools": ToolNode(tools)}
    own = app(
        create_agent(model, tools)
        if sends
        else build("start>model model>tools", nodes, MessagesState).compile()
    )
    own.run(REQUEST)
    assert outcomes(debug(own.graph, own.path), "tools:model") == ["same", "same"]


def test_graphs_that_begin_alike_are_told_apart_by_how_they_went_on(started):
    short = build("start>a", {"a": lambda s: None, "left": None})
    short.add_conditional_edges("a", lambda s: "left" if s["x"] else END)
    long = build("start>a a>b", {"left": None}).compile()
    short = short.compile()
    node = {"both": lambda s: {"log": long.invoke(s)["log"] + short.invoke(s)["log"]}}
    end = started(build("start>both", node).compile(), {"x": 0})
    first, second = (each for each in before(end, "both").inner("both") if each.next == ("a",))
    assert (first.act_as("a").next, second.edit({"x": 1}).act_as("a").next) == (("b",), ("left",))


def test_graphs_that_cannot_be_told_apart_are_never_guessed(app, debug):
    one, two = says("one"), says("two")
    own = app(build("start>both", {"both": lambda s: two.invoke(one.invoke(s))}, MessagesState).compile())
    own.run(REQUEST)
    debugger = debug(own.graph, own.path)
    step = inner_steps(debugger, "both:model")[1]
    assert texts(step)[-1] == "two: "
    with pytest.raises(ForkpointError, match="can run 2 graphs of this shape"):
        step.edit({"messages": []})
    assert "can run 2 graphs of this shape" in internals.graph_doubt(step)
    assert outcomes(debugger, "both:model") == ["skipped", "skipped"]
    assert texts(step.thread.snapshot(step.parent_id).run())[1:] == ["one: ", "two: "]


def test_an_edit_that_an_unknown_subgraph_would_undo_is_refused(started):
    node = {"sub": lambda s: build("start>a").compile(interrupt_before=["a"]).invoke(s)}
    paused = started(build("start>sub", node).compile(), {"x": 0})
    with pytest.raises(ForkpointError, match="its own copy of `x`"):
        paused.edit({"x": 1})
    assert paused.goto("sub").edit({"x": 1}).run().run().values["x"] == 1


def test_an_agent_built_at_run_time_is_not_taken_for_one_in_the_code(app, debug):
    known = says("known", name="known")
    node = {"both": lambda s: says("fresh", name="fresh").invoke(known.invoke(s))}
    own = app(build("start>both", node, MessagesState).compile())
    own.run(REQUEST)
    found, fresh = inner_steps(debug(own.graph, own.path), "both:model")
    assert (internals.graph_nodes(found), internals.graph_nodes(fresh)) == (["model"], [])
    assert "agent `fresh`" in internals.graph_doubt(fresh)


def test_an_unnamed_graph_inside_a_named_agent_is_found(app, debug):
    tools = [as_tool("a", says("a")), as_tool("b", says("b", name="b"))]
    own = app(create_agent(boss("a", "b"), tools, name="main"))
    own.run(REQUEST)
    assert outcomes(debug(own.graph, own.path), "tools:model") == ["same", "same"]


def test_an_agent_inside_a_task_can_be_edited(started):
    one, two, ran = says("one"), says("two"), []

    @task
    def first(request):
        ran.append("first")
        return one.invoke(request)

    @task
    def second(request):
        return two.invoke(request)

    @entrypoint()
    def flow(request: dict):
        return second(first(request).result()).result()

    inside = [
        each for each in before(started(flow, REQUEST), "flow").inner("flow") if each.next == ("model",)
    ]
    assert [each._point.graph for each in inside] == [one, two]
    assert (texts(inside[1].edit({"messages": ["other"]}).run()), ran) == (["other", "two: "], ["first"])
