"""A run gets the context and config that the app had, or says what it lacks before it starts."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import pytest
from langgraph.config import get_config
from langgraph.graph import END
from langgraph.runtime import Runtime, get_runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from langgraph_sdk import get_sync_client
from pydantic import BaseModel, Field

from forkpoint import MissingSettingsError
from forkpoint.project import targets
from forkpoint_ui.cli import main
from graphs import before, build
from runs_of_apps import past, ran, said
from servers import agent_server

KEY = "sk-abcdefghijklmnopqrstuvwx"


@dataclass
class Optional:
    lang: str = "en"
    tags: list[str] = field(default_factory=list)


@dataclass
class Required:
    user: str
    limit: int = 1


class Keys(TypedDict):
    user: str


def reading(read, schema=None, calls=None):
    def node(state):
        if calls is not None:
            calls.append("a")
        return {"log": [read()]}

    builder = build("start>a", {"a": node})
    builder.context_schema = schema
    return builder.compile()


def from_config(name):
    return reading(lambda: get_config()["configurable"].get(name, "default"))


def speaking(calls=None):
    return reading(lambda: get_runtime().context.lang, Optional, calls)


def test_a_context_that_no_checkpoint_holds_is_asked_for_before_anything_runs(debug, app):
    calls = []
    own = ran(app, speaking(calls), context=Optional("de"))
    start = past(debug(own.graph, own.path))
    assert start.lacking().context == ("lang", "tags")
    for action in (start.run, lambda: start.repeat(2), lambda: [*debug(own.graph, own.path).check(["a"])]):
        with pytest.raises(MissingSettingsError, match="`lang`, `tags`"):
            action()
    assert (calls, start.thread.overview().local) == (["a"], "")
    assert said(past(debug(own.graph, own.path, context={})).run()) == "en"
    start.thread.configure(context={"lang": "de"})
    assert said(past(debug(own.graph, own.path)).run()) == "de"


@pytest.mark.parametrize("schema", [Required, Keys])
def test_a_new_thread_is_asked_for_its_required_context(debug, schema):
    debugger = debug(reading(lambda: str(get_runtime().context), schema))
    with pytest.raises(MissingSettingsError, match="context value `user`"):
        debugger.start({"x": 0})
    assert debugger.threads() == []
    assert "ann" in said(debugger.start({"x": 0}, context={"user": "ann"}))


def test_an_app_may_pass_no_context_at_all(debug):
    graph = reading(lambda: str(get_runtime().context), Required)
    assert said(debug(graph).start({"x": 0}, context={})) == "None"


def test_only_what_is_unknown_is_asked_for(debug, app):
    graph = reading(lambda: get_runtime().context.user, Required)
    own = ran(app, graph, {"user": "ann"}, context=Required("ann"))
    start = past(debug(graph, own.path))
    assert start.lacking().context == ("limit",)
    start.thread.configure(context={"limit": "3"})
    assert said(start.run()) == "ann"


@pytest.mark.parametrize("changed", [{"lang": "fr"}, Optional("fr")])
def test_a_changed_context_leaves_no_old_value(debug, changed):
    graph = reading(lambda: [get_runtime().context.lang, get_config()["configurable"]["lang"]], Optional)
    start = before(debug(graph).start({"x": 0}, context={"lang": "de"}), "a")
    assert (start.settings().context, start.settings().configurable) == ({"lang": "de"}, {})
    start.thread.configure(context=changed)
    assert said(start.run()) == ["fr", "fr"]


def test_a_thread_remembers_the_debuggers_context(debug):
    graph = reading(lambda: get_runtime().context.tags, Optional)
    debug(graph, context={"tags": ["vip"]}).start({"x": 0}, "t")
    assert said(past(debug(graph)).run()) == ["vip"]
    assert said(past(debug(graph, context={"tags": []})).run()) == []


def test_each_step_gets_the_values_of_the_run_that_made_it(debug, app):
    def ask(state):
        return {"log": [interrupt("ok?"), get_config()["configurable"]["user"]]}

    own = ran(
        app,
        build("start>a a>ask", {"a": from_config("user").nodes["a"].bound, "ask": ask}).compile(),
        {"user": "ann"},
    )
    own.config["configurable"]["user"] = "bob"
    own.run(Command(resume="yes"))
    end = debug(own.graph, own.path).thread("t").snapshot()
    assert said(before(end, "ask").answer("no")) == "bob"
    assert said(before(end, "a").run()) == "ann"


def test_metadata_comes_back(debug, app):
    own = app(reading(lambda: get_config()["metadata"]["team"]))
    own.config["metadata"] = {"team": "red"}
    own.run({"x": 0})
    assert said(past(debug(own.graph, own.path)).run()) == "red"


@pytest.mark.parametrize("name", ["tenant_key", "api_key"])
def test_a_key_that_the_source_holds_comes_back_on_every_branch(debug, app, name):
    value = "acme-corporation-eu-1"
    own = ran(app, reading(lambda: get_config()["configurable"].get(name) == value), {name: value})
    edited = past(debug(own.graph, own.path)).edit({"x": 1})
    assert said(debug(own.graph, own.path).thread("t").snapshot(edited.id).run()) is True


def test_a_secret_that_was_not_stored_is_asked_for(debug, app):
    graph = reading(lambda: get_config()["configurable"].get("api_key") == KEY)
    file = debug(graph, ran(app, graph, {"api_key": KEY}).path).thread("t").export("t.forkpoint")
    debug(graph).import_thread(file)
    debug(graph).start({"x": 0}, "own", configurable={"api_key": KEY})
    debug(graph, configurable={"api_key": KEY}).start({"x": 0}, "shared")
    for thread in ("t", "own", "shared"):
        with pytest.raises(MissingSettingsError, match="configurable value `api_key`"):
            past(debug(graph), thread).edit({"x": 1}).run()
        assert said(past(debug(graph, configurable={"api_key": KEY}), thread).run()) is True
        debug(graph).thread(thread).configure()
        assert said(past(debug(graph), thread).run()) is False


def test_a_lost_override_does_not_give_way_to_the_apps_secret(debug, app):
    own = ran(app, from_config("api_key"), {"api_key": KEY})
    debug(own.graph, own.path).thread("t").configure(configurable={"api_key": "sk-only-for-testing-123456"})
    assert past(debug(own.graph, own.path)).lacking().configurable == ("api_key",)


def test_an_import_has_its_context_under_the_debuggers(debug):
    graph = reading(lambda: [get_runtime().context.lang, *get_runtime().context.tags], Optional)
    end = debug(graph, workspace="theirs").start({"x": 0}, "t", context={"lang": "de", "tags": ["vip"]})
    file = end.thread.export("t.forkpoint")
    assert said(past(debug(graph, file)).run()) == ["de", "vip"]
    assert said(past(debug(graph, file, context={"lang": "fr"})).run()) == ["fr", "vip"]


def test_an_import_of_an_unknown_context_is_asked_for(debug, app):
    own = ran(app, speaking(), {"lang": "de"}, context=Optional("de"))
    file = debug(own.graph, own.path).thread("t").export("t.forkpoint")
    assert past(debug(own.graph, file)).lacking().context == ("tags",)
    assert said(past(debug(own.graph, file, context={})).run()) == "de"


def test_an_edit_asks_only_if_a_router_reads_the_context(debug, app):
    builder = build("start>a", {"b": None})
    builder.context_schema = Optional
    builder.add_conditional_edges(
        "a", lambda s: "b" if s["x"] and get_runtime().context.lang == "de" else END
    )
    own = ran(app, builder.compile(), context=Optional("de"))
    end = debug(own.graph, own.path).thread("t").snapshot()
    assert end.edit({"log": []}).next == ()
    with pytest.raises(MissingSettingsError):
        end.edit({"x": 1})


def test_a_missing_long_term_store_is_asked_for(debug, app):
    def recall(state, runtime: Runtime):
        return {"log": [len(runtime.store.search(("memories",)))]}

    builder, store = build("start>a", {"a": recall}), InMemoryStore()
    store.put(("memories",), "k", {"v": 1})
    own = ran(app, builder.compile(store=store))
    with pytest.raises(MissingSettingsError, match="long-term store"):
        past(debug(builder, own.path)).run()
    assert said(past(debug(builder, own.path, store=store)).run()) == 1
    assert said(past(debug(builder, own.path, store=" Empty")).run()) == 0
    debug(builder, own.path).accept_empty_store()
    assert said(past(debug(builder, own.path)).run()) == 0


SERVED = """
from dataclasses import dataclass, field
from typing import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph_sdk.runtime import ServerRuntime

