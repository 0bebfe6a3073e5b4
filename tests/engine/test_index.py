"""The index follows the source and the workspace, says how much it covers, and keeps no one's words."""

import contextlib
import threading
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from agents.catalog import AGENTS, REQUEST
from forkpoint import ForkpointError
from forkpoint.index import filling, reading
from forkpoint.index.selection import Selection
from forkpoint.service.requests.commands import ReportThreads
from forkpoint.service.requests.threads import PageThreads, TakePulse
from forkpoint.service.service import Service
from graphs import build
from servers import wait_until


def act(state):
    wish = state["log"][0]
    if (interrupt("sure?") if wish == "ask" else wish).startswith("fail"):
        raise ValueError(f"it broke: {wish}")
    return {"x": len(wish)}


GRAPH = build("start>act", {"act": act}).compile()


def run(saver, thread, wish, **metadata):
    config = {"configurable": {"thread_id": thread}, "metadata": metadata}
    with contextlib.suppress(ValueError):
        GRAPH.copy({"checkpointer": saver}).invoke({"log": [wish]} if isinstance(wish, str) else wish, config)


def ids(debugger, search, **options):
    return [thread.id for thread in debugger.threads(search, **options)]


def stored():
    return b"".join(path.read_bytes() for path in Path("workspace/index").glob("*.sqlite*"))


@pytest.fixture
def saver():
    with SqliteSaver.from_conn_string("app.sqlite") as opened:
        yield opened


@pytest.fixture
def reads(monkeypatch):
    """The threads that have been read for the index."""
    found, facts = [], reading.Reading.facts
    monkeypatch.setattr(
        reading.Reading, "facts", lambda own, row: found.append(row.thread) or facts(own, row)
    )
    return found


@pytest.fixture(params=["sqlite", "postgres", "third party"])
def store(request):
    if request.param == "third party":
        yield (own := InMemorySaver()), own
        return
    is_file = request.param == "sqlite"
    address = "app.sqlite" if is_file else request.getfixturevalue("new_database")()
    with (SqliteSaver if is_file else PostgresSaver).from_conn_string(address) as opened:
        opened.setup()
        yield address, opened


def test_it_follows_the_source(debug, store, reads):
    address, saver = store
    for thread, wish in {"a": "fine", "b": "ask", "c": "fail", "d": "fine"}.items():
        run(saver, thread, wish)
    debugger = debug(GRAPH, address)
    assert (ids(debugger, "status:failed"), reads) == (["c"], [*"dcba"])
    assert ids(debugger, "where:x == 4") == ["d", "a"]
    reads.clear()
    # This fails without a new checkpoint.
    run(saver, "b", Command(resume="fail"))
    run(saver, "e", "fail")
    assert (ids(debugger, "status:failed"), ids(debugger, "waits:*")) == (["e", "c", "b"], [])
    assert "a" not in reads
    saver.delete_thread("e")
    GRAPH.copy({"checkpointer": saver}).update_state({"configurable": {"thread_id": "a"}}, {"x": 5})
    assert (ids(debugger, "error:broke"), ids(debugger, "where:x == 4")) == (["c", "b"], ["d"])


def test_it_follows_the_workspace_and_counts_only_the_apps_steps_in_its_threads(debug, saver):
    run(saver, "app", "fail")
    debugger = debug(GRAPH, "app.sqlite")
    assert ids(debugger, "status:failed") == ["app"]
    debugger.thread("app").snapshot().edit({"log": ["fine"]}).run()
    own = debugger.start({"log": ["ask"]})
    assert (ids(debugger, "status:failed"), ids(debugger, "status:paused")) == (["app"], [own.thread.id])
    assert ids(debugger, "where:x == 4") == []
    own.answer("yes")
    assert ids(debugger, "status:done") == [own.thread.id]
    own.thread.delete()
    assert ids(debugger, "since:1d") == ["app"]


