"""Which form the engine gives a value, read as the page draws it. Every reply crosses the wire."""

import base64
import json
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import StateGraph, add_messages
from pydantic import SecretStr

from forkpoint.errors import ForkpointError
from forkpoint.service import wire
from forkpoint.service.records import Folds, Place
from forkpoint.service.requests import inspector
from forkpoint.service.requests.standing import ReadOutlook
from forkpoint.service.requests.values import (
    RAW_TEXT,
    Picture,
    Prose,
    SkippedLines,
    Table,
    ValueTree,
    all_of,
    raw_of,
    tree_of,
)
from forkpoint.service.service import LocalEngine
from forkpoint.values import json_text

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(30)).decode()
ADDRESS = f"data:image/png;base64,{PNG}"
SVG = base64.b64encode(b"<svg xmlns='http://www.w3.org/2000/svg'><script>1</script></svg>").decode()
CODE = "".join(f"line {n}\n" for n in range(1, 101))


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    files: Any
    data: Any


class Step:
    def __init__(self, debugger, before):
        self.engine, self.end = LocalEngine(debugger), debugger.start(before)
        self.place = Place(self.end.thread.id, self.end.id)

    def changes(self, *flipped, more=()):
        return self.engine.ask(inspector.ReadChanges(self.place, Folds(flipped, more))).changes.changes

    def row(self, *flipped, key="data"):
        rows = self.engine.ask(inspector.ReadState(self.place, Folds(flipped))).values.rows
        return next(row for row in rows if row.key == key)

    def entries(self, *flipped):
        return self.engine.ask(inspector.ReadChats(self.place, Folds(flipped)))[0].entries

    def result(self, *flipped):
        return self.entries(*flipped)[0].results[0].message


@pytest.fixture
def step(debug):
    """One step that writes `after` over `before`."""

    def run(after, before=None):
        saver = InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True))
        graph = StateGraph(State).add_node("work", lambda _: after).set_entry_point("work").compile(saver)
        return Step(debug(graph), before or {"messages": []})

    return run


