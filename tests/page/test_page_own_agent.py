"""The page in real Chromium, on an agent and a database made by plain LangGraph outside the checkout."""

import hashlib
import re
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

AGENT = """
import sys, time
from dataclasses import dataclass
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from graphs import CallsThenReports

@dataclass
class Context:
    currency: str = "USD"

def pay(amount: int, runtime: ToolRuntime[Context]):
    '''Pay an amount.'''
    if amount == 13:
        raise ValueError("an unlucky amount")
    if amount == 99:
        time.sleep(600)
    return f"paid {amount} {runtime.context.currency}"

model = CallsThenReports(calls=[("pay", {"amount": 5})])
approval = HumanInTheLoopMiddleware({"pay": True})
graph = create_agent(model, [pay], middleware=[approval], context_schema=Context)

if __name__ == "__main__":
    with SqliteSaver.from_conn_string("app.sqlite") as saver:
        graph.checkpointer = saver
        for thread in sys.argv[2:]:
            input = None if sys.argv[1] == "continue" else {"messages": [sys.argv[1]]}
            state = graph.invoke(input, {"configurable": {"thread_id": thread}}, context=Context())
            print(state["messages"][-1].text)
"""
HOSTILE = "![x](http://127.0.0.1:9/a.png) <img src=http://127.0.0.1:9/b onerror=alert(1)> "
HOSTILE += "[l](javascript:alert(1)) $5-$10"


