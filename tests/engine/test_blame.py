"""Blame across a subgraph's start, and among parallel writers."""

import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import add_messages

from agents import deep
from forkpoint.demos import support
from graphs import before, build
from nested_graphs import deepest, nested


def test_the_tutorial_works_from_the_inner_step(started):
    end = started(support.graph, {"messages": ["Please refund order 1002."]})
    inner = end.thread.snapshot(end.thread.find("order.total < 0")[0].id)
    assert (inner.nodes, inner.blame("coupon").nodes) == (("subtract_coupon",), ("find_coupon",))
    assert [(each.nodes, each.value) for each in inner.revisions("order.total")] == [
        (("subtract_coupon",), -1380),
        (("find_order",), 120),
    ]


def test_blame_leaves_two_subgraphs(started):
    inner = deepest(started(nested([]), {"text": "", "x": 1}))
    assert [each.nodes for each in inner.revisions("text")] == [("i",), ("m",), ("a",), ("__start__",)]
    assert inner.blame("x").ns == ""


def test_an_edit_inside_a_subgraph_is_blamed_before_what_was_handed_in(debug):
    start = before(debug(support.graph).start("Refund 1002"), "pricing").inner("pricing")[1]
    revisions = start.edit({"coupon": 15}).revisions("coupon")
    assert [(each.step.kind, each.value) for each in revisions] == [("edit", 15), ("loop", 1500)]


def test_blame_stays_at_the_start_of_a_subgraph_that_was_given_another_value(started):
    inner = build("start>i").compile()
    end = started(build("start>a", {"a": lambda s: inner.invoke({"x": s["x"] + 1})}).compile(), {"x": 1})
    blamed = before(end, "a").inner("a")[-1].blame("x")
    assert (blamed.nodes, bool(blamed.ns)) == (("__start__",), True)


class Shared(TypedDict):
    log: Annotated[list, operator.add]
    ranked: Annotated[list, lambda old, new: sorted(old + new)]
    facts: Annotated[dict, operator.or_]
    messages: Annotated[list, add_messages]
    best: Annotated[int, lambda old, new: max(old, new)]
    total: Annotated[int, operator.add]


def writes(name, number, total):
    facts = {name: {"n": number}, "last": name, "agreed": True}
    update = {"log": ["same", name], "ranked": [number], "messages": [("ai", name)], "best": number}
    return lambda state: update | {"facts": facts, "total": total}


def test_of_parallel_writers_only_the_one_that_wrote_the_value_is_named(started):
    nodes = {"a": writes("a", 9, total=2), "b": writes("b", 1, total=-3)}
    end = started(build("start>a start>b", nodes, Shared).compile(), {"log": ["input"], "total": 3})
    expected = {"log[1]": "a", "log[2]": "a", "log[3]": "b", "log[-1]": "b", "log": "ab"}
    expected |= {"ranked[0]": "b", "facts.a.n": "a", "facts.last": "b", "facts.agreed": "ab", "facts": "ab"}
    expected |= {"messages[0].content": "a", "messages[1]": "b", "best": "a", "total": "ab"}
    assert {path: "".join(end.blame(path).nodes) for path in expected} == expected


@pytest.mark.parametrize(
    ("file", "request_text"), [("/notes.md", "research CDC"), ("/ops.md", "check kafka")]
)
def test_of_parallel_subagents_the_one_that_wrote_the_file_is_named(opened, file, request_text):
    _, end = opened(deep.graph)
    inner = end.thread.snapshot(end.revisions(f'files["{file}"]')[0].inner.id)
    assert (inner.nodes, inner.values["messages"][0].text) == (("tools",), request_text)