def asking(name="look", id="c", **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": id}])


def answered(content, **fields):
    return {"messages": [asking(query="x"), ToolMessage(content, tool_call_id="c", **fields)]}


def cells(table):
    return [[cell and cell.text for cell in row.cells] for row in table.rows]


def lines(view):
    return [
        each.count if isinstance(each, SkippedLines) else (each.kind, each.text.text)
        for each in view.body.lines
    ]


ODD_JSON = (
    '\r\n{"id": 12345678901234567890123, "a": 1.10, "a": NaN, "e": 1e999, "no": null, "t": "Malm\\u00f6"}'
)


@pytest.mark.parametrize("content", [ODD_JSON, [{"type": "text", "text": ODD_JSON}]])
def test_json_in_a_result_is_an_exact_tree_and_its_raw_text_is_as_stored(step, content):
    made = step(answered(content))
    card = made.result()
    assert [(row.key, row.text.text, row.path) for row in card.blocks[0].view.body.rows] == [
        ("id", "12345678901234567890123", ""),
        ("a", "1.10", ""),
        ("a", "NaN", ""),
        ("e", "1e999", ""),
        ("no", "null", ""),
        ("t", '"Malmö"', ""),
    ]
    for switch in (raw_of(card.part), RAW_TEXT):
        assert made.result(switch).blocks[0].view.body.texts[0].whole == ODD_JSON


def test_a_part_of_a_json_text_is_written_again_without_loss():
    written = json_text.written(json_text.read('[{"a": 1.10, "a": [NaN, true], "b": {}}]'))
    assert "".join(written.split()) == '[{"a":1.10,"a":[NaN,true],"b":{}}]'


@pytest.mark.parametrize("text", ['{"a": 1} and more', "[1, 2", "[" * 5000, "{}", "# not a heading\nx = 1"])
def test_what_only_begins_like_json_or_markdown_stays_text(step, text):
    body = step(answered(text)).result().blocks[0].view.body
    assert (body.text.text, body.is_markdown) == (text[:1200], False)


def test_an_artifact_is_shown_and_its_secrets_stay_masked(step):
    made = step({"data": {"key": SecretStr("hunter2")}} | answered("ok", artifact={"rows": 3}))
    artifact = made.result().blocks[1]
    assert (artifact.label, artifact.view.body.rows[0].text.text) == ("artifact", "3")
    assert "hunter2" not in made.row(raw_of(made.row().part)).view.body.texts[0].whole


def test_like_records_are_a_windowed_table_with_a_tree_one_click_away(step):
    records = [{"n": n, "text": "x" * 5000, "ok": True} for n in range(2000)]
    del records[1]["ok"]
    made = step({"data": records})
    row = made.row()
    assert (row.view.body.columns, row.view.body.hidden) == (("n", "text", "ok"), 1990)
    assert [each[2] for each in cells(row.view.body)[:2]] == ["True", None]
    assert len(wire.encode(row)) < 10_000
    assert made.row(tree_of(row.part)).view.body.rows[1].path == "data[1]"


def test_a_huge_raw_text_crosses_only_when_it_is_to_be_copied(step):
    made = step({"data": "x" * 500_000})
    raw = raw_of(made.row().part)
    (first,) = made.row(raw).view.body.texts
    assert (first.whole, first.text.hidden) == (None, 497_000)
    assert len(made.row(raw, all_of(first.text.part)).view.body.texts[0].whole) == 500_000


@pytest.mark.parametrize(
    "items",
    [[{"a": 1, "b": 2}, {"c": 3, "d": 4}], [{"a": [1], "b": [2]}] * 2, [HumanMessage("a"), AIMessage("b")]],
)
def test_unlike_or_nested_records_and_chats_are_no_table(step, items):
    assert isinstance(step({"data": items}).row().inside, ValueTree)


def test_records_that_are_added_together_are_one_table_numbered_by_position(step):
    records = [{"n": n, "name": f"r{n}"} for n in range(4)]
    (change,) = step({"data": records}, {"data": records[:2]}).changes()
    assert [row.label for row in change.after.body.rows] == ["2", "3"]
    assert cells(change.after.body) == [["2", "r2"], ["3", "r3"]]


def test_a_result_with_a_markdown_table_is_read_as_markdown(step):
    assert step(answered("| a | b |\n|:--|--:|\n| 1 | 2 |")).result().blocks[0].view.body.is_markdown


def test_a_dataframe_is_a_table_though_its_pickle_is_never_opened(step, monkeypatch):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {
            "n": [1, 2],
            "text": pandas.array(["Malmö", None], dtype="string"),
            "m": [3, 4],
            "when": pandas.to_datetime(["2027-01-02 03:04:05", None]),
            "kind": pandas.Categorical(["b", "a"]),
            "some": pandas.array([None, 7], dtype="Int64"),
            "any": [{"a": 1}, 0.5],
            "span": pandas.period_range("2027-01", periods=2, freq="M"),
        },
        index=["x", "y"],
    )
    made = step({"data": frame})
    monkeypatch.setattr(pandas.DataFrame, "__setstate__", None)
    table = made.row().view.body
    assert (table.columns, [row.label for row in table.rows]) == (tuple(frame), ["x", "y"])
    assert cells(table) == [
        ["1", "Malmö", "3", "2027-01-02 03:04:05", "b", "<NA>", "{a: 1}", "(not read)"],
        ["2", "<NA>", "4", "NaT", "a", "7", "0.5", "(not read)"],
    ]


def test_a_dataframe_keeps_its_rows_however_it_lies_in_memory(step):
    pandas, numpy = pytest.importorskip("pandas"), pytest.importorskip("numpy")
    numbers = numpy.arange(6).reshape(2, 3)
    frames = [
        pandas.DataFrame(layout(numbers.astype(kind)), copy=False)
        for layout in (numpy.ascontiguousarray, numpy.asfortranarray)
        for kind in ("i4", ">i8", object)
    ]
    made = step({"data": dict(enumerate(frames))})
    assert [cells(row.view.body) for row in made.row().inside.rows] == [[[*"012"], [*"345"]]] * 6


def test_a_long_dataframe_of_objects_is_still_a_table_and_changes_as_one(step):
    pandas = pytest.importorskip("pandas")
    old, new = (pandas.DataFrame({"a": [f"{n}" for n in range(size)]}, dtype=object) for size in (2, 30_000))
    (change,) = step({"data": new}, {"data": old}).changes()
    assert (change.before.body.hidden, change.after.body.hidden) == (0, 29_990)


