"""A suite holds what its tasks need, and then holds the code to their outputs without the source."""

import base64
import gc
import importlib
import json
import operator
import os
import sqlite3
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send, interrupt

from forkpoint import ForkpointError, MissingSettingsError, Suite
from forkpoint.service.requests.checking import CheckChoice, CheckSetup, FollowCheck, StartCheck
from forkpoint.service.requests.suites import OfferSuite, SaveSuite
from forkpoint.service.service import LocalEngine
from servers import wait_until

FILE = Path("tests/shop.suite.json")
SAMPLE = Path(__file__).parents[1] / "formats" / "1.suite.json"
KEY = "sk-test-0123456789abcdefghij"


class State(TypedDict, total=False):
    text: object


def graph_of(node, name="step", context=None, **compiled):
    return StateGraph(State, context).add_node(name, node).add_edge(START, name).compile(**compiled)


def says(text):
    return graph_of(lambda state: {"text": text})


def outcomes(graph, **settings):
    with Suite(FILE, graph, **settings) as suite:
        return [verdict.outcome for verdict in suite.check()]


def failure(graph):
    with Suite(FILE, graph) as suite, pytest.raises(AssertionError) as raised:
        suite.tasks[0].verify()
    return str(raised.value)


def all_of_the_file():
    exports = map(base64.urlsafe_b64decode, json.loads(FILE.read_text())["threads"].values())
    return FILE.read_text() + str([zlib.decompress(each.partition(b"\n")[2]) for each in exports])


@pytest.fixture
def recorded(app, debug):
    """Lets the app run a graph once, and gives a debugger on its thread."""

    def record(graph, today=None, **settings):
        own = app(graph)
        own.run({"text": "hi"}, context=settings.get("context"))
        return debug(today or graph, own.path, **settings)

    return record


@pytest.fixture
def crowd():
    pytest.importorskip("deepagents")
    return importlib.import_module("agents.crowd")


@pytest.fixture(params=["sqlite", "postgres"])
def shop(request, crowd):
    if request.param == "sqlite":
        with SqliteSaver.from_conn_string("shop.sqlite") as saver:
            crowd.write(saver, 7)
        return "shop.sqlite"
    address = request.getfixturevalue("new_database")()
    with PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        crowd.write(saver, 7)
    return address


def test_a_suite_holds_the_fix_of_a_deep_agent(crowd, shop, debug):
    debugger = debug(crowd.fixed, shop)
    debugger.save_suite(
        FILE, ["model", "tools", "tools:model"], ["t0", "t1", "t4", "t6"], allow="lookup_order", accept=True
    )
    debugger.close()
    Path("shop.sqlite").unlink(missing_ok=True)
    assert {*outcomes(crowd.fixed)} == {"same"}
    with Suite(FILE, crowd.graph) as suite:
        pairs = zip(suite.tasks, suite.check(), strict=True)
        (task,) = [task for task, verdict in pairs if verdict.outcome != "same"]
        with pytest.raises(AssertionError, match=r'(?s)model in thread t1.*- "lookup_order".*\+ "refund_o'):
            task.verify()
        assert [task.node for task in suite.tasks].count("tools") == 1, "the refund was skipped"
        assert [task.thread_id for task in suite.tasks if task.node == "tools:model"] == ["t4"]
    assert FILE.stat().st_size < 25_000


def test_accepting_takes_todays_output_and_changes_nothing_else(recorded):
    recorded(says("bug")).save_suite(FILE, "step")
    before = json.loads(FILE.read_text())
    assert '- "bug"\n    + "fixed"' in failure(says("fixed"))
    with Suite(FILE, says("fixed")) as suite:
        suite.accept()
        suite.tasks[0].verify()
    assert '- "fixed"\n    + "bug"' in failure(says("bug"))
    after = json.loads(FILE.read_text())
    assert [part for part in after if after[part] != before[part]] == ["values"]


def test_a_failure_is_never_accepted(recorded):
    broken = graph_of(lambda state: 1 / 0)
    recorded(says("good"), broken).save_suite(FILE, "step", accept=True)
    assert "ZeroDivisionError" in failure(broken)
    assert outcomes(says("good")) == ["same"]


def test_a_task_that_failed_in_the_app_passes_once_its_fix_is_accepted(app, debug):
    broken = graph_of(lambda state: 1 / 0)
    own = app(broken)
    with pytest.raises(ZeroDivisionError):
        own.run({"text": "hi"})
    debug(says("mended"), own.path).save_suite(FILE, "step", accept=True)
    assert outcomes(says("mended")) + outcomes(broken) + outcomes(says("")) == ["same", "failed", "different"]


def test_ignored_paths_are_part_of_the_suite(recorded):
    recorded(says({"at": 1, "total": 5})).save_suite(FILE, "step", ignore=["text.at"])
    assert outcomes(says({"at": 2, "total": 5})) + outcomes(says({"at": 1, "total": 6})) == [
        "same",
        "different",
    ]


