"""A `SecretStr` in the state is never shown, and no edit beside it changes it."""

import json
import subprocess
import sys
from typing import Any, TypedDict

import pytest
from pydantic import BaseModel, SecretBytes, SecretStr, v1

import internals
from forkpoint import ForkpointError
from forkpoint.history.state import keyed
from forkpoint.service.handlers.inspector import as_stored
from forkpoint.values.plain import brief, plain
from graphs import before, build, snapshots

MASK = "••••••"


class VendorKey(SecretStr):
    pass


class Account(BaseModel):
    name: str
    token: SecretStr


class State(TypedDict, total=False):
    key: SecretStr
    accounts: list[Account]
    others: Any
    n: int


def secrets():
    others = {"bytes": SecretBytes(b"hunter3"), "old": v1.SecretStr("hunter4"), "own": VendorKey("hunter5")}
    accounts = [Account(name=name, token=SecretStr(f"hunter-{name}")) for name in "abc"]
    return {"key": SecretStr("hunter2"), "accounts": accounts, "others": others | {"note": "x"}}


def graph(seen, state=State, made=secrets):
    return build("start>a a>b", {"a": lambda s: made(), "b": lambda s: seen.append(s)}, state).compile()


def everything_shown(thread):
    shown = [thread.overview(), [*thread.search("hunter")]]
    for each in snapshots(thread):
        point = each._point
        views = [keyed(point), as_stored(point), each.input, each.tasks, each.explain()]
        views += [[change.before, change.after] for change in each.diff()]
        shown += [
            each.step.summary,
            plain(views, point.codec.thaw),
            brief(views, 5000, point.codec.thaw),
            repr(each.input),
        ]
    shown += [thread.watch(f"str({key})") for key in keyed(point)]
    return repr(shown)


def from_the_command_line(own, *more):
    command = [sys.executable, "-m", "forkpoint_ui", "show", "t", "--db", own.path, *more]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("with_graph", [False, True])
def test_no_view_shows_a_secret(app, debug, with_graph):
    own = app(graph([]))
    own.run({"key": SecretStr("hunter1")})
    debugger = debug(own.graph if with_graph else None, own.path)
    thread = debugger.thread("t")
    assert "hunter" not in everything_shown(thread) + repr(thread.snapshot().values)
    assert debugger.threads("hunter") == thread.find('"hunter" in str(key)') == []
    assert "key" in [change.path for change in before(thread.snapshot(), "b").diff()]


def test_the_command_line_and_generated_code_show_no_secret(app, debug):
    own = app(graph([]))
    own.run({"n": 0})
    assert json.loads(from_the_command_line(own, "--json"))["values"]["key"] == MASK
    assert "hunter" not in from_the_command_line(own)
    past = before(debug(own.graph, own.path).thread("t").snapshot(), "b")
    for change in ({"n": 1}, {"key": "hunter9"}, past.changed_at({"accounts[0].name": "z"})):
        assert "hunter" not in past.edit(change).as_python()


def test_an_edit_beside_a_secret_leaves_it_intact(started):
    seen = []
    past = before(started(graph(seen), {"n": 0}), "b")
    form = plain(past.values)
    form["others"]["note"] = "y"
    form["others"]["renamed"] = form["others"].pop("own")
    _, second, third = form["accounts"]
    past.edit(form | {"accounts": [third, second], "n": 1}).run()
    expected = secrets()
    own = expected["others"].pop("own")
    expected["others"] |= {"note": "y", "renamed": own}
    assert seen[-1] == expected | {"accounts": expected["accounts"][:0:-1], "n": 1}


def test_a_typed_secret_replaces_the_old_one_unseen(started):
    seen = []
    past = before(started(graph(seen), {"n": 0}), "b")
    typed = {"key": "hunter7", "accounts[1].token": "hunter8", "others.old": "hunter9"}
    edited = past.edit(past.changed_at(typed))
    assert {change.path for change in edited.diff()} == {*typed}
    assert "hunter" not in everything_shown(edited.run().thread)
    got = seen[-1]["key"], seen[-1]["accounts"][1].token, seen[-1]["others"]["old"]
    assert [each.get_secret_value() for each in got] == [*typed.values()]


def test_a_mask_that_could_be_either_of_two_secrets_is_refused(started):
    past = before(
        started(graph([], made=lambda: {"others": [SecretStr("a"), SecretStr("b")]}), {"n": 0}), "b"
    )
    for others in ([MASK], [MASK, MASK, MASK], {"copied": [MASK]}):
        with pytest.raises(ForkpointError, match="mask of a secret"):
            past.edit({"others": others})
    assert past.edit({"others": past.values["others"][1:]}).values["others"] == [SecretStr("b")]


class Declared(BaseModel):
    key: SecretStr
    account: Account
    n: int = 0


def test_text_that_an_input_gave_for_a_declared_secret_is_masked_too(app, debug):
    seen = []
    own = app(graph(seen, Declared, lambda: {"n": 1}))
    own.run({"key": "hunter2", "account": {"name": "a", "token": "hunter3"}})
    thread = debug(own.graph, own.path).thread("t")
    past, first = before(thread.snapshot(), "b"), snapshots(thread)[0]
    form = internals.stored(past)
    assert [change.path for change in past.edit(form | {"n": 2}).diff()] == ["n"]
    waiting = plain(first.input)
    waiting["account"]["name"] = "b"
    first.edit({"__start__": waiting}).run()
    assert (seen[-1].key, seen[-1].account) == (SecretStr("hunter2"), Account(name="b", token="hunter3"))
    assert "hunter" not in everything_shown(thread)
