"""What an exported HTML file holds. `test_page_html_export.py` opens one in Chromium."""

import base64
import gzip
import html
import json
import random
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import MessagesState, StateGraph
from pydantic import SecretStr

from agents.catalog import AGENTS
from forkpoint.service.records import Folds, Place
from forkpoint.service.requests.inspector import ReadChats
from forkpoint.service.requests.offline import ReadWholeThread
from forkpoint.service.requests.timeline import ReadStory, StoryRow
from forkpoint.service.service import LocalEngine
from forkpoint_ui.cli import main
from forkpoint_ui.page import markup
from forkpoint_ui.page.offline import document, graphviz, rows
from forkpoint_ui.page.panes import timeline
from graphs import Log, build


def unpacked(page):
    return gzip.decompress(base64.b64decode(re.search(rb'id="thread">([^<]*)', page)[1])).decode()


def exported(debugger, thread="1"):
    return unpacked(document.render(LocalEngine(debugger).ask(ReadWholeThread(thread)), thread))


def chatter(steps):
    def say(state):
        n = int(state["messages"][-1].id) + 1 if state["messages"] else 0
        gone = [RemoveMessage(id="3")] if n == 6 else []
        return {"messages": [*gone, AIMessage(f"reply {n} " * 20, id=str(n))]}

    builder = StateGraph(MessagesState).add_node(say).add_edge("__start__", "say")
    builder.add_conditional_edges("say", lambda state: "say" if len(state["messages"]) < steps else "__end__")
    return builder.compile()


def assert_chats_match(engine, whole, thread):
    for snapshot in whole.snapshots:
        windows = engine.ask(ReadChats(Place(thread, snapshot.id), Folds(is_whole=True)))
        shown = {}
        for key, link in snapshot.chats:
            while link >= 0:
                link, piece = whole.links[link]
                shown[key] = whole.pieces[piece].entries + shown.get(key, ())
        assert shown == {window.key: window.entries for window in windows}


@pytest.mark.parametrize("name", ["deep", "supervisor", "functional"])
def test_its_folds_and_chats_are_those_of_the_page(name, debug, tmp_path):
    AGENTS[name].run(tmp_path / "app.sqlite")
    debugger = debug(AGENTS[name].graph, tmp_path / "app.sqlite")
    thread, engine = debugger.thread("t"), LocalEngine(debugger)
    thread.snapshot(thread.timeline()[0].id).run()
    whole = engine.ask(ReadWholeThread("t"))
    tree, chance = rows.tree(whole.stories), random.Random(1)
    keys = sorted({cells.fold for cells, _, _ in rows.flat(tree)} - {""})

    def visible(some, folds):
        for row in some:
            yield from visible(row.opened, folds) if row.opened and folds[row.cells.fold] else [row.cells]

    for share in (0, 0.5, 0.8, 1):
        folds = {key: chance.random() < share for key in keys}
        story = [*map(StoryRow._make, engine.ask(ReadStory("t", folds)))]
        assert json.dumps([*visible(tree, folds)]) == json.dumps([*timeline.cells(story)])
    assert {each.id for each in whole.snapshots if not each.error} == {row.id for row in story} - {""}
    assert_chats_match(engine, whole, "t")


def test_a_message_that_was_removed_is_gone_from_later_steps(debug):
    debugger = debug(chatter(9))
    debugger.start({"messages": []})
    engine = LocalEngine(debugger)
    assert_chats_match(engine, engine.ask(ReadWholeThread("1")), "1")


def test_it_grows_with_the_thread_and_no_faster(debug, app):
    sizes = []
    for steps in (20, 80):
        own = app(chatter(steps), f"{steps}.sqlite")
        own.run({"messages": []})
        sizes.append(len(exported(debug(own.graph, own.path), "t")))
    assert sizes[1] < 4.5 * sizes[0]


