"""Inside a subgraph at any depth, and subgraphs with a memory of their own."""

import pytest
from langchain.agents import create_agent
from langgraph.types import Command

import internals
from forkpoint import ForkpointError
from graphs import CallsThenReports, before, build, snapshots
from nested_graphs import Text, adds, deepest, nested, with_memory


def test_inner_snapshots_show_their_state_then(started):
    end = started(nested([]), {"text": ""})
    assert [each.values.get("text") for each in before(end, "sub").inner("sub")] == [
        None,
        "a",
        "am",
        "amij",
        "amijn",
    ]
    assert (deepest(end).values["text"], deepest(end).path) == ("ami", ("sub", "deep"))
    (row,) = [step for step in end.thread.timeline() if step.nested]
    assert [r.step.nodes for r in internals.rows_inside(end.thread, row.id)] == [
        (),
        ("__start__",),
        ("m",),
        ("deep",),
        ("n",),
    ]


def test_an_edit_two_levels_deep_reruns_nothing_before_it(started):
    calls = []
    end = started(nested(calls), {"text": ""})
    calls.clear()
    edited = deepest(end).edit({"text": "X"})
    assert (edited.run().values["text"], calls) == ("Xjnz", ["j", "n", "z"])
    assert edited.run().values["text"] == edited.enclosing[0].run().values["text"] == "Xjnz"
    assert edited.edit({"text": "Y"}).run().values["text"] == "Yjnz"
    assert deepest(end).act_as("j", {"text": "me"}).run().values["text"] == "menz"
    assert deepest(end).goto("i").run().values["text"] == "amiijnz"
    assert deepest(end).run().values["text"] == end.values["text"] == "amijnz"
    assert [(c.path, c.after) for c in edited.diff()] == [("text", "X")]


def test_a_router_inside_decides_again(started):
    inner = build("start>i", {"i": adds("i", []), "j": adds("j", [])}, Text)
    inner.add_conditional_edges("i", lambda s: "j" if s["x"] else "__end__")
    end = started(build("start>sub", {"sub": inner.compile()}, Text).compile(), {"text": "", "x": 0})
    edited = before(end, "sub").inner("sub")[-1].edit({"x": 1})
    assert (edited.next, edited.run().values["text"]) == (("j",), "ij")


def test_a_question_inside_is_answered_from_any_level(started):
    calls = []
    paused = started(nested(calls, ask=True), {"text": "", "x": 0})
    assert [question.node for question in paused.questions] == ["sub:deep:j"]
    assert paused.edit({"x": 1}).answer("E").values["text"] == "amiE1nz"
    assert deepest(paused).edit({"text": ""}).answer("I").values["text"] == "I0nz"
    assert paused.answer("P").values["text"] == "amiP0nz"
    assert deepest(paused).answer("Q").values["text"] == "amiQ0nz"
    assert calls.count("i") == 1


def test_a_question_that_the_app_answered_inside_takes_another_answer(debug, app):
    calls = []
    own = app(nested(calls, ask=True))
    own.run({"text": "", "x": 0})
    own.run(Command(resume="old"))
    past = before(debug(own.graph, own.path).thread("t").snapshot(), "sub")
    assert (past.answer("new").values["text"], calls.count("i")) == ("aminew0nz", 1)


def test_an_outer_edit_that_the_subgraph_would_undo_is_refused(started):
    paused = started(nested([], ask=True), {"text": "", "x": 0})
    with pytest.raises(ForkpointError, match="has changed `text` itself"):
        paused.edit({"text": "other"})
    assert paused.goto("sub").edit({"text": "o"}).run().answer("!").values["text"] == "omi!0nz"


def test_pauses_inside_a_subgraph(debug):
    calls = []
    paused = debug(nested(calls)).start({"text": ""}, pause_before=["sub:deep:j"])
    assert (paused.status.detail, calls) == ("breakpoint before sub:deep:j", ["a", "m", "i"])
    assert (paused.run().values["text"], len(calls)) == ("amijnz", 6)
    gated = debug(nested([], interrupt_before=["j"])).start({"text": ""})
    assert gated.status.detail == "before sub:deep:j"
    assert deepest(gated).edit({"text": ""}).run().values["text"] == "jnz"


def test_a_subgraphs_memory_stays_on_its_own_branch(debug, app):
    own = app(with_memory())
    for text in "abc":
        own.run({"text": text})
    end = debug(own.graph, own.path).thread("t").snapshot()
    second = [each for each in snapshots(end.thread) if each.next == ("sub",)][1]
    branch = second.edit({"text": "X"}).run()
    assert branch.values["text"] == "a+X"
    assert end.run({"text": "d"}).values["text"] == "a+b+c+d"
    assert branch.run({"text": "Y"}).values["text"] == "a+X+Y"
    assert second.run().values["text"] == "a+b"
    assert before(end, "sub").run().values["text"] == "a"
    inside = next(each for each in second.inner("sub") if each.next == ("tell",))
    assert inside.edit({"heard": ["Z"]}).run().run({"text": "e"}).values["text"] == "Z+e"


def test_a_subgraph_called_from_a_tool_shows_its_own_keys(started):
    inner = build("start>i", {"i": adds("i", [])}, Text).compile()

    def lookup(word: str):
        """Look up a word."""
        return inner.invoke({"text": word})["text"]

    agent = create_agent(CallsThenReports(calls=[("lookup", {"word": "w"})]), [lookup])
    inside = before(started(agent, {"messages": ["go"]}), "tools").inner("tools")
    assert [each.values for each in inside] == [{}, {"text": "w"}, {"text": "wi"}]
    assert inside[1].edit({"text": "v"}).run().values["messages"][-1].text == "Results: vi"


def test_the_second_call_of_a_subgraph_is_edited_without_repeating_the_first(started):
    calls = []
    inner = build("start>i", {"i": adds("i", calls)}, Text).compile()
    end = started(
        build("start>twice", {"twice": lambda s: inner.invoke(inner.invoke(s))}, Text).compile(), {"text": ""}
    )
    second = [each for each in before(end, "twice").inner("twice") if each.next == ("i",)][1]
    assert (second.edit({"text": "X"}).run().values["text"], len(calls)) == ("Xi", 3)


def test_a_single_step_inside_a_subgraph_runs_one_of_its_nodes(started):
    calls = []
    end = started(nested(calls), {"text": ""})
    calls.clear()
    stepped = before(end, "sub").inner("sub")[1].run(single_step=True)
    assert (calls, stepped.status.detail) == (["m"], "before sub:deep")
    assert (stepped.run(single_step=True).run().values, calls) == (end.values, [*"mijnz"])


@pytest.mark.parametrize("called", [False, True])
def test_a_subgraph_without_checkpoints_runs(debug, called):
    inner = build("start>i i>j", {"i": adds("i", []), "j": adds("j", [])}, Text).compile(checkpointer=False)
    graph = build("start>sub", {"sub": (lambda s: inner.invoke(s)) if called else inner}, Text).compile()
    assert debug(graph).start({"text": ""}).values["text"] == "ij"