def test_a_node_that_is_gone_or_now_pauses_fails(recorded):
    recorded(says("a")).save_suite(FILE, "step")
    assert "no longer has `step`" in failure(graph_of(lambda state: {"text": "a"}, "renamed"))
    assert "paused" in failure(graph_of(lambda state: {"text": interrupt("?")}))


def test_a_selection_in_which_nothing_ran_is_not_saved(recorded):
    debugger = recorded(says("a"), graph_of(lambda state: {"text": interrupt("?")}))
    with pytest.raises(ForkpointError, match="No task could be run"):
        debugger.save_suite(FILE, "step")
    assert not FILE.exists()


def test_recorded_answers_are_given_again(app, debug):
    graph = graph_of(lambda state: {"text": interrupt("Which?")})
    own = app(graph)
    own.run({"text": ""})
    own.run(Command(resume="that one"))
    debug(graph, own.path).save_suite(FILE, "step")
    assert outcomes(graph) == ["same"]


@dataclass
class Context:
    user: str
    api_key: str


def test_a_suite_that_is_only_iterated_over_runs_to_its_end(recorded):
    recorded(says("old"), says("old")).save_suite(FILE, "step")
    verdicts = Suite(FILE, says("new")).check()
    gc.collect()
    assert [verdict.outcome for verdict in verdicts] == ["different"]


def test_the_context_is_carried_and_its_secret_is_asked_for(recorded, caplog):
    def greet(state, runtime: Runtime[Context]):
        return {"text": f"{runtime.context.user} {runtime.context.api_key}"}

    graph = graph_of(greet, context=Context)
    debugger = recorded(graph_of(lambda state: {}, context=Context), graph, context=Context("ann", KEY))
    debugger.save_suite(FILE, "step", accept=True)
    assert KEY not in all_of_the_file()
    assert "It does not hold `api_key`" in caplog.text
    with pytest.raises(MissingSettingsError, match="api_key"):
        failure(graph)
    assert outcomes(graph) == ["failed"]
    assert outcomes(graph, context={"api_key": "sk-another-0123456789abcdef"}) == ["same"]


@pytest.mark.parametrize("today", ["with", "by"], ids=["recorded", "accepted"])
def test_a_key_of_the_environment_stays_out_and_may_be_another_in_ci(recorded, monkeypatch, today):
    def signing(word):
        return graph_of(lambda state: {"text": f"{word} {os.environ['SHOP_API_KEY']}"})

    monkeypatch.setenv("SHOP_API_KEY", "0123456789abcdefghij")
    recorded(signing("with"), signing(today)).save_suite(FILE, "step", accept=True)
    assert "0123456789abcdefghij" not in all_of_the_file()
    monkeypatch.setenv("SHOP_API_KEY", "jihgfedcba9876543210")
    assert outcomes(signing(today)) + outcomes(signing("for")) == ["same", "different"]


def test_each_task_of_a_fan_out_has_its_own_name_and_expectation(recorded):
    def fanned(factor):
        builder = StateGraph(TypedDict("Sums", {"text": str, "sums": Annotated[list, operator.add]}))
        builder.add_node("step", lambda number: {"sums": [number * factor]})
        return builder.add_conditional_edges(START, lambda _: [Send("step", n) for n in range(3)]).compile()

    recorded(fanned(1), fanned(2)).save_suite(FILE, "step", accept=True)
    with Suite(FILE, fanned(1)) as suite:
        found = {str(task).rpartition("-")[2]: task.check().outcome for task in suite.tasks}
    assert found == {"0": "same", "1": "different", "2": "different"}
    assert outcomes(fanned(2)) == ["same"] * 3


