"""The requests behind the forms change what was typed and nothing else, and never show a secret."""

import csv
import io
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Literal

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import END, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import SecretStr

from agents.catalog import AGENTS
from forkpoint.errors import ForkpointError, GoneError, MissingSettingsError
from forkpoint.service import wire
from forkpoint.service.boxes import with_line_ends_of
from forkpoint.service.records import Place
from forkpoint.service.requests import answering, editing, keeping, measuring, settings
from forkpoint.service.requests.boxes import Typed, TypedParts
from forkpoint.service.requests.editing import (
    ActAs,
    EditState,
    EditValue,
    KeptMessages,
    NewMessage,
    Preview,
    RevisedMessage,
    SavePreview,
    TypedCall,
    TypedChat,
)
from forkpoint.service.requests.results import SendMessage
from forkpoint.service.requests.runs import Follow, RunSetup
from forkpoint.service.service import LocalEngine
from graphs import build, snapshots, texts


class State(MessagesState):
    text: str
    count: int
    ratio: float
    mood: Literal["calm", 1]
    key: SecretStr
    login: Any
    items: list


CALL = {"name": "weather", "args": {"city": "Oslo", "days": [1, 2]}, "id": "c1"}
VALUES = {
    "messages": [HumanMessage("hi", id="h"), AIMessage("one\r\ntwo", id="a", tool_calls=[CALL])],
    "text": "a\r\nb",
    "count": 1,
    "ratio": 0.5,
    "mood": "calm",
    "key": SecretStr("hunter2"),
    "login": {"user": "bob", "password": SecretStr("hunter3")},
    "items": [{"a"}, date(2026, 1, 2), {1: "x"}],
}


def idle(state):
    return None


class Front:
    """Asks as a page does, about one snapshot."""

    def __init__(self, debugger, snapshot):
        self.ask, self.thread = LocalEngine(debugger).ask, snapshot.thread
        self.place = Place(snapshot.thread.id, snapshot.id)

    def saved(self, alteration):
        preview = self.ask(Preview(self.place, alteration))
        return self.thread.snapshot(self.ask(SavePreview(preview.handle)).place.snapshot)


@pytest.fixture
def front_on(debug, app):
    def open_one(graph, given):
        own = app(graph)
        own.run(given)
        debugger = debug(graph, own.path)
        return Front(debugger, debugger.thread("t").snapshot())

    return open_one


@pytest.fixture
def front(front_on):
    return front_on(build("start>a", {"a": idle}, State).compile(), VALUES)


def edit_of(name, kind, text):
    return EditState(TypedParts((Typed(name, kind, text),)))


def test_no_offer_holds_a_secret(front):
    requests = [editing.OfferEdit(front.place), editing.OfferState(front.place)]
    requests += [editing.OfferValue(front.place, path) for path in ("key", "login", "login.password")]
    offers = [front.ask(request) for request in requests]
    assert b"hunter" not in wire.encode(offers)
    kinds = {box.name: getattr(box, "kind", "chat") for box in offers[0]}
    assert [*kinds.values()] == ["chat", "text", "integer", "number", "choice", "secret", "json", "json"]


@pytest.mark.parametrize(
    ("name", "kind", "text", "meant"),
    [
        ("text", "text", "a\nb\nc", "a\r\nb\r\nc"),
        ("text", "text", "", ""),
        ("count", "integer", " −7 ", -7),
        ("ratio", "number", "2", 2.0),
        ("mood", "choice", "1", 1),
        ("key", "secret", " new\n", SecretStr("new")),
        ("key", "secret", " ", SecretStr("hunter2")),
        ("login", "json", '\ufeff{"user": "eve", "password": "••••••"}', VALUES["login"] | {"user": "eve"}),
    ],
)
def test_one_typed_value_leaves_the_others_identical(front, name, kind, text, meant):
    values = front.saved(edit_of(name, kind, text)).values
    assert values == VALUES | {name: meant}
    assert type(values[name]) is type(meant)


def test_the_whole_state_sent_back_changes_nothing(front):
    box = front.ask(editing.OfferState(front.place))
    assert front.saved(EditState(TypedParts(whole=Typed("state", "json", box.text)))).values == VALUES


