"""Reading shows what is stored, and a run gets real objects or says what it lacks."""

import dataclasses
import enum
import itertools
import operator
import sys
from typing import Annotated, Any, Generic, TypedDict, TypeVar, Union

import ormsgpack
import pandas
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.store.memory import InMemoryStore
from pydantic import BaseModel, Field, RootModel, SecretStr, field_validator, v1

import internals
from features import delta
from forkpoint import ForkpointError
from forkpoint.values.plain import brief, plain
from graphs import before, build

T = TypeVar("T")


class Holding(TypedDict, total=False):
    value: Any
    n: int


class Old(v1.BaseModel):
    size: int


class Shop:
    @dataclasses.dataclass
    class Settings:
        open: bool

    class Kind(enum.Enum):
        SMALL = "small"


class Bank:
    @dataclasses.dataclass
    class Settings:
        rate: float


@dataclasses.dataclass
class Line:
    price: int
    total: int = dataclasses.field(init=False)

    def __post_init__(self):
        self.total = self.price


class Address(BaseModel):
    city: str


class Aliased(BaseModel):
    home: Address = Field(alias="Home")


class Limited(BaseModel):
    home: Address
    n: int = Field(ge=0)


class Names(RootModel[list[str]]):
    pass


class Corner(enum.Enum):
    TOP = 0, 1


@dataclasses.dataclass(init=False)
class Parsed:
    words: list[str]

    def __init__(self, text):
        self.words = text.split()


class Camel(BaseModel, serialize_by_alias=True):
    first_name: str = Field(alias="firstName")


class Box(BaseModel, Generic[T]):
    item: T


class ApiKey(SecretStr):
    pass


def found_item():
    store = InMemoryStore()
    store.put(("users",), "bob", {"likes": "tea"})
    return store.search(("users",))


def changed(record, **fields):
    vars(record).update(fields)
    return record


VALUES = {
    "search item": found_item(),
    "secret": SecretStr("hunter2"),
    "secret of an own class": ApiKey("hunter2"),
    "timestamp": pandas.Timestamp("2026-01-02T03:04:05.123456789+01:00"),
    "timedelta": pandas.Timedelta(days=1, seconds=2),
    "pydantic 1": Old(size=3),
    "nested namesakes": [Shop.Settings(True), Bank.Settings(0.5), Shop.Kind.SMALL],
    "field outside init": changed(Line(5), total=15),
    "root model": Names(["a"]),
    "set of tuples": {(1, 2)},
    "enum of tuples": Corner.TOP,
    "own init": Parsed("a b"),
    "stored by alias": Camel(firstName="Bob"),
    "generic": Box[int](item=1),
    "alias": Aliased(Home=Address(city="Oslo")),
    "model that broke its rules": changed(Limited(home=Address(city="Oslo"), n=0), n=-1),
}


def passing_on(make, seen, state=Holding):
    """`a` writes a value whose class the graph's code does not name, and `b` looks at it."""
    nodes = {"a": lambda s: {"value": make()}, "b": lambda s: seen.append(s["value"])}
    return build("start>a a>b", nodes, state).compile()


@pytest.mark.parametrize("kind", VALUES)
def test_a_replay_gets_the_object_that_the_app_had(started, kind):
    seen = []
    past = before(started(passing_on(lambda: VALUES[kind], seen), {"n": 0}), "b")
    assert past.run().status.name == past.edit({"n": 1}).run().status.name == "done"
    assert seen == [VALUES[kind]] * 3
    assert [*map(repr, seen)] == [repr(VALUES[kind])] * 3


@pytest.mark.parametrize("kind", VALUES)
def test_a_value_whose_class_the_schema_names_is_read_as_that_object(started, kind):
    value = VALUES[kind]
    hint = list[Union[tuple(map(type, value))]] if type(value) is list else type(value)  # noqa: UP007
    end = started(passing_on(lambda: value, [], TypedDict("State", {"value": hint, "n": int})), {"n": 0})
    assert end.values["value"] == value
    assert shown(end) == plain(value)
    assert end.edit({"value": plain(value)}).diff() == []


@pytest.fixture
def redefined(app, debug, monkeypatch):
    """Runs the app with one class as `Order`, and opens its thread with another."""

    def reopen(value, today):
        def graph(cls):
            cls.__name__ = cls.__qualname__ = "Order"
            cls.__module__ = __name__
            monkeypatch.setattr(sys.modules[__name__], "Order", cls, raising=False)
            return passing_on(lambda: value, seen, TypedDict("State", {"value": cls, "n": int}))

        seen = []
        own = app(graph(type(value)))
        own.run({"n": 0})
        seen.clear()
        return before(debug(graph(today), own.path).thread("t").snapshot(), "b"), seen

    return reopen


def shown(snapshot):
    return internals.stored(snapshot)["value"]


@pytest.mark.parametrize(
    ("fields", "cause", "mended"),
    [
        (
            ["total", "note", "owner"],
            "lacks the class's field `owner`",
            {"total": 1, "note": "x", "owner": "me"},
        ),
        (["total"], "field `note` that the class no longer has", {"total": 1}),
    ],
)
def test_a_dataclass_that_no_longer_fits_is_named_and_can_be_mended(redefined, fields, cause, mended):
    today = dataclasses.make_dataclass("Order", fields)
    past, seen = redefined(dataclasses.make_dataclass("Order", ["total", "note"])(1, "x"), today)
    assert shown(past) == {"total": 1, "note": "x"}
    steps = past.thread.timeline()
    with pytest.raises(ForkpointError, match=f"`value` cannot be given to a run.*{cause}"):
        past.run()
    assert past.thread.timeline() == steps
    assert shown(past.edit({"n": 1})) == {"total": 1, "note": "x"}
    assert seen == []
    past.edit({"value": mended}).run()
    assert seen == [today(**mended)]