def test_it_resumes_and_a_lost_or_damaged_file_is_made_again(debug, saver, reads):
    for thread in "abcdefgh":
        run(saver, thread, "fine")

    def stop(done, total):
        raise KeyboardInterrupt

    with debug(GRAPH, "app.sqlite") as first, pytest.raises(KeyboardInterrupt):
        Selection(first._opened, "", progress=stop)
    with debug(GRAPH, "app.sqlite") as second:
        assert (len(ids(second, "status:done")), reads) == (8, [*"hgfedcba"])
        [path] = Path("workspace/index").glob("*.sqlite")
        path.unlink()
        assert len(ids(second, "status:done")) == 8
    path.write_bytes(b"not a database" * 100)
    assert len(ids(debug(GRAPH, "app.sqlite"), "status:done")) == 8


def test_the_page_has_first_results_while_it_fills(debug, saver, monkeypatch):
    for number in range(12):
        run(saver, f"t{number}", "fail")
    may_go_on, facts = threading.Event(), reading.Reading.facts

    def held(own, row):
        assert row.thread != "t0" or may_go_on.wait(60)
        return facts(own, row)

    monkeypatch.setattr(reading.Reading, "facts", held)
    monkeypatch.setattr(filling, "_FIRST_PAGE", 4)
    service = Service(debug(GRAPH, "app.sqlite"))
    request = PageThreads(3, search="status:failed")
    wait_until(lambda: service.ask(request).coverage.threads)
    page, pulse = service.ask(request), service.ask(TakePulse(None, 3))
    without_index = service.ask(TakePulse(None, 3, with_index=False))
    assert ([thread.id for thread in page.threads], page.coverage.is_whole) == (["t11", "t10", "t9"], False)
    assert f"{page.total} of 12 threads so far" in page.coverage.text
    assert not service.ask(PageThreads(3, search="later_key:x")).threads
    may_go_on.set()
    wait_until(lambda: service.ask(request).coverage.is_whole)
    assert service.ask(request).total == 12
    wait_until(lambda: service.ask(TakePulse(None, 3)) != pulse)
    assert service.ask(TakePulse(None, 3, with_index=False)) == without_index


def test_a_source_that_is_gone_is_no_empty_answer(debug, saver):
    run(saver, "a", "fail")
    service = Service(debugger := debug(GRAPH, "app.sqlite"))
    assert ids(debugger, "status:done") == []
    Path("app.sqlite").unlink()
    with pytest.raises(ForkpointError, match="is gone"):
        debugger.threads("status:done")
    wait_until(lambda: "is gone" in service.ask(PageThreads(3, search="status:done")).coverage.text)


def test_plain_text_needs_no_index(debug, saver, reads):
    run(saver, "a", "fail", user_id="bob")
    debugger = debug(GRAPH, "app.sqlite")
    assert [ids(debugger, text) for text in ("Bob", "it broke", "KeyError: x")] == [["a"], ["a"], []]
    assert reads == []


def test_no_one_waits_for_threads_that_cannot_change_the_answer(debug, saver, reads):
    run(saver, "oldest", "fail", plan="gold")
    for number in range(30):
        run(saver, f"t{number}", "fail" if number % 2 else "fine")
    debugger = debug(GRAPH, "app.sqlite")
    assert (ids(debugger, "until:1h"), reads) == ([], [])
    assert ids(debugger, "status:failed", offset=1, limit=2) == ["t27", "t25"]
    assert ids(debugger, f"since:{debugger.thread('t26').updated.isoformat()} fine") == ["t28", "t26"]
    assert "oldest" not in reads
    assert ids(debugger, "plan:gold", limit=1) == ["oldest"]


