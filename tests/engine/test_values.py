"""An edit stores exactly what was asked, in the state's own types."""

import dataclasses
import operator
from datetime import date
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.channels import EphemeralValue, Topic
from langgraph.graph import MessagesState
from pydantic import BaseModel, Field

from delta_state import Deltas
from forkpoint import ForkpointError
from forkpoint.values.plain import plain
from graphs import before, build, snapshots
from rich_state import RICH, Colour, Order, Place, Rich, looking


class Checked(BaseModel):
    n: int = Field(ge=0)
    order: Order | None = None
    colour: Colour = Colour.RED


@dataclasses.dataclass
class Plain:
    n: int = 0


def test_a_reducer_key_is_set_exactly_even_when_empty(started):
    class State(TypedDict):
        n: Annotated[int, operator.add]
        maybe: Annotated[list | None, lambda old, new: (old or []) + new]

    seen = []
    edited = before(started(looking(State, seen), {"n": 5}), "b").edit({"n": 7, "maybe": [1]})
    edited.run()
    assert edited.values == seen[-1] == {"n": 7, "maybe": [1]}


def test_messages_can_be_deleted_and_reordered(started):
    past = before(started(looking(MessagesState, []), {"messages": ["one", "two", "three"]}), "b")
    one, _, three = past.values["messages"]
    edited = past.edit({"messages": [three, one]})
    assert edited.values["messages"] == [three, one]
    assert sorted(change.kind for change in edited.diff()) == ["moved", "removed"]


def test_an_edit_given_as_json_keeps_every_type(started):
    seen = []
    past = before(started(looking(Rich, seen), RICH), "b")
    form = plain(past.values)
    form["order"] |= {"colour": "blue", "due": "2027-03-04"}
    form["place"]["at"][0] = 9
    form["grid"][0][0] = 7
    past.edit(form | {"pair": [2, "b"], "blob": "base64:AQI=", "tags": ["b", "c"]}).run()
    got = seen[-1]
    assert got["order"] == Order(total=5, colour=Colour.BLUE, due=date(2027, 3, 4))
    assert got["place"] == Place("Oslo", (9.0, 2.0))
    assert (got["pair"], got["blob"], got["tags"]) == ((2, "b"), b"\x01\x02", {"b", "c"})
    assert (got["grid"].tolist(), got["grid"].dtype) == ([[7, 2], [3, 4]], "int16")


def test_values_that_are_not_touched_stay_identical(started):
    past = before(started(looking(Rich, []), RICH), "b")
    assert past.edit(plain(past.values)).diff() == []
    assert [change.path for change in past.edit({"tags": {"z"}}).diff()] == ["tags[0]"]


@pytest.mark.parametrize(
    ("state_type", "change", "cause"),
    [
        (Checked, {"n": "abc"}, "`n` must be int"),
        (Checked, {"n": -1}, "greater than or equal to 0"),
        (Checked, {"order": {"total": 1}}, "order.colour"),
        (Checked, {"colour": "green"}, 'one of "red", "blue"'),
        (Checked, {"m": 1}, "no state key `m`"),
        (Plain, {"n": [1]}, "`n` must be int"),
        (Plain, {"n": 1.5}, "`n` must be int"),
        (Plain, [1], "dict of state keys"),
    ],
)
def test_a_change_that_breaks_the_schema_saves_nothing(started, state_type, change, cause):
    past = before(started(looking(state_type, []), {"n": 1}), "b")
    steps = past.thread.timeline()
    with pytest.raises(ForkpointError, match=cause):
        past.edit(change)
    with pytest.raises(ForkpointError, match=cause):
        past.act_as("a", change)
    assert past.thread.timeline() == steps


def test_an_unknown_node_is_refused(started):
    end = started(build("start>a").compile(), {"x": 1})
    for action in (lambda: end.act_as("z", {}), lambda: end.goto("z"), lambda: end.run(pause_before=["z"])):
        with pytest.raises(ForkpointError, match="no node `z`"):
            action()


def test_an_edit_keeps_values_that_last_for_one_step(started):
    class State(TypedDict):
        x: int
        flash: Annotated[str, EphemeralValue]
        news: Annotated[list, Topic(str)]

    seen = []
    nodes = {"a": lambda s: {"flash": "f", "news": "n"}, "b": lambda s: seen.append(s)}
    builder = build("start>a", nodes, State)
    builder.add_conditional_edges("a", lambda s: "b" if s.get("flash") else "__end__")
    before(started(builder.compile(), {"x": 1}), "b").edit({"x": 2}).run()
    assert seen[-1] == {"x": 2, "flash": "f", "news": ["n"]}


def test_delta_channels_read_edit_and_branch_exactly(started):
    end = started(build("start>a a>b b>c c>d d>e", state=Deltas).compile(), {"log": ["in"]})
    logs = [each.values["log"] for each in snapshots(end.thread)]
    assert logs == [[], *(["in", *"abcde"[:n]] for n in range(6))]
    assert before(end, "c").edit({"log": ["new"]}).run().values["log"] == ["new", *"cde"]
    assert before(end, "b").edit({"x": 1}).run().values["log"] == ["in", *"abcde"]
    assert before(end, "e").act_as("e", {"log": ["me"]}).values["log"] == ["in", *"abcd", "me"]
    assert [each.values["log"] for each in snapshots(end.thread)[:7]] == logs
    assert len(end.thread.find("len(log) == 3")) == 3
    assert end.blame("log[3]").nodes == ("c",)


def test_changing_what_was_read_changes_no_snapshot(started):
    def vandal(state):
        state["messages"][0].content = "changed by a node"
        return {"messages": [AIMessage("done")]}

    end = started(
        build("start>a a>b", {"a": lambda s: None, "b": vandal}, MessagesState).compile(),
        {"messages": ["hi"]},
    )
    past = before(end, "b")
    past.values["messages"][0].content = "changed by the caller"
    before(end, "a").diff()[0].after.content = "changed through a diff"
    past.run()
    assert before(end, "b").values["messages"][0].content == "hi"


def test_a_preview_saves_nothing_and_saves_as_it_is(started):
    asked = []
    builder = build("start>a", {"b": None})
    builder.add_conditional_edges("a", lambda s: asked.append(1) or ("b" if s["x"] else "__end__"))
    end = started(builder.compile(), {"x": 0})
    steps = end.thread.timeline()
    preview = end.edit({"x": 1}, preview=True)
    assert (preview.next, end.thread.timeline()) == (("b",), steps)
    assert [(c.path, c.before, c.after) for c in preview.diff()] == [("x", 0, 1)]
    assert len(asked) == 2
    saved, twice = preview.save(), preview.save()
    assert (saved.id, twice.id, saved.next, len(asked)) == (preview.id, preview.id, ("b",), 2)
    assert len(end.thread.timeline()) == len(steps) + 1