@pytest.mark.parametrize(
    ("alteration", "cause"),
    [
        (edit_of("count", "integer", "1.5"), "`count` must be a whole number"),
        (edit_of("items", "json", "[a]"), "`items` is not valid JSON"),
        (EditState(TypedParts(whole=Typed("state", "json", "{}"))), "cannot remove the key"),
        (
            EditState(chats=(TypedChat("messages", (RevisedMessage(1, calls=(TypedCall(),)),)),)),
            "name of its",
        ),
    ],
)
def test_a_mistake_is_named_and_cannot_be_saved(front, alteration, cause):
    preview = front.ask(Preview(front.place, alteration))
    assert (preview.place, cause in preview.refusal) == (None, True)
    with pytest.raises(ForkpointError, match=cause):
        front.ask(SavePreview(preview.handle))


def test_a_chat_is_rebuilt_from_kept_revised_and_new_entries(front):
    call = TypedCall(0, arguments=TypedParts((Typed("city", "text", "Rome"),)))
    entries = (RevisedMessage(1, "one\ntwo!", (call,)), NewMessage("tool", "warm"), KeptMessages(0, 1))
    reply, result, question = front.saved(EditState(chats=(TypedChat("messages", entries),))).values[
        "messages"
    ]
    assert (reply.id, reply.text) == ("a", "one\r\ntwo!")
    assert [(c["id"], c["args"]) for c in reply.tool_calls] == [("c1", {"city": "Rome", "days": [1, 2]})]
    assert (result.tool_call_id, question) == ("c1", VALUES["messages"][0])


@pytest.mark.parametrize("name", [name for name in AGENTS if name != "functional"])
def test_a_real_agents_boxes_sent_back_as_offered_change_nothing(name, debug, tmp_path, effects):
    def echo(box):
        return Typed(box.name, box.kind, box.text)

    def revised(position, message):
        calls = [
            TypedCall(n, c.name, TypedParts(whole=echo(c.arguments.whole)))
            for n, c in enumerate(message.calls)
        ]
        return RevisedMessage(position, message.text.text, tuple(calls))

    AGENTS[name].run(tmp_path / "app.sqlite")
    debugger = debug(AGENTS[name].graph, tmp_path / "app.sqlite")
    for snapshot in snapshots(debugger.thread("t")):
        front, values, chats = Front(debugger, snapshot), [], []
        for box in front.ask(editing.OfferEdit(front.place)):
            if isinstance(box, editing.ChatBox):
                offered = front.ask(editing.OfferMessages(front.place, box.name, (*range(box.length),)))
                chats.append(TypedChat(box.name, tuple(revised(*each) for each in enumerate(offered))))
            else:
                values.append(echo(box))
        edit = EditState(TypedParts(tuple(values)), tuple(chat for chat in chats if chat.entries))
        assert front.saved(edit).values == snapshot.values
        assert front.ask(editing.OfferOutput(front.place)).next == snapshot.next


def test_a_value_is_edited_by_its_path(front):
    values = front.saved(EditValue("login.user", Typed("login.user", "text", "eve"))).values
    assert values["login"] == VALUES["login"] | {"user": "eve"}


def test_a_nodes_output_goes_through_the_reducers(front):
    output = TypedParts((Typed("count", "integer", "5"), Typed("ratio", "number", " ")))
    made = front.saved(ActAs("a", output, (TypedChat("messages", (NewMessage("human", "more"),)),)))
    assert (texts(made)[-1], made.values["count"], made.values["ratio"]) == ("more", 5, 0.5)


def test_routers_are_asked_once_for_a_preview_and_again_by_a_new_engine(debug):
    asked = []
    builder = build("start>a", {"b": None})
    builder.add_conditional_edges("a", lambda s: asked.append(s["x"]) or ("b" if s["x"] else END))
    debugger = debug(builder.compile())
    end = debugger.start({"x": 0})
    front, later, edit = Front(debugger, end), Front(debugger, end), edit_of("x", "integer", "3")
    first = front.ask(Preview(front.place, edit))
    again = Preview(front.place, edit, earlier=first.handle)
    assert (front.ask(again), asked.count(3)) == (first, 1)
    with pytest.raises(GoneError):
        later.ask(SavePreview(first.handle))
    assert later.ask(SavePreview(later.ask(again).handle)).has_work
    assert (end.thread.snapshot().next, asked.count(3)) == (("b",), 2)