def app(*words):
    return subprocess.run(
        [sys.executable, "page.py", *words], check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture(autouse=True)
def agent():
    # The name of one of the page's own modules, which must not get in the way.
    Path("page.py").write_text(AGENT)
    shutil.copy(Path(__file__).parents[1].joinpath("support", "graphs.py"), ".")


@pytest.fixture
def screen(open_page):
    app("Pay the bill", "bill")
    return open_page("page.py:graph", "--db", "app.sqlite", "--context", "{}")


def pay(screen, amount):
    screen.click(re.compile("^Answer( differently)?$"))
    screen.tick("Edit")
    screen.fill("amount", str(amount))
    screen.click("Answer and run")


def test_middleware_edit_approve_go_back_reject_and_restart(screen, open_page):
    digest = hashlib.sha256(Path("app.sqlite").read_bytes()).digest()
    screen.shows("pay({amount: 5})")
    screen.click("Edit")
    screen.fill("amount", "7")
    screen.click("Save and run")
    screen.shows("pay({amount: 7})")
    screen.click("Answer")
    screen.click("Answer and run")
    screen.press("2")
    screen.shows("paid 7 USD")
    screen.select("amount = 7")
    screen.click("Answer differently")
    screen.tick("Reject")
    screen.fill("Reason", "too much")
    screen.click("Answer and run")
    screen.shows("too much")
    screen.menu("Breakpoints and context")
    screen.fill("currency", "EUR")
    screen.click("Save")
    screen.select("pay(5)")
    pay(screen, 9)
    screen.shows("paid 9 EUR")
    count = screen.rows.count()
    screen.server.process.terminate()
    screen.server.process.wait()
    expect(open_page("page.py:graph", "--db", "app.sqlite").rows).to_have_count(count)
    assert hashlib.sha256(Path("app.sqlite").read_bytes()).digest() == digest


def test_tokens_that_no_model_reported_are_not_shown_as_zero(screen):
    pay(screen, 7)
    screen.shows("paid 7 USD")
    screen.menu("Tokens and cost", "Thread")
    screen.shows("The cost is unknown", screen.form)


def test_a_failure_is_fixed_in_the_code_and_retried(screen):
    pay(screen, 13)
    screen.shows('raise ValueError("an unlucky amount")')
    selected = screen.selected.get_attribute("data-id")
    Path("page.py").write_text("import not_installed\n" + AGENT)
    screen.shows("Install the package that provides not_installed")
    Path("page.py").write_text(AGENT.replace("== 13", "== -1"))
    expect(screen.page.get_by_role("button", name="Retry")).to_be_visible()
    assert screen.selected.get_attribute("data-id") == selected
    screen.click("Retry")
    screen.press("2")
    screen.shows("paid 13 USD")


def test_a_hanging_run_survives_a_reload_shows_in_a_second_tab_and_stops(screen, open_page):
    pay(screen, 99)
    screen.shows("running", screen.bar)
    screen.page.reload()
    screen.shows("running", screen.bar)
    other = open_page(server=screen.server)
    other.click("Stop")
    screen.shows("stopped", screen.bar)


def test_the_apps_threads_appear_are_paged_searched_and_answered(screen):
    app("Another bill", *(f"t{n}" for n in range(30)))
    screen.shows("t29", screen.threads)
    screen.click("Older ›")
    screen.shows("Pay the bill", screen.threads)
    screen.fill("Search threads", "THE BILL")
    expect(screen.threads.locator(".scroll .item")).to_have_count(1)
    screen.click("Answer")
    screen.click("Save without running")
    screen.menu("Apply to source")
    screen.shows("This writes 1 checkpoint", screen.form)
    screen.tick("I want to change the source")
    screen.click("Apply to source", screen.form)
    screen.shows("Applied to")
    assert app("continue", "bill") == "Results: paid 5 USD\n"
    screen.shows("Results: paid 5 USD", screen.page.locator(".timeline"))


def test_an_export_is_downloaded_and_imported(screen):
    screen.menu("Export this thread", "Thread")
    with screen.page.expect_download() as download:
        screen.click(re.compile(r"^Download \("))
    screen.menu("Import a thread", "Thread")
    screen.form.locator("input[type=file]").set_input_files(download.value.path())
    screen.shows("bill-1", screen.page.locator(".st-key-head"))


@pytest.mark.parametrize("graph", [[], ["page.py:graph"]])
def test_what_an_agent_wrote_stays_text(open_page, graph):
    app(HOSTILE, HOSTILE)
    screen = open_page(*graph, "--db", "app.sqlite")
    screen.page.on("dialog", lambda dialog: screen.faults.append(dialog.message))
    screen.shows(HOSTILE, screen.threads)
    expect(screen.page.locator(".st-key-diagram .node", has_text="model").first).to_be_visible()
    for key in "1234567892":
        screen.press(key)
    screen.shows("<img src=http://127.0.0.1:9/b onerror=alert(1)>")
    screen.shows("$5-$10")
    screen.search("onerror")
    screen.press("e", "r")
    expect(screen.page.locator("img, a[href^=javascript]")).to_have_count(0)


def test_a_damaged_row_or_a_vanished_file_leaves_the_page_alive(screen):
    connection = sqlite3.connect("app.sqlite")
    connection.execute("UPDATE checkpoints SET checkpoint = x'c1' WHERE rowid = 1")
    connection.commit()
    connection.close()
    screen.press("Home")
    screen.shows("corrupt")
    screen.press("End")
    screen.shows("pay({amount: 5})")
    Path("app.sqlite").rename("moved.sqlite")
    screen.shows("is gone", screen.page.locator(".st-key-screen"))
    Path("moved.sqlite").rename("app.sqlite")
    screen.shows("pay({amount: 5})")


ASKING = """
from typing import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

class State(TypedDict):
    n: int
    answer: str

graph = StateGraph(State).add_node("ask", lambda _: {{"answer": repr(interrupt({}))}})
graph.add_edge(START, "ask")
"""


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (
            [{"action_request": {"action": "send", "args": {"to": "a"}}}],
            [{"type": "edit", "args": {"action": "send", "args": {"to": "b"}}}],
        ),
        (
            {"type": "tool_approval", "name": "send", "args": {"to": "a"}},
            {"type": "edit", "edited_action": {"name": "send", "args": {"to": "b"}}},
        ),
    ],
    ids=["Agent Inbox", "per call"],
)
def test_a_reviews_form_answers_in_the_questions_format(open_page, question, answer):
    Path("asking.py").write_text(ASKING.format(question))
    screen = open_page("asking.py:graph")
    screen.fill("n", "1")
    screen.click("Start")
    screen.click("Answer")
    screen.tick("Edit")
    screen.fill("to", "b")
    screen.click("Answer and run")
    screen.shows(repr(answer))
