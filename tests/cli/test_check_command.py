"""`forkpoint check`, from a filter to a suite in CI. Most tests have the engine in this process."""

import json
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from agents import crowd
from forkpoint_ui.cli import invocation, main
from forkpoint_ui.project import Project
from forkpoint_ui.reports.checks import suite_test
from servers import wait_until

SUITE = "tests/shop.suite.json"


@pytest.fixture
def check(monkeypatch, capsys):
    def run(graph, *words, code=0):
        def project_of(arguments):
            return Project.of(graph, arguments.db, arguments.workspace, is_local=True)

        monkeypatch.setattr(invocation, "project_of", project_of)
        status, (out, errors) = main(["check", *words]), capsys.readouterr()
        assert status == code, out + errors
        return out + errors if code == 2 else json.loads(out) if "--json" in words else out

    return run


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("shop") / "shop.sqlite")
    with SqliteSaver.from_conn_string(path) as saver:
        crowd.write(saver, 6)
    return path


def graph_of(reply):
    builder = StateGraph(MessagesState).add_edge(START, "say")
    return builder.add_node("say", lambda state: {"messages": [("ai", reply())]}).compile()


@pytest.fixture
def saved(check, app):
    """A suite of one task, which said `hello`."""
    own = app(graph_of(lambda: "hello"))
    own.run({"messages": ["hi"]})
    check(own.graph, "--db", str(own.path), "--node", "say", "--save-suite", SUITE)
    return own


def faults_in(path):
    """By the name of each case."""
    cases = ElementTree.parse(path).iter("testcase")
    return {case.get("name"): next((each.tag for each in case), None) for case in cases}


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_from_a_filter_to_a_suite_that_holds_the_fix(check, shop, store, request):
    if store == "postgres":
        shop = request.getfixturevalue("new_database")()
        with PostgresSaver.from_conn_string(shop) as saver:
            saver.setup()
            crowd.write(saver, 4)
    words = ["--db", shop, "--search", "tool:refund_order", "--limit", "2"]
    plan = check(crowd.fixed, *words, "--dry-run")
    assert "2 threads, 4 tasks, 4 model calls" in plan
    assert "$" in plan
    text = check(crowd.fixed, *words, "--save-suite", SUITE, "--accept")
    assert text.startswith("2 × refund_order → lookup_order")
    assert "2 same, 2 different\nSaved 4 tasks of 2 threads" in text
    assert check(crowd.fixed, "--suite", SUITE) == "4 same\n"
    assert "2 × lookup_order → refund_order" in check(
        crowd.graph, "--suite", SUITE, "--junit", "r.xml", code=1
    )
    assert [*faults_in("r.xml").values()] == ["failure", None] * 2
    assert '+ "refund_order"' in ElementTree.parse("r.xml").find(".//failure").text
    assert "2 threads, 4 tasks, 4 model calls" in check(crowd.graph, "--suite", SUITE, "--dry-run")


def test_a_group_shows_some_of_its_tasks_unless_all_are_asked_for(check, app):
    for thread in "abcde":
        app(graph_of(lambda: "hello"), thread=thread).run({"messages": ["hi"]})
    today, words = graph_of(lambda: "bye"), ["--db", "app.sqlite", "--node", "say"]
    text = check(today, *words, code=1)
    assert (text.count("different: say in thread"), "and 2 more" in text) == (3, True)
    assert check(today, *words, "--all", code=1).count("different: say in thread") == 5
    assert check(today, *words, "--compare", " Calls") == "5 same\n"
    assert check(today, *words, "--ignore", "messages", "--jobs", "1") == "5 same\n"


def test_a_skipped_task_is_skipped_in_junit_and_left_out_of_a_suite(check, shop):
    words = ["--db", shop, "--thread", "t1", "--node", "model", "--node", "tools"]
    assert "leaves out 1 task" in check(crowd.graph, *words, "--junit", "r.xml", "--save-suite", SUITE)
    assert [*faults_in("r.xml").values()] == [None, "skipped", None]
    assert "refund_order will be skipped" in check(crowd.graph, *words, "--dry-run")