def test_a_changed_graph_reads_again_only_the_threads_that_it_gains_or_loses(debug, saver, app, reads):
    chat = build("start>chat", {"chat": lambda state: {}}, MessagesState).compile()
    run(saver, "acts", "fine")
    app(chat, thread="chats").run({"messages": ["hi"]})
    assert ids(debug(GRAPH, "app.sqlite"), "status:done") == ["acts"]
    reads.clear()
    longer = build("start>act act>more", {"act": act}).compile()
    assert (ids(debug(longer, "app.sqlite"), "status:done"), reads) == (["acts"], [])
    assert ids(debug(chat, "app.sqlite"), "status:done") == ["chats"]


def test_an_export_goes_by_the_apps_steps(debug, saver):
    run(saver, "a", "ask")
    thread = debug(GRAPH, "app.sqlite").thread("a")
    thread.snapshot().answer("fail")
    thread.export("a.forkpoint")
    reader = debug(None, "a.forkpoint", workspace="other")
    assert (ids(reader, "status:paused waits:act"), ids(reader, "error:*")) == (["a"], [])


def test_it_holds_no_words_no_secrets_and_nothing_of_a_deleted_thread(debug, saver):
    run(saver, "a", "my private words", user_id="bob", api_key="hunter2hunter2")
    run(saver, "b", "fail sk-0123456789abcdefghij")
    run(saver, "c", "fine", user_id="forgotten")
    with debug(GRAPH, "app.sqlite") as debugger:
        assert ids(debugger, "where:'private' in log[0]") == ["a"]
        saver.delete_thread("c")
        assert ids(debugger, "user_id:*") == ["a"]
    words = b"bob", b"it broke", b"private", b"hunter2", b"0123456789abcdef", b"forgotten"
    assert [word for word in words if word in stored()] == [b"bob", b"it broke"]


def test_an_encrypted_source_leaves_no_file_and_without_its_key_no_silent_answer(debug, saver, caplog):
    pytest.importorskip("Crypto")
    key = b"0123456789abcdef"
    saver.serde = EncryptedSerializer.from_pycryptodome_aes(key=key)
    run(saver, "a", "fail")
    assert (ids(debug(GRAPH, "app.sqlite", key=key), "error:broke"), stored()) == (["a"], b"")
    keyless = debug(GRAPH, "app.sqlite")
    assert (ids(keyless, "error:broke"), "could not be read" in caplog.text) == ([], True)
    assert "could not be read" in Service(keyless).ask(ReportThreads("error:broke")).caveat


def test_another_graphs_threads_stay_apart(debug, saver, app):
    run(saver, "ours", "fine")
    app(build("start>chat", {"chat": lambda state: {}}, MessagesState).compile()).run({"messages": ["hi"]})
    debugger = debug(GRAPH, "app.sqlite")
    assert (ids(debugger, "status:done"), ids(debugger, "status:done", others=True)) == (["ours"], ["t"])
    debugger.thread("t").adopt()
    assert ids(debugger, "status:done") == ["t", "ours"]


def test_parallel_nodes_take_only_their_own_edges(debug, app):
    app(build("start>a start>b start>e a>c b>d c+d>f").compile()).run({"x": 1})
    rows = Selection(debug(None, "app.sqlite")._opened, "").rows("SELECT name FROM edges")
    names = {name.replace("__", "") for (name,) in rows}
    assert names == {*["start>a", "start>b", "start>e", "a>c", "b>d", "e>end", "c>f", "d>f", "f>end"]}


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_a_call_counts_once_and_a_failed_result_is_a_failure(debug, app, durability):
    def turn(state):
        call = {"name": "pay", "args": {}, "id": "same"}
        result = ToolMessage("card 4242 declined", tool_call_id="same", status="error")
        return {"messages": [AIMessage("", tool_calls=[call]), result, AIMessage("sorry")]}

    own = app(
        build("start>turn turn>again", {"turn": turn, "again": lambda state: state}, MessagesState).compile()
    )
    for _ in range(2):
        own.run({"messages": ["pay"]}, durability=durability)
    rows = Selection(debug(None, "app.sqlite")._opened, "").rows("SELECT name, calls, failures FROM tools")
    assert (rows, b"4242 declined" in stored()) == ([("pay", 2, 2)], False)


