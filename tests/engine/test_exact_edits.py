"""An edit changes what the user changed, and leaves all else with its value and its type."""

import dataclasses
import operator
import random
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, TypedDict

import pandas
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.func import entrypoint
from langgraph.graph import MessagesState
from pydantic import BaseModel, field_validator, v1

from agents.catalog import AGENTS
from forkpoint import ForkpointError
from forkpoint.values.plain import plain
from graphs import before, build, snapshots


@dataclasses.dataclass
class Spot:
    name: str
    tags: Any


class Loose(TypedDict, total=False):
    spot: Spot
    value: Any
    items: list
    added: Annotated[list, operator.add]
    n: int


def holding(started, values, state=Loose):
    return before(started(build("start>a", {"a": lambda s: None}, state).compile(), values), "a")


def edited_as_json(snapshot, key, change):
    form = plain(snapshot.values[key])
    change(form)
    return snapshot.edit({key: form})


WAITING = {"when": date(2026, 1, 2), "tags": {"a"}, "by_id": {1: "x"}, "note": "old"}


@pytest.mark.parametrize("as_json", [False, True])
def test_an_edit_of_a_waiting_input_shows_and_keeps_what_was_not_touched(started, as_json):
    first = snapshots(holding(started, {"value": WAITING, "items": [Decimal(1)], "n": 1}).thread)[0]
    form = plain(first.input) if as_json else first.input
    assert first.edit({"__start__": form}, preview=True).diff(first) == []
    form["value"]["note"] = "new"
    edited = first.edit({"__start__": form}, preview=True)
    assert [(c.path, c.before, c.after) for c in edited.diff(first)] == [
        ("__start__.value.note", "old", "new")
    ]
    values = edited.save().run().values
    assert (values["value"], repr(values["items"])) == (WAITING | {"note": "new"}, repr([Decimal(1)]))


def test_messages_that_wait_keep_their_form_and_are_checked(app, debug):
    own = app(build("start>a", {"a": lambda s: None}, MessagesState).compile())
    own.run({"messages": [{"role": "user", "content": "hi"}, "there"], "ignored": 1})
    first = snapshots(debug(own.graph, own.path).thread("t"))[0]
    edited = first.edit(first.changed_at({"__start__.messages[1]": "you"}))
    assert edited.input == {"messages": [first.input["messages"][0], "you"], "ignored": 1}
    assert [message.text for message in edited.run().values["messages"]] == ["hi", "you"]
    with pytest.raises(ForkpointError, match="not a message"):
        first.edit({"__start__": {"messages": [5]}})


def test_an_entrypoints_waiting_input_keeps_its_types(started):
    @entrypoint()
    def flow(given):
        return given

    first = snapshots(started(flow, WAITING).thread)[0]
    end = first.edit({"__start__": plain(first.input) | {"note": "new"}}).run()
    assert end.values == WAITING | {"note": "new"}


MIXED = [
    {"a"},
    ["b", "b"],
    date(2026, 1, 2),
    "2026-03-04",
    Decimal("1.50"),
    "2.5",
    b"\x00",
    Spot("s", {"t"}),
    {"name": "d", "tags": ["u"]},
    {1: "one"},
    {"2": "two"},
]


@pytest.mark.parametrize("as_json", [False, True])
def test_items_keep_their_types_wherever_they_move(started, as_json):
    past, rng = holding(started, {"items": MIXED}), random.Random(1)
    for _ in range(25):
        order = rng.sample(range(len(MIXED)), rng.randint(1, len(MIXED)))
        items = [MIXED[position] for position in order]
        edited = past.edit({"items": plain(items) if as_json else items}, preview=True)
        assert repr(edited.values["items"]) == repr(items)


def test_an_item_that_is_changed_while_another_is_deleted_keeps_its_own_types(started):
    past = holding(started, {"items": [{"k": 1, "v": ["x"]}, {"k": 2, "v": {"y"}, "on": date(2026, 1, 2)}]})
    edited = past.edit({"items": [{"k": 3, "v": ["y"], "on": "2026-01-02"}]})
    assert edited.values["items"] == [{"k": 3, "v": {"y"}, "on": date(2026, 1, 2)}]


def test_a_new_item_or_key_takes_the_type_that_all_others_have_if_it_can(started):
    past = holding(started, {"items": [date(2026, 1, 2)], "value": {1: "x"}, "added": [{"a"}]})
    change = {"items": ["2026-01-02", "2027-01-01", "soon"], "value": {"1": "x", "2": "y"}}
    assert past.edit(change | {"added": [["a"], ["b", "b"]]}).values == {
        "items": [date(2026, 1, 2), date(2027, 1, 1), "soon"],
        "value": {1: "x", 2: "y"},
        "added": [{"a"}, ["b", "b"]],
    }