@pytest.mark.parametrize(
    "stored",
    [
        lambda text, at: text,
        lambda text, at: {"content": text.split("\n"), "created_at": "1", "modified_at": at},
        lambda text, at: {"content": text, "encoding": "utf-8", "modified_at": at},
    ],
)
def test_a_file_in_each_stored_shape_has_a_viewer_and_one_line_diff(step, stored):
    revised = CODE.replace("line 50\n", "line fifty\n")
    made = step({"files": {"/a.py": stored(revised, "2")}}, {"files": {"/a.py": stored(CODE, "1")}})
    (change,) = made.changes()
    assert (change.path, change.both.caption[:11]) == ('files["/a.py"]', "+1 −1 lines")
    shown = lines(change.both)
    assert (shown[0], shown[4:6], shown[-1]) == (46, [("removed", "line 50"), ("added", "line fifty")], 47)
    assert [each.whole for each in made.changes(raw_of(change.both.part))[0].both.body.texts] == [
        CODE,
        revised,
    ]
    (opened,) = made.changes(more=((change.both.body.lines[0].part, 1),))
    assert lines(opened.both)[0] == ("same", "line 1")
    (file,) = made.row(key="files").inside.rows
    assert (file.kind, file.view.body.hidden) == ("file, 100 lines", 70)


def test_each_new_file_is_a_change_and_no_difference_is_hidden(step):
    assert [lines(c.both) for c in step({"files": {"a": "1\n", "b": ""}}).changes()] == [[("added", "1")], []]
    (ending,) = step({"files": {"a": "1\n"}}, {"files": {"a": "1"}}).changes()
    assert lines(ending.both) == [("same", "1"), ("added", "")]
    old, new = ({"files": {"a": {"content": "1", "modified_at": at}}} for at in "12")
    assert 'modified_at is now "2"' in step(new, old).changes()[0].both.caption


def test_calls_that_write_files_show_their_lines(step):
    write = asking("write_file", file_path="/a", content="a\nb\n")
    edit = asking("edit_file", "d", file_path="/a", old_string="a\nb", new_string="a\nc")
    first, second = (entry.message.calls[0] for entry in step({"messages": [write, edit]}).entries())
    assert lines(first.view) == [("added", "a"), ("added", "b")]
    assert lines(second.view) == [("same", "a"), ("removed", "b"), ("added", "c")]
    assert second.arguments[2].path == "messages[1].tool_calls[0].args.new_string"


def test_a_checklist_says_what_changed_in_a_step_and_in_a_preview(step):
    def todos(**statuses):
        return {"data": [{"content": text, "status": status} for text, status in statuses.items()]}

    made = step(todos(a="completed", c="pending", d="pending"), todos(a="pending", b="pending", c="pending"))
    (change,) = made.changes()
    assert [(item.text.text, item.status, item.change) for item in change.both.body.items] == [
        ("a", "completed", "pending"),
        ("b", "pending", "removed"),
        ("c", "pending", ""),
        ("d", "pending", "added"),
    ]
    edited = made.end.edit(todos(a="completed", c="completed", d="pending"))
    outlook = made.engine.ask(ReadOutlook(Place(made.place.thread, edited.id), made.place))
    assert [each.both.caption for each in outlook.changes.changes] == ["2 of 3 done"]


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image_url", "image_url": {"url": ADDRESS}},
        {"type": "input_image", "image_url": ADDRESS},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
        {"type": "image", "source_type": "base64", "mime_type": "image/png", "data": PNG},
        {"type": "image", "base64": PNG, "mime_type": "image/svg+xml"},
        {"type": "image", "data": PNG, "mimeType": "image/png"},
        {"type": "image_generation_call", "result": PNG},
        {"type": "media", "data": PNG, "mime_type": "image/png"},
        {"inline_data": {"mime_type": "image/png", "data": PNG}},
        {"image": {"format": "png", "source": {"bytes": base64.b64decode(PNG)}}},
        ADDRESS,
    ],
)
def test_each_providers_image_is_a_picture_in_a_result_and_in_the_state(step, block):
    made = step({"data": block} | answered([block]))
    assert made.result().blocks[0].view.body.address == made.row().view.body.address == ADDRESS