def test_a_blank_answer_is_refused_and_a_typed_one_runs(front_on):
    front = front_on(build("start>a", {"a": lambda s: {"log": [interrupt("Name?")]}}).compile(), {"x": 0})
    (question,) = front.ask(answering.OfferQuestions(front.place)).shown
    assert (question.shown, question.answer.kind) == ("Name?", "text")
    with pytest.raises(ForkpointError, match="Give an answer"):
        front.ask(answering.SaveAnswers(front.place, (answering.TypedAnswer(question.brief.id),)))
    answer = answering.TypedAnswer(question.brief.id, TypedParts(whole=Typed("Answer", "text", "42")))
    run = front.ask(answering.AnswerAndRun(front.place, (answer,), RunSetup()))
    assert front.thread.snapshot(front.ask(Follow(run.handle, 30)).head).values["log"] == ["42"]


@dataclass
class Context:
    user: str
    api_key: str


def test_typed_secrets_come_back_in_a_new_engine_and_are_never_stored(debug, tmp_path):
    seen = []
    builder = StateGraph(MessagesState, context_schema=Context)
    builder.add_node("a", lambda state, runtime: seen.append(runtime.context)).add_edge("__start__", "a")
    typed = settings.TypedSettings(
        (Typed("user", "text", " bob\n"), Typed("api_key", "secret", "hunter-one"))
    )
    rotated = settings.TypedSettings((Typed("api_key", "secret", "hunter-two"),))
    renamed = settings.TypedSettings((Typed("user", "text", "eve"),))
    ask, place = LocalEngine(debug(builder.compile())).ask, Place("mine")
    run = ask(
        settings.StartThread(
            settings.TypedInput(TypedParts((Typed("messages", "message", "hi"),))), RunSetup(), "mine", typed
        )
    )
    ask(Follow(run.handle, 30))
    assert b"hunter" not in wire.encode(ask(settings.OfferSettings(place)))
    for each in (rotated, renamed):
        ask(settings.ConfigureThread(place, each))

    ask = LocalEngine(debug(builder.compile())).ask
    with pytest.raises(MissingSettingsError):
        ask(SendMessage(place, "again", RunSetup()))
    for each in (typed, rotated, renamed):
        ask(settings.RestoreSecrets("mine", each))
    ask(Follow(ask(SendMessage(place, "again", RunSetup())).handle, 30))
    assert seen == [Context("bob", "hunter-one"), Context("eve", "hunter-two")]
    assert not any(b"hunter" in file.read_bytes() for file in (tmp_path / "workspace").iterdir())
    ask(settings.ForgetSecrets("mine"))
    with pytest.raises(MissingSettingsError):
        ask(SendMessage(place, "again", RunSetup()))


def test_an_export_is_imported_with_its_note(front, debug):
    front.ask(keeping.SetLabels(front.place, Typed("note", "text", "look here")))
    file = front.ask(keeping.ExportThread("t", str(Path("t.forkpoint").absolute())))
    ask = LocalEngine(debug(workspace="other")).ask
    assert ask(keeping.ImportThread(file)).is_new
    assert ask(keeping.LabelsAt(front.place)).note.text == "look here"


def test_an_exports_revision_changes_with_a_note(front):
    before = front.ask(keeping.DescribeExport("t"))
    front.ask(keeping.SetLabels(front.place, Typed("note", "text", "new")))
    assert front.ask(keeping.DescribeExport("t")) != before


def test_repeats_are_counted_and_given_as_csv(debug):
    debugger = debug(build("start>a").compile())
    front = Front(debugger, debugger.start({"x": 1}, pause_before=["a"]))
    thread, batch = front.place.thread, front.ask(measuring.StartRepeats(front.place, 3, RunSetup()))
    while not (state := front.ask(measuring.FollowRepeats(thread, batch, "x"))).is_done:
        pass
    (outcome,) = state.outcomes
    assert (len(outcome.ends), outcome.path, outcome.value) == (3, "a", "1")
    rows = [*csv.DictReader(io.StringIO(front.ask(measuring.RepeatsAsCsv(thread, batch))))]
    assert [(row["snapshot"], row["_status"]) for row in rows] == [(end, "done") for end in outcome.ends]


@pytest.mark.parametrize(
    ("stored", "typed", "meant"),
    [
        ("a\r\nb", "new\na\nb\nlast", "new\r\na\r\nb\r\nlast"),
        ("a\rb\nc\r\nd", "a\nc\nd", "a\rc\r\nd"),
        ("a\r\nb", "ab", "ab"),
        ("a\r\n", "", ""),
        ("a\nb", "a\nc", "a\nc"),
    ],
)
def test_typed_lines_get_the_line_ends_of_the_stored_text(stored, typed, meant):
    assert with_line_ends_of(stored, typed) == meant