def test_a_loops_failed_round_is_told_from_the_round_before(app, debug):
    def looping(step):
        builder = StateGraph(State).add_node("step", lambda state: {"text": step(state["text"])})
        return builder.add_edge(START, "step").add_edge("step", "step").compile()

    own = app(looping(lambda number: 1 // number - 1))
    with pytest.raises(ZeroDivisionError):
        own.run({"text": 1})
    mended = looping(lambda number: number - 1)
    debug(mended, own.path).save_suite(FILE, "step", accept=True)
    assert outcomes(mended) + outcomes(own.graph) == ["same", "same", "same", "failed"]


def test_a_front_saves_an_ended_check_as_it_is_compared_now(recorded):
    engine = LocalEngine(recorded(says("a"), says("b")))

    def ended(search):
        check = engine.ask(StartCheck(CheckChoice(search, nodes=("step",))))
        wait_until(lambda: engine.ask(FollowCheck(check)).status == "done", 30)
        return check

    assert "No task could be run" in engine.ask(OfferSuite(ended("status:failed"))).refusal
    check = ended("")
    assert not engine.ask(OfferSuite(check)).refusal
    assert "fails on 1 task" in engine.ask(SaveSuite(check, str(FILE.absolute()))).notes[0]
    assert engine.ask(SaveSuite(check, str(FILE.absolute()), setup=CheckSetup(ignore="text"))).notes == ()
    assert outcomes(says("c")) == ["same"]


def test_a_projects_graph_is_picked_by_name_and_its_checkpointer_is_not_opened():
    Path("saver.py").write_text("raise ConnectionError('no database here')")
    graphs = {"other": "forkpoint.demos.memory:graph", "Count": "forkpoint.demos.counter:graph"}
    Path("langgraph.json").write_text(json.dumps({"graphs": graphs, "checkpointer": {"path": "saver.py:it"}}))
    with Suite(SAMPLE, ".", name=" count") as suite:
        assert suite.tasks[0].check().outcome == "same"
    with pytest.raises(ForkpointError, match="There are: other, Count"):
        Suite(SAMPLE, ".", name="third")


def test_the_store_items_that_were_read_are_carried_and_no_others(recorded):
    def reading(key, store=None):
        def recall(state, runtime: Runtime):
            found = runtime.store.search(("facts",))
            return {"text": [runtime.store.get(("users",), key).value, [item.value for item in found]]}

        return graph_of(recall, store=store)

    store = InMemoryStore()
    for space, key in [("users", "ann"), ("users", "bob"), ("facts", "sky")]:
        store.put((space,), key, {"is": key})
    recorded(reading("ann", store)).save_suite(FILE, "step")
    assert outcomes(reading("ann")) + outcomes(reading("ann", InMemoryStore())) == ["same", "same"]
    assert "does not hold the item `users/bob`" in failure(reading("bob"))


def test_an_encrypted_source_gives_an_encrypted_suite_if_asked(debug, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 16)
    saver = SqliteSaver(
        sqlite3.connect("sealed.sqlite", check_same_thread=False),
        serde=EncryptedSerializer.from_pycryptodome_aes(),
    )
    says("old").copy({"checkpointer": saver}).invoke({"text": ""}, {"configurable": {"thread_id": "t"}})
    debugger = debug(says("private"), "sealed.sqlite")
    with pytest.raises(ForkpointError, match="encrypted"):
        debugger.save_suite(FILE, "step")
    debugger.save_suite(FILE, "step", accept=True, encrypt=True)
    assert "private" not in FILE.read_text()
    assert outcomes(says("private")) == ["same"]
    monkeypatch.delenv("LANGGRAPH_AES_KEY")
    with pytest.raises(ForkpointError, match=r"is encrypted\. Set LANGGRAPH_AES_KEY"):
        outcomes(says("private"))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:300], "is damaged"),
        (lambda text: "{}", "not a suite"),
        (lambda text: text.replace('suite": 1', 'suite": 2'), "has format 2.*Upgrade"),
        (lambda text: text.replace('"node"', '"nod"'), r"is damaged \(`tasks.0"),
        (lambda text: text.replace('"thread": "t"', '"thread": "u"'), "lacks thread `u`"),
        (lambda text: text[:-60] + "A" * 20 + text[-40:], r"is damaged \(its thread `t`"),
        (lambda text: text.replace('"ignore": []', '"ignore": ["a[["]'), r"a\[\["),
    ],
)
def test_a_spoilt_file_is_named(recorded, spoil, cause):
    recorded(says("a")).save_suite(FILE, "step")
    FILE.write_text(spoil(FILE.read_text()))
    with pytest.raises(ForkpointError, match=cause):
        outcomes(says("a"))


def test_another_file_is_not_overwritten(recorded):
    Path("agent.py").write_text("mine")
    with pytest.raises(ForkpointError, match="is no suite"):
        recorded(says("a")).save_suite("agent.py", "step")
    assert Path("agent.py").read_text() == "mine"


def test_a_class_that_the_suite_names_is_not_imported(recorded, monkeypatch):
    Path("parcels.py").write_text(
        "import dataclasses\n@dataclasses.dataclass\nclass Parcel:\n    size: int\n"
    )
    monkeypatch.syspath_prepend(".")
    recorded(says(__import__("parcels").Parcel(1))).save_suite(FILE, "step")
    del sys.modules["parcels"]
    assert outcomes(says("a")) == ["different"]
    assert "parcels" not in sys.modules


def test_a_suite_opens_as_a_source(recorded, debug):
    recorded(says("a")).save_suite(FILE, "step")
    for _ in range(2):
        assert [thread.snapshot().values for thread in debug(db=FILE).threads()] == [{"text": "a"}]


@pytest.mark.parametrize(
    "variant",
    [bytes, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")],
    ids=["as saved", "with BOM and CRLF"],
)
def test_the_first_format_still_runs(debug, variant):
    Path("copy.json").write_bytes(variant(SAMPLE.read_bytes()))
    with Suite("copy.json", "forkpoint.demos.counter:graph") as suite:
        assert [verdict.outcome for verdict in suite.check()] == ["same", "different"]
    assert [thread.id for thread in debug(db="copy.json").threads()] == ["1"]