@dataclass
class Context:
    lang: str = "en"
    user_id: str = "nobody"
    tags: list[str] = field(default_factory=list)

class State(TypedDict, total=False):
    said: str

class Ticket(TypedDict, total=False):
    label: str
    owner: str

def speak(state, runtime: Runtime[Context]):
    return {"said": " ".join([runtime.context.lang, runtime.context.user_id, *runtime.context.tags])}

def speaker():
    return StateGraph(State, Context).add_node("a", speak).add_edge(START, "a").compile()

def factory(runtime: ServerRuntime):
    context = (runtime.execution_runtime and runtime.execution_runtime.context) or {}
    node = lambda state: {"said": context.get("lang", "none")}
    return StateGraph(State).add_node("a", node).add_edge(START, "a").compile()

graph, twin = speaker(), speaker()
triage = StateGraph(Ticket).add_node("sort", lambda _: {"label": "x", "owner": "y"}).add_edge(START, "sort")
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "served.py").write_text(SERVED)
    names = ("graph", "twin", "factory", "triage")
    with (
        agent_server(folder, {name: f"./served.py:{name}" for name in names}) as url,
        get_sync_client(url=url, api_key=None) as client,
    ):
        threads = {name: client.threads.create()["thread_id"] for name in names}
        for name, thread in threads.items():
            client.runs.wait(thread, name, input={"said": ""}, context={"lang": "de", "tags": ["vip"]})
        yield folder, url, threads


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def test_a_servers_thread_and_its_export_replay_with_its_context(debug, server):
    folder, url, threads = server
    graph, _, factory, _ = targets(folder)
    start = past(debug(graph, url), threads["graph"])
    file = start.thread.export("t.forkpoint")
    assert start.edit({"said": "x"}).run().values["said"] == "de nobody vip"
    assert past(debug(graph, file), threads["graph"]).run().values["said"] == "de nobody vip"
    assert past(debug(factory, url), threads["factory"]).run().values["said"] == "de"