def test_accepting_makes_a_suite_pass_and_leaves_no_workspace(check, saved, monkeypatch):
    monkeypatch.chdir("tests")
    today, words = graph_of(lambda: "bye"), ["--suite", "shop.suite.json"]
    assert [verdict["outcome"] for verdict in check(today, *words, "--json", code=1)] == ["different"]
    assert "now expects today's output of 1 task" in check(today, *words, "--accept")
    assert check(today, *words) == "1 same\n"
    assert "never accepted" in check(graph_of(lambda: 1 / 0), *words, "--accept", code=1)
    assert [path.name for path in Path().iterdir()] == ["shop.suite.json"]


def test_a_suite_in_which_nothing_can_run_does_not_pass(check, saved):
    check(graph_of(lambda: interrupt("?")), "--suite", SUITE, "--junit", "r.xml", code=1)
    assert [*faults_in("r.xml").values()] == ["error"]


def test_an_error_replaces_an_earlier_report(check, saved):
    check(saved.graph, "--suite", SUITE, "--junit", "r.xml")
    Path(SUITE).write_text(Path(SUITE).read_text()[:200])
    assert "is damaged" in check(saved.graph, "--suite", SUITE, "--junit", "r.xml", code=2)
    assert faults_in("r.xml") == {"check": "error"}


def test_any_text_gives_xml_that_can_be_read(check, saved):
    check(graph_of(lambda: "\x00\x1b</failure>&\uffff"), "--suite", SUITE, "--junit", "out/r.xml", code=1)
    assert "</failure>&" in ElementTree.parse("out/r.xml").find(".//failure").text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--suite typo.json", "typo.json cannot be read"),
        ("--suite app.sqlite", "is not a suite"),
        (f"--suite {SUITE} --node say", "--node does not go with --suite"),
        (f"--suite {SUITE} --jobs 0", "at once"),
        (SUITE, "Name the graph too"),
        ("--db app.sqlite --accept", "Add --suite FILE"),
        ("--db app.sqlite --dry-run --junit r.xml", "nothing is run"),
        ("--db app.sqlite --node say --junit app.sqlite", "is no JUnit report"),
        ("--db app.sqlite --node say --save-suite app.sqlite", "is no suite"),
        ("--db app.sqlite --node say --search status:failed", "No thread matches"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(check, saved, words, cause):
    calls = []
    assert cause in check(graph_of(lambda: calls.append(1)), *words.split(), code=2)
    assert not calls


SLOW = """
import time
from pathlib import Path
from langgraph.graph import START, MessagesState, StateGraph

def say(state):
    if state["messages"][0].text == "wait":
        Path("waiting").touch()
        time.sleep(600)
    return {"messages": [("ai", "bye")]}

graph = StateGraph(MessagesState).add_node(say).add_edge(START, "say").compile()
"""


def test_ctrl_c_keeps_the_results_so_far_and_saves_no_suite(app):
    for thread in ("wait", "go"):
        app(graph_of(lambda: "hello"), thread=thread).run({"messages": [thread]})
    Path("slow.py").write_text(SLOW)
    words = f"check slow.py --db app.sqlite --node say -j 1 --junit r.xml --save-suite {SUITE}".split()
    with subprocess.Popen(
        [sys.executable, "-m", "forkpoint_ui", *words],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        try:
            wait_until(Path("waiting").exists, 60)
            command.send_signal(signal.SIGINT)
            out, _ = command.communicate(timeout=60)
        finally:
            command.kill()
    assert (command.returncode, Path(SUITE).exists()) == (130, False)
    assert "Stopped: 0 same, 1 different, 1 not run" in out
    assert [*faults_in("r.xml").values()] == ["failure", "error"]


def test_pytest_runs_a_suite_with_one_test_for_each_task(check, app):
    for thread, reply in (("kept", "bye"), ("broken", "hello")):
        own = app(graph_of(lambda reply=reply: reply), thread=thread)
        own.run({"messages": ["hi"]})
    check(own.graph, "--db", "app.sqlite", "--node", "say", "--save-suite", SUITE, code=1)
    Path("agent.py").write_text(SLOW)
    Path("tests/test_shop.py").write_text(suite_test("agent.py:graph", SUITE))
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout
    assert "FAILED tests/test_shop.py::test_recorded[broken-say-" in done.stdout
    assert '- "hello"\nE           + "bye"' in done.stdout
    assert "forkpoint/api" not in done.stdout