def test_values_are_whole_or_say_that_they_are_cut(debug):
    deep = {"a": [{"b": {"c": "long " * 2000 + "the end"}}]}
    debugger = debug(build("start>a").compile())
    debugger.start({"log": [deep, *range(300)]})
    data = exported(debugger)
    assert "the end" in data and "299" in data and "Cut here" not in data
    assert "data-act" not in data
    with markup.offline():
        assert "leaves out 5 more rows" in markup.more("part", 5, "more rows")


def test_secrets_and_folders_stay_out(debug):
    @dataclass
    class Context:
        api_key: str

    def fail(state, runtime):
        print(runtime.context.api_key)
        raise ValueError(f"refused {runtime.context.api_key}")

    builder = StateGraph(Log, context_schema=Context).add_node(fail).add_edge("__start__", "fail")
    debugger = debug(builder.compile())
    debugger.start({"log": [SecretStr("in-the-state")]}, context=Context("in-the-context"))
    page = document.render(LocalEngine(debugger).ask(ReadWholeThread("1")), "1")
    text = page.decode() + html.unescape(unpacked(page))
    assert "refused" in text and Path(__file__).name in text
    for private in (
        "in-the-state",
        "in-the-context",
        str(Path(__file__).parent),
        str(Path.cwd()),
        sys.prefix,
    ):
        assert private not in text


def test_this_streamlit_has_the_graphviz_that_draws_the_diagram():
    script = graphviz.script()
    assert "WebAssembly" in script
    assert not re.search(r"</script|<!--|\0", script, re.IGNORECASE)


def test_the_command_replaces_only_its_own_files(app, capsys):
    own = app(build("start>a").compile())
    own.run({"x": 0})
    Path("mine.html").write_text("mine")
    for name, code in (("t.HTML", 0), ("t.HTML", 0), ("mine.html", 2), ("nowhere/t.html", 2)):
        assert main(["export", "t", name, "--db", str(own.path)]) == code
    errors = capsys.readouterr().err
    assert "is no export" in errors and "cannot be written" in errors
    assert Path("mine.html").read_text() == "mine"
    assert len(json.loads(unpacked(Path("t.HTML").read_bytes()))["steps"]) == 3


def test_an_encrypted_thread_needs_no_encrypt(app, capsys, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "0123456789abcdef")
    own = app(build("start>a").compile())
    own.graph.checkpointer.serde = EncryptedSerializer.from_pycryptodome_aes()
    own.run({"x": 0})
    command = ["export", "t", "t.html", "--db", str(own.path)]
    for refused in ([], ["--encrypt"]):
        assert main([*command, *refused]) == 2
        assert "--no-encrypt" in capsys.readouterr().err
        assert not Path("t.html").exists()
    assert main([*command, "--no-encrypt"]) == 0


def test_a_damaged_row_spoils_only_its_own_step(debug, app):
    own = app(build("start>a a>b b>c").compile())
    own.run({"x": 0})
    with own.connection:
        own.connection.execute("UPDATE checkpoints SET checkpoint = x'c1' WHERE rowid = 2")
    steps = [*json.loads(exported(debug(own.graph, own.path), "t"))["steps"].values()]
    assert len(steps) == 5
    assert any("corrupt" in step["state"] for step in steps)
    assert any("log[2]" in step["changes"] for step in steps)


def test_no_start_of_a_secret_is_left_where_several_were_cut_short(debug):
    @dataclass
    class Context:
        api_key: str
        password: str

    def fail(state, runtime):
        raise ValueError(f"refused {runtime.context.api_key[:12]}… and {runtime.context.password[:12]}…")

    builder = StateGraph(Log, context_schema=Context).add_node(fail).add_edge("__start__", "fail")
    debugger = debug(builder.compile())
    debugger.start({"log": []}, context=Context("first-of-the-secrets", "other-of-the-secrets"))
    text = exported(debugger)
    assert "refused" in text and "first-of" not in text and "other-of" not in text