@pytest.mark.parametrize("name", AGENTS)
def test_other_peoples_agents_are_read_whole(debug, name, effects):
    pytest.importorskip("deepagents")
    AGENTS[name].run("app.sqlite")
    for graph in (AGENTS[name].graph, None):
        selection = Selection(debug(graph, "app.sqlite")._opened, "status:done tool:*")
        assert (selection.count(), selection.coverage.damaged) == (1, 0)


def test_an_agent_server(debug, request):
    pytest.importorskip("deepagents")
    agents_url = request.getfixturevalue("agents_url")
    agent = AGENTS["approval"]
    done = agent.run_on_server(agents_url, "approval")
    debugger = debug(agent.graph, agents_url)
    assert done in ids(debugger, "status:done tool:* node:model where:len(messages) > 1")
    waiting = type(agent)(agent.reference).run_on_server(agents_url, "approval")
    found = ids(debugger, f"status:paused waits:* {REQUEST['messages'][0]['content']}")
    assert (waiting in found, done in found) == (True, False)


class Order(BaseModel):
    number: int


def quoting(state):
    said = state["messages"][0].text
    if said.startswith("Parse"):
        Order(number=said)
    if said.startswith("Long"):
        raise ValueError("x " * 2000 + "at last")
    raise ValueError(f"no intent in {said!r}")


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_what_an_error_quotes_of_a_message_is_found_but_not_kept(debug, app, durability):
    graph = build("start>route", {"route": quoting}, MessagesState).compile()
    said = {
        "lines": "My diagnosis\nis gout, says Dr. Müller",
        "word": "swordfish",
        "han": "我的密码是芝麻开门",
        "cut": "Parse my salary please, and then, when you find the time, send it on to Elm Street",
        "long": "Long",
    }
    for thread, text in said.items():
        with pytest.raises(ValueError, match=r"."):
            app(graph, thread=thread).run({"messages": [("user", text)]}, durability=durability)
    for _ in range(2):
        with debug(graph, "app.sqlite") as debugger:
            assert ids(debugger, 'error:"says dr. MÜLLER"') == ["lines"]
            assert ids(debugger, "error:swordfish,芝麻 where:len(messages) == 1") == ["han", "word"]
            assert ids(debugger, 'error:"at last"') == ["long"]
            assert ids(debugger, "-error:salary,last", limit=1) == ["han"]
            assert ids(debugger, "error:time") == []
            assert debugger.overview().errors.figures[0].threads == 3
    words = "diagnosis", "gout", "ller", "swordfish", "芝麻", "salary", "street", "no intent"
    assert [word for word in words if word.encode() in stored().lower()] == ["no intent"]


def test_steps_that_were_not_stored_give_no_edges_and_are_told_of(debug, app):
    graph = build("start>a a>b b>c").compile()
    for _ in range(2):
        app(graph, thread="ends").run({"x": 1}, durability="exit")
    overview = debug(graph, "app.sqlite").overview()
    assert {edge.name: edge.times for edge in overview.edges} == {"c>__end__": 2}
    assert "1 stored only some steps" in overview.coverage.text


@pytest.mark.parametrize(("action", "name"), [("send", "send"), ("Tell Ann of the outage", "review")])
def test_a_question_for_agent_inbox_waits_for_the_tool_that_it_names(debug, action, name):
    nodes = {
        "model": lambda _: {
            "messages": [AIMessage("", tool_calls=[{"name": "send", "args": {}, "id": "1"}])]
        },
        "review": lambda _: interrupt([{"action_request": {"action": action, "args": {}}}]),
    }
    debugger = debug(build("start>model model>review", nodes, MessagesState).compile())
    debugger.start(REQUEST)
    assert [figure.label for figure in debugger.overview().waits.figures] == [name]
