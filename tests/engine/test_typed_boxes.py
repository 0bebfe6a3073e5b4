"""What a box offers for None and for secrets, and how typed text moves between fields and JSON."""

import json

import pytest
from langgraph.graph import MessagesState

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING, field
from forkpoint.service import boxes
from forkpoint.service.records import Place
from forkpoint.service.requests.boxes import Box, CheckTyped, JoinParts, SplitWhole, Typed, TypedParts
from forkpoint.service.requests.editing import EditState, EditValue, OfferEdit, OfferState, Preview
from forkpoint.service.service import LocalEngine
from forkpoint.values.secrets import is_secret
from graphs import build, snapshots


class State(MessagesState):
    items: list
    owner: str | None


@pytest.fixture
def ask(debug):
    debugger = debug(build("start>a", {"a": lambda state: None}, State).compile())
    debugger.start({"items": [1], "owner": "bob"}, thread_id="t")
    return LocalEngine(debugger).ask


@pytest.mark.parametrize(
    "name", ["max_token", "maxOutputToken", "eos_token", "password_min_length", "jwt_algorithm"]
)
def test_a_name_that_is_only_about_tokens_or_secrets_is_judged_by_its_value(name):
    assert boxes.setting_box(name, 500).kind == "number"
    assert boxes.setting_box(name).kind == "json"
    assert is_secret(name, "f9LHodD0cOKw3kqyZ2x81b")


@pytest.mark.parametrize("name", ["max_tokens", "token_count", "keyword", "author"])
def test_a_name_that_only_looks_like_a_secrets_is_none(name):
    assert boxes.setting_box(name, "five").text == "five"


@pytest.mark.parametrize("name", ["token", "api_token", "max_bot_token", "password", "OPENAI_API_KEY"])
@pytest.mark.parametrize("value", ["short", 1234])
def test_a_real_secret_stays_masked(name, value):
    box = boxes.setting_box(name, value)
    assert (box.kind, box.text) == ("secret", "")


def test_a_switch_is_no_password():
    assert boxes.setting_box("use_auth", NOTHING, field("use_auth", bool)).kind == "choice"


@pytest.mark.parametrize("hint", [str, int, bool])
def test_only_an_optional_field_offers_none(hint):
    assert boxes.value_box("x", None, field("x", hint | None)).is_none
    assert boxes.value_box("x", hint(1), field("x", hint | None)).is_optional
    assert not boxes.value_box("x", hint(1), field("x", hint)).is_optional


@pytest.mark.parametrize(
    "alteration",
    [
        EditState(TypedParts((Typed("items", "json", " "),))),
        EditState(TypedParts(whole=Typed("state", "json", ""))),
        EditValue("items", Typed("items", "json", "")),
    ],
)
def test_an_emptied_json_box_is_refused_by_name(ask, alteration):
    assert "` is empty" in ask(Preview(Place("t"), alteration)).refusal


def test_the_states_json_and_its_boxes_carry_each_others_typing(ask):
    shown = ask(OfferState(Place("t"), EditState(TypedParts((Typed("owner", "json", "null"),)))))
    assert json.loads(shown.text)["owner"] is None
    offered = ask(OfferEdit(Place("t"), Typed("state", "json", shown.text)))
    assert [box.is_none for box in offered if box.name == "owner"] == [True]


def test_parts_are_joined_and_split_again(ask):
    offered = (Box("messages", "message"), Box("days", "integer"))
    text = ask(
        JoinParts('{"city": "Oslo"}', (Typed("messages", "message", "hi"), Typed("days", "integer", "2")))
    )
    assert ask(SplitWhole(Typed("input", "json", text), offered)) == [
        Box("messages", "message", "hi"),
        Box("days", "integer", "2"),
        Box("city", "text", "Oslo"),
    ]
    with pytest.raises(ForkpointError, match="Only a JSON object"):
        ask(SplitWhole(Typed("input", "json", "[1]"), offered))


def test_each_text_is_checked_by_itself(ask):
    typed = (Typed("a", "json", "{"), Typed("b", "number", "1"), Typed("c", "integer", "1.5"))
    assert [error[:3] for error in ask(CheckTyped(typed))] == ["`a`", "", "`c`"]


def test_a_waiting_input_is_offered_as_json(debug):
    debugger = debug(build("start>a", {"a": lambda state: None}, State).compile())
    first = snapshots(debugger.start({"items": [1]}).thread)[0]
    box = LocalEngine(debugger).ask(OfferEdit(Place(first.thread.id, first.id)))[0]
    assert (box.name, json.loads(box.text)) == ("__start__", {"items": [1]})