def test_a_servers_threads_are_listed_under_their_graph_id(debug, server):
    folder, url, threads = server
    for graph in (targets(folder)[1], f"{folder}/served.py:twin"):
        debugger = debug(graph, url)
        assert [thread.id for thread in debugger.threads()] == [threads["twin"]]
        assert debugger.thread(threads["graph"]).other_graph.name == "graph"
    Path("copy.py").write_text(SERVED)
    elsewhere = debug("copy.py:twin", url)
    assert [thread.id for thread in elsewhere.threads(others=True)] == [threads["triage"]]
    assert elsewhere.thread(threads["triage"]).snapshot().values == {"label": "x", "owner": "y"}


@pytest.mark.parametrize(
    "given", ["lang=de", " lang = de ", '{"lang": "de"}', '\ufeff{"lang": "de"}\r\n', "@context.json"]
)
def test_the_command_line_asks_for_the_context_and_takes_it(app, capsys, given):
    Path("served.py").write_text(SERVED)
    Path("context.json").write_text(json.dumps({"lang": "de"}), encoding="utf-16")
    module = {"__name__": __name__}
    exec(SERVED, module)
    app(module["graph"]).run({"said": ""}, context={"lang": "de"})
    words = ["check", "served.py:graph", "--db", "app.sqlite", "--node", "a"]
    assert main(words) == 2
    assert "--context" in capsys.readouterr().err
    assert main([*words, "--context", "{}"]) == 1
    assert main([*words, "--context", given]) == 0


def test_a_remembered_context_is_encrypted_with_the_state(debug):
    graph, key = reading(lambda: get_runtime().context.tags, Optional), "k" * 16
    debug(graph, key=key, context={"tags": ["very private"]}).start({"x": 0}, "t")
    assert said(past(debug(graph, key=key)).run()) == ["very private"]
    assert not any(b"very private" in file.read_bytes() for file in Path("workspace").iterdir())


class Aliased(BaseModel):
    user_id: str = Field(alias="userId")


@pytest.mark.parametrize("given", [Aliased(userId="ann"), {"userId": "ann"}, {"user_id": "ann"}])
def test_a_context_field_goes_by_its_name_or_its_alias(debug, given):
    graph = reading(lambda: get_runtime().context.user_id, Aliased)
    assert said(debug(graph).start({"x": 0}, "t", context=given)) == "ann"
    assert said(past(debug(graph)).run()) == "ann"


@dataclass
class Loose:
    anything: Any = None
    declared: Required | None = None


@pytest.mark.parametrize("value", [Required("ann"), {1: "a"}, [(1, 2)]])
@pytest.mark.parametrize("holder", [Loose, dict])
def test_a_value_that_json_would_change_is_asked_for_again(debug, holder, value):
    graph = reading(lambda: repr(get_runtime().context.anything), Loose)
    first = debug(graph)
    first.start({"x": 0}, "t", context=holder(anything=value), configurable={"extra": value})
    assert said(past(first).run()) == repr(value)
    lacking = past(debug(graph)).lacking()
    assert (lacking.context, lacking.configurable) == (("anything",), ("extra",))


def test_a_value_that_its_field_declares_comes_back_in_its_type(debug):
    graph = reading(lambda: get_runtime().context.declared.user, Loose)
    debug(graph).start({"x": 0}, "t", context=Loose(declared=Required("ann")))
    assert said(past(debug(graph)).run()) == "ann"
