"""The filter language, on a deep agent's threads in SQLite and PostgreSQL, with and without the graph."""

import contextlib
import random
import time

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState

from forkpoint import Debugger, ForkpointError
from forkpoint.index.causes import cause_of
from forkpoint.index.filters import METADATA, Search, metadata_name, normal, quoted
from forkpoint.index.times import moment
from graphs import build

ALL = {*range(10)}
FOUND = {
    "status:failed": {4},
    "status:failed,paused since:1d until:2999-01-01 user_id:bob": {4},
    "\ufeff STATUS : Failed , PAUSED\r\n": {4, 6},
    "status:waiting": {6},
    "-status:done": {4, 6},
    "status:done status:failed": set(),
    "until:1h": set(),
    "since: 2 days ago": ALL,
    "since:2999-01-01 12:30": set(),
    'User_ID:" cy  YOUNG "': {2, 5, 8},
    "user_id:ann,bob -tool:lookup_order": {1, 3, 4, 6},
    "user_id:nobody": set(),
    "tool:REFUND_order": {1, 3, 5},
    "tool:track_parcel": {4, 8},
    "failed-tool:track_parcel": {4},
    "failed_tool:task": set(),
    "tool:edit_file": set(),
    '"a status=failed"': set(),
    "node:courier": {4, 8},
    "node:courier:model": {4, 8},
    "edge:courier:tools->model": {8},
    "edge:model>tools": ALL - {6},
    "edge:model>end": ALL - {4, 6},
    "status:failed,paused AND user_id:bob and since:1d": {4},
    "loop:*": {8},
    "waits:cancel_order": {6},
    'error:"did NOT  answer"': {4},
    "error:shipped": set(),
    "cause:\"TimeoutError('the carrier did not answer for order #')\"": {4},
    "where:len(messages) < 4": {4, 6},
    "where:'refunded' in messages[-1].content user_id:bob": {1},
    '-where:"len(messages) < 4" lost': {8},
    "failed": {4},
    "BOB": {1, 4, 7},
    "carrier did not answer": {4},
    "user_id:bob refunded": {1},
    "order: late": {1, 3, 5},
}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def address(request, tmp_path_factory):
    crowd = pytest.importorskip("agents.crowd", exc_type=ImportError)
    is_file = request.param == "sqlite"
    path = tmp_path_factory.mktemp("crowd") / "app.sqlite"
    address = str(path) if is_file else request.getfixturevalue("new_database")()
    with (SqliteSaver if is_file else PostgresSaver).from_conn_string(address) as saver:
        saver.setup()
        crowd.write(saver, 10)
    return address


@pytest.fixture(scope="module", params=["graph", "no graph"])
def shop(request, address, tmp_path_factory):
    from agents import crowd

    graph = crowd.graph if request.param == "graph" else None
    with Debugger(graph, address, tmp_path_factory.mktemp("workspace")) as debugger:
        yield debugger


def numbers(threads):
    return [int(thread.id[1:]) for thread in threads]


def test_each_filter_finds_its_threads_newest_first(shop):
    found = {search: numbers(shop.threads(search)) for search in FOUND}
    assert found == {search: sorted(wanted, reverse=True) for search, wanted in FOUND.items()}


def test_status_is_what_each_thread_says(shop):
    for thread in shop.threads():
        assert thread.id in [each.id for each in shop.threads(f"status:{thread.status}")]


def test_sorting_and_paging(shop):
    assert numbers(shop.threads("sort:cost", limit=1)) == numbers(shop.threads("sort:length", limit=1)) == [8]
    assert numbers(shop.threads("sort:oldest status:done", offset=3, limit=2)) == [3, 5]
    assert numbers(shop.threads("sort:oldest refunded", offset=1, limit=1)) == [3]