def test_a_member_that_an_enum_has_lost_never_becomes_text(redefined):
    past, _ = redefined(enum.Enum("Order", {"RUSH": "rush"}).RUSH, enum.Enum("Order", {"SLOW": "slow"}))
    edited = past.edit({"n": 1})
    assert brief(edited.values["value"]) == "Order(rush)"
    with pytest.raises(ForkpointError, match="no longer a member"):
        edited.run()


def test_reading_shows_what_is_stored_whatever_the_class_does_today(redefined):
    numbers = itertools.count()

    class Then(BaseModel):
        price: int
        note: str
        home: Address

    class Now(BaseModel):
        price: int
        home: Address
        ticket: int = Field(default_factory=lambda: next(numbers))

        @field_validator("price")
        @classmethod
        def in_cents(cls, price):
            return price * 100

    past, seen = redefined(Then(price=5, note="x", home=Address(city="Oslo")), Now)
    assert shown(past) == {"price": 5, "note": "x", "home": {"city": "Oslo"}}
    assert (past.values["value"].price, past.values["value"].home) == (5, Address(city="Oslo"))
    assert len(past.thread.find("value.price == 5")) == 2
    past.run()
    assert seen[0].price == 500, "as LangGraph gives it to the app"


def test_a_corrupt_object_spoils_only_itself_and_is_kept_as_it_is(app, debug):
    own = app(passing_on(lambda: [1, Address(city="Oslo"), 3], []))
    own.run({"n": 7})
    good = ormsgpack.packb({"city": "Oslo"})
    for key, row in own.connection.execute("SELECT checkpoint_id, checkpoint FROM checkpoints").fetchall():
        spoiled = row.replace(good, b"\xc1" * len(good))
        own.connection.execute(
            "UPDATE checkpoints SET checkpoint = ? WHERE checkpoint_id = ?", (spoiled, key)
        )
    own.connection.commit()
    past = before(debug(own.graph, own.path).thread("t").snapshot(), "b")
    first, bad, last = past.values["value"]
    assert (past.values["n"], first, bad.name, last) == (7, 1, "unreadable value", 3)
    edited = past.edit(past.changed_at({"value[0]": 2}))
    assert [change.path for change in edited.diff()] == ["value[0]"]
    with pytest.raises(ForkpointError, match="`value` cannot be given to a run"):
        edited.run()
    assert past.edit({"value": [1, 3]}).run().status.name == "done"


@pytest.mark.needs("DeltaChannel")
def test_a_reducer_that_now_fails_spoils_only_its_key(app, debug):
    def graph(reducer):
        class State(TypedDict):
            log: Annotated[list, delta(reducer)]
            x: int

        return build("start>a a>b", state=State).compile()

    own = app(graph(lambda items, batches: [*items, *itertools.chain(*batches)]))
    own.run({"x": 7})
    end = debug(graph(operator.truediv), own.path).thread("t").snapshot()
    assert end.values["x"] == 7
    assert "reducers fail" in end.values["log"].data
    assert len(end.thread.find("x == 7")) == 3
    with pytest.raises(ForkpointError, match="reducers fail"):
        end.edit({"x": 1})


def test_a_corrupt_key_in_postgres_spoils_no_other(new_database, debug):
    address, graph = new_database(), passing_on(lambda: [1], [])
    with PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        graph.copy({"checkpointer": saver}).invoke({"n": 7}, {"configurable": {"thread_id": "t"}})
        saver.conn.execute("UPDATE checkpoint_blobs SET blob = %s WHERE channel = 'value'", [b"\xc1"])
    past = before(debug(graph, address).thread("t").snapshot(), "b")
    assert (past.values["n"], past.values["value"].name) == (7, "unreadable value")
    with pytest.raises(ForkpointError, match="`value` cannot be given to a run"):
        past.edit({"n": 1}).run()
    assert past.edit({"value": [2]}).run().values == {"n": 7, "value": [2]}


def test_a_value_can_be_mended_beside_a_delta_channel(app, debug):
    class State(Holding):
        log: Annotated[list, delta(lambda items, batches: [*items, *itertools.chain(*batches)])]

    gone = dataclasses.make_dataclass("Gone", ["size"])
    own = app(passing_on(lambda: gone(1), [], State))
    own.run({"log": ["in"]})
    gone.__name__ = "Forgotten"
    past = before(debug(own.graph, own.path).thread("t").snapshot(), "b")
    with pytest.raises(ForkpointError, match="`value` cannot be given to a run"):
        past.run()
    assert past.edit({"value": None}).run().values == {"value": None, "log": ["in"]}


def test_a_key_that_was_dropped_along_with_its_class_blocks_no_run(app, debug):
    class Today(TypedDict):
        n: int
        log: Annotated[list, operator.add]

    gone = dataclasses.make_dataclass("Gone", ["size"])
    own = app(passing_on(lambda: gone(1), []))
    own.run({"n": 7})
    gone.__name__ = "Forgotten"
    past = before(debug(build("start>a a>b", state=Today).compile(), own.path).thread("t").snapshot(), "b")
    assert past.run().values == {"n": 7, "log": ["b"]}