class Priced(BaseModel):
    cents: int
    note: str

    @field_validator("cents")
    @classmethod
    def from_dollars(cls, dollars):
        return dollars * 100


@dataclasses.dataclass
class Stamped:
    note: str
    count: int = dataclasses.field(init=False, default=0)


class Old(v1.BaseModel):
    note: str
    on: date


class Records(TypedDict):
    priced: Priced
    stamped: Stamped
    old: Old
    when: pandas.Timestamp


def test_a_class_does_not_change_the_fields_beside_an_edited_one(started):
    stamped = Stamped("x")
    stamped.count = 7
    values = {
        "priced": Priced(cents=5, note="x"),
        "stamped": stamped,
        "old": Old(note="x", on=date(2026, 1, 2)),
    }
    graph = build("start>a", {"a": lambda s: values | {"when": pandas.Timestamp("2026-01-02")}}, Records)
    end = started(graph.compile(), {})
    changes = {f"{key}.note": "y" for key in values} | {"when": "2027-01-01T00:00:00"}
    edited = end.edit(end.changed_at(changes))
    assert {change.path for change in edited.diff()} == {*changes}
    assert (edited.values["priced"].cents, edited.values["stamped"].count) == (500, 7)
    assert repr(edited.values["when"]) == repr(pandas.Timestamp("2027-01-01"))


class Row(BaseModel):
    role: str
    content: str


class Rows(TypedDict):
    rows: list[Row]


@pytest.mark.parametrize(
    "data",
    [
        [{"role": "tool", "content": "hammer"}],
        [{"type": "function", "content": "def f(): ..."}],
        [["tool", "hammer"], ["user", "bob"]],
        [{"role": "assistant", "content": "x", "tool_calls": [{"name": "f"}]}],
        {"role": "tool", "content": "hammer"},
    ],
)
def test_plain_data_that_looks_like_a_message_is_stored_as_given(started, data):
    past = holding(started, {"value": data, "added": []})
    other = [*data, data[0]] if type(data) is list else data | {"content": "saw"}
    assert not any("no call" in problem.text for problem in past.problems())
    assert past.edit({"value": other}).values["value"] == other
    assert past.act_as("a", {"value": other}).values["value"] == other
    assert past.act_as("a", {"added": [other]}).values["added"] == [other]


def test_rows_that_look_like_messages_get_the_schemas_class(started):
    edited = holding(started, {"rows": []}, Rows).edit({"rows": [{"role": "tool", "content": "saw"}]})
    assert edited.values["rows"] == [Row(role="tool", content="saw")]


def test_one_message_can_be_the_whole_value_of_a_key(started):
    past = holding(started, {"value": AIMessage("old", id="m")})
    assert past.edit({"value": AIMessage("new", id="m")}).values["value"] == AIMessage("new", id="m")
    assert past.edit(past.changed_at({"value.content": "new"})).values["value"] == AIMessage("new", id="m")


def test_messages_edited_as_json_keep_the_types_inside_them(started):
    call = AIMessage(
        "", tool_calls=[{"name": "f", "args": {}, "id": "c"}], additional_kwargs={"sign": b"\x01"}
    )
    chat = [HumanMessage("hi"), call, ToolMessage("ok", tool_call_id="c", artifact=WAITING)]
    past = holding(started, {"messages": chat}, MessagesState)

    def change(form):
        del form[0]
        form[1]["content"] = "fine"

    edited = edited_as_json(past, "messages", change)
    assert [(c.kind, c.path) for c in edited.diff()] == [
        ("removed", "messages[0]"),
        ("changed", "messages[1].content"),
    ]
    assert edited.values["messages"][1].artifact == WAITING


@pytest.mark.parametrize("name", ["sync", "approval", "deep", "supervisor"])
def test_on_real_agents_an_edit_as_json_changes_only_what_was_typed(debug, name):
    AGENTS[name].run("app.sqlite")
    outer = snapshots(debug(AGENTS[name].graph, "app.sqlite").thread("t"))
    inner = [each for step in outer for node in {*step.next} - {"__start__"} for each in step.inner(node)]
    for step in (*outer, *inner):
        form = plain(step.values) | ({} if step.input is None else {"__start__": plain(step.input)})
        assert step.edit(form, preview=True).diff(step) == []
        chat, path = (form["__start__"], "__start__.") if step.input is not None else (form, "")
        chat["messages"][0]["content"] = "Other words"
        changes = step.edit(form, preview=True).diff(step)
        assert [change.path for change in changes] == [f"{path}messages[0].content"]