@pytest.mark.parametrize(
    ("search", "words"),
    [
        ("stauts:failed", "`stauts` is not a filter.*Did you mean `status`"),
        ("status:done userid: bob", "`userid` is not a filter.*`user_id`"),
        ("colour:red", "`colour` is not a filter.*There are: `status`.*`user_id`"),
        ("status:faild", "`faild`. Did you mean `failed`"),
        ("since:1d Status = failed", "takes a colon: `Status:failed`"),
        ("status=failed,paused", "takes a colon: `status:failed,paused`"),
        ("tool:refund_odrer", "No thread has `tool:refund_odrer`. Did you mean `refund_order`"),
        ("node:model,courie", "Did you mean `courier`"),
        ("since:soon", "`since` does not take `soon`"),
        ("sort:price", "There are: `cost`"),
        ("status:failed OR status:paused", "`OR` does not join filters.*commas"),
        ("since:1d not status:done", "`not` does not join filters.*`-`"),
        ("- status:done", "`-` does not join filters"),
        ("status:", "needs a value"),
        ("where:len(mesages) > 1", "no key `mesages`. Did you mean `messages`"),
        ("where:len(messages) >", "cannot be used"),
    ],
)
def test_a_mistake_is_named(shop, search, words):
    with pytest.raises(ForkpointError, match=words):
        shop.threads(search)


@pytest.mark.parametrize("rows", [-1, 1.5, "3"])
def test_an_overview_refuses_a_length_that_is_none(shop, rows):
    with pytest.raises(ForkpointError, match="`rows` is"):
        shop.overview(rows=rows)


def test_odd_arguments_are_refused(app, debug):
    app(build("start>a").compile()).run({"x": 1})
    debugger = debug(None, "app.sqlite")
    with pytest.raises(ForkpointError, match="`limit` must lie between"):
        debugger.threads(limit=-1)
    with pytest.raises(ForkpointError, match="not valid Unicode"):
        debugger.thread("\udcff")


def test_text_with_colons_is_still_text(app, debug):
    texts = [
        *("https://example.com/a?b=1", "Error: no such file", "at 12:30", "localhost:8080", "C:\\temp"),
        *("status: 404", "status:500", "tool: a hammer", '"status": "odd"', "std::vector", "since: then"),
        *("where: in Paris", "KeyError: 'x'", 'say "hi" now', "Note:", "status=7", "user_id: someone else"),
    ]
    graph = build("start>a", {"a": lambda state: {}}, MessagesState).compile()
    for number, text in enumerate([*texts, "see status:done"]):
        own = app(graph, thread=f"t{number}")
        own.config["metadata"] = {"user_id": "bob"}
        own.run({"messages": [text]})
    debugger = debug(graph, "app.sqlite")
    assert {text: numbers(debugger.threads(text)) for text in texts} == {t: [n] for n, t in enumerate(texts)}
    assert numbers(debugger.threads('"status:done"')) == [len(texts)]
    assert numbers(debugger.threads("status:done Error: no such")) == [1]
    assert debugger.threads("ValueError: never") == debugger.threads("status:failed localhost:8080") == []


def test_any_key_and_value_can_be_written_and_any_text_read(app, debug):
    script = random.Random(16)
    pieces = [*" \"',:\\*-\n%_ß\0\ud800“", "status", "where", "meta.", "since", "error", "x", "1"]

    def text():
        return "".join(script.choices(pieces, k=script.randrange(6)))

    for key, value in ((text(), text()) for _ in range(2000)):
        [term, _] = Search(f"{metadata_name(key)}:{quoted(value)} status:done").candidates()
        assert (term.name, term.values, term.has_wildcard) == (METADATA + normal(key), (value,), False)
    app(build("start>a").compile()).run({"x": 1})
    debugger = debug(None, "app.sqlite")
    for _ in range(300):
        with contextlib.suppress(ForkpointError):
            assert len(debugger.threads(script.choice(["", "where:", "error:", "node:"]) + text())) <= 1


def test_times():
    assert moment("90 Minutes") == pytest.approx(time.time() - 5400, abs=60)
    assert moment("30s") == pytest.approx(time.time() - 30, abs=20)
    assert moment("1970-01-02t01:00+01:00") == 86_400
    assert moment("yesterday") < moment("today") <= time.time()
    assert [moment(text) for text in ("1", "1y", "2027-13-01", "")] == [None] * 4


def test_a_cause_leaves_out_ids_and_keeps_status_codes():
    def cause(code, ident):
        return cause_of(f"APIError('Error code: {code} - gpt4 refused {ident} after 1.5s')")

    ids = "req_8f3a9c01d2e4", "1f20cb1d-13b2-6f8a-8007-994b9b00efe1", "77", "bob@example.com"
    assert {cause(429, ident) for ident in ids} == {"APIError('Error code: 429 - gpt4 refused # after #s')"}
    assert cause(429, 1) != cause(401, 1)