def test_an_image_in_a_text_a_file_or_json_is_a_picture(step):
    files = {"/a.png": {"content": PNG, "encoding": "base64"}}
    made = step({"files": files, "data": json.dumps({"shot": PNG})} | answered(f"See ![it]({ADDRESS})."))
    prose = made.result().blocks[0].view.body
    assert (prose.text.text, prose.pictures[0].address) == ("See [picture 1].", ADDRESS)
    assert made.row(key="files").inside.rows[0].view.body.address == ADDRESS
    assert made.row().view.body.rows[0].view.body.address == ADDRESS


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:9/a.png", f"data:image/svg+xml;base64,{SVG}", f"data:image/png;base64,{SVG}"]
)
def test_a_remote_image_or_an_svg_is_named_and_not_drawn(step, url):
    picture = step(answered([{"type": "image_url", "image_url": {"url": url}}])).result().blocks[0].view.body
    assert (picture.address, picture.about) == ("", f"image, not loaded: {url}")


def test_a_large_picture_crosses_only_when_it_is_asked_for(step):
    made = step({"data": base64.b64decode(PNG) + bytes(2_000_000)})
    held = made.row().view.body
    assert held == Picture(held.part, "PNG image, 2,000,038 bytes", is_held_back=True)
    assert made.row(held.part).view.body.address.startswith("data:image/png")


def test_a_report_is_open_markdown_and_many_notes_are_closed(step):
    report = "# Title\n\n## Part\n" + "Some **findings**. " * 500
    made = step({"data": {"final_report": report, "notes": [report] * 5}})
    final, notes = made.row("state data.notes").inside.rows
    assert isinstance(final.view.body, Prose) and final.view.body.is_markdown and final.view.body.text.hidden
    assert {(row.kind, row.view) for row in notes.inside.rows} == {("Markdown, 9,517 characters", None)}


def test_malformed_calls_cut_off_replies_and_calls_with_no_result_are_marked(step):
    malformed = AIMessage("", invalid_tool_calls=[{"name": "send", "args": '{"to": "bo', "id": "m"}])
    cut = AIMessage("The", response_metadata={"finish_reason": "length"})
    first, second, third = (e.message for e in step({"messages": [asking(), malformed, cut]}).entries())
    marks = [*first.calls[0].marks, *second.calls[0].marks, *third.marks]
    assert [mark.label for mark in marks] == ["no result", "malformed call", "cut off"]
    (whole,) = second.calls[0].arguments
    assert (whole.text.text, whole.path) == ('{"to": "bo', "messages[1].tool_calls[0].args")


def test_a_new_result_names_its_call_and_a_window_never_parts_them(step):
    call, result = answered('[{"a": 1, "b": 2}, {"a": 3, "b": 4}]')["messages"]
    (change,) = step({"messages": [result]}, {"messages": [call]}).changes()
    assert (change.after.answers, type(change.after.blocks[0].view.body)) == ('look("x")', Table)
    later = [HumanMessage(str(n)) for n in range(11)]
    assert step({"messages": [asking(), result, *later]}).result().role == "tool"


def test_an_argument_is_found_by_its_calls_id(step):
    made = step({"messages": [HumanMessage("go"), asking(**{"odd name": 1})]})
    path = made.engine.ask(inspector.LocateArgument(made.place, "c", "odd name"))
    assert path == 'messages[1].tool_calls[0].args["odd name"]'
    with pytest.raises(ForkpointError, match="No message in this state holds that call"):
        made.engine.ask(inspector.LocateArgument(made.place, "other", "query"))


@pytest.mark.parametrize(
    ("after", "before", "labels"),
    [
        ([asking()], [], ["closing call"]),
        ([HumanMessage("Never mind")], [asking()], ["no result"]),
        ([ToolMessage("Here", tool_call_id="c")], [asking()], []),
    ],
)
def test_changes_name_the_call_that_a_step_leaves_with_no_result(step, after, before, labels):
    made = step({"messages": after}, {"messages": before})
    assert [mark.label for mark in made.engine.ask(inspector.ReadChanges(made.place)).marks] == labels


@pytest.mark.parametrize(
    ("content", "summary"),
    [
        ([{"type": "image", "base64": PNG, "mime_type": "image/png"}], "[image]"),
        ('{"status": "busy"}', '{status: "busy"}'),
    ],
)
def test_a_steps_summary_says_what_a_result_holds(step, content, summary):
    assert step(answered(content)).end.step.summary == summary
