"""Checking many threads in real Chromium: from a filter to grouped results, their diffs, and a suite."""

import re
import runpy
import shlex
import sqlite3
import subprocess
import sys
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from playwright.sync_api import expect

from providers import call

AGENT = """
import time, uuid
from pathlib import Path
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import after_model
from langchain_openai import ChatOpenAI

def refund(order: str) -> str:
    "Refund an order."
    with open("acted.txt", "a") as file:
        print(order, file=file)
    return "refunded"

def lookup(order: str) -> str:
    "Look an order up."
    return "shipped"

class Stamped(AgentState):
    stamp: str

@after_model(state_schema=Stamped, name="stamp")
def stamp(state, runtime):
    while Path("hold").exists():
        time.sleep(0.05)
    return {"stamp": uuid.uuid4().hex}

model = ChatOpenAI(model="gpt-4o-mini", base_url="URL/v1", api_key="none", max_retries=0)
graph = create_agent(model, [refund, lookup], system_prompt="PROMPT", middleware=[stamp])
"""


def reply(body):
    system, request, *rest = (message["content"] for message in body["messages"])
    is_hasty = "late" in request and "Look first" not in system
    return "Settled" if rest else [call("refund" if is_hasty else "lookup", order=request)]


def write_agent(providers, prompt):
    Path("clerk.py").write_text(AGENT.replace("PROMPT", prompt).replace("URL", providers.url))


def record(providers):
    """Three threads that were refunded, and one that was looked up."""
    providers.reply = reply
    write_agent(providers, "Help.")
    made = runpy.run_path("clerk.py")
    with sqlite3.connect("app.sqlite", check_same_thread=False) as connection:
        graph = made["graph"].copy({"checkpointer": SqliteSaver(connection)})
        for number, text in enumerate(["where", "late <b>1</b>", "late <b>2</b>", "late <b>3</b>"]):
            graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": f"t{number}"}})
    connection.close()
    Path("acted.txt").unlink()


def start(screen, tasks):
    screen.click(f"Check {tasks} tasks", screen.form)


def test_a_fix_is_checked_read_and_saved_as_a_suite(providers, open_page):
    record(providers)
    write_agent(providers, "Look first.")
    screen = open_page("clerk.py:graph", "--db", "app.sqlite")
    screen.press(",")
    screen.fill("Threads", "status:brokn")
    screen.shows("brokn", screen.form.locator(".note.error"))
    expect(screen.page.get_by_label("Threads", exact=True)).to_have_value("status:brokn")
    screen.fill("Threads", "")
    screen.shows("8 model calls", screen.form)
    assert len(providers.bodies) == 8, "only the app has called the model"
    start(screen, 8)
    screen.shows("3 different, 5 same", screen.form)
    screen.click(re.compile("3 × refund → lookup"), screen.form)
    screen.click(re.compile("t3.*late <b>3"), screen.form)
    expect(screen.selected).to_contain_text("refund")
    screen.shows("1 of 3 in this group")
    screen.press(">")
    expect(screen.page).to_have_url(re.compile("thread=t2"))
    screen.shows("lookup")
    screen.press(",")
    screen.shows("t2", screen.form.locator(".item.on"))
    screen.page.reload()
    screen.shows("3 different, 5 same", screen.form)

    screen.click("Save as a suite")
    screen.fill("File", "clerk.py")
    screen.click("Save the suite")
    screen.shows("clerk.py", screen.form.locator(".field-error"))
    screen.fill("File", "my tests/late.suite.json")
    screen.click("Save the suite")
    screen.shows("Saved 8 tasks", screen.form)
    command, test = screen.form.locator(".suite-saved pre").all_inner_texts()
    assert "my tests/late.suite.json" in test
    ran = subprocess.run(
        [sys.executable, "-m", "forkpoint_ui", *shlex.split(command)[1:]], capture_output=True, check=False
    )
    assert ran.returncode == 0, ran
    assert Path("report.xml").exists()

    screen.click("‹ All results")
    write_agent(providers, "Look first, please.")
    screen.shows("The code has changed since this check", screen.form)
    screen.click(re.compile("3 × refund → lookup"), screen.form)
    screen.click(re.compile("^t1"), screen.form)
    screen.shows("The code has changed since this check")
    screen.shows('+ "lookup"')
    assert not Path("acted.txt").exists()


def test_a_variant_an_ignored_path_an_allowed_tool_and_stop(providers, open_page):
    record(providers)
    screen = open_page("clerk.py:graph", "--db", "app.sqlite")
    screen.select("model")
    screen.click("Prompt")
    screen.page.locator("[data-act=rebuild]").first.click()
    screen.click(re.compile("Playground"))
    screen.fill("System prompt", "Look first.")
    screen.fill("Samples", "1")
    screen.click("Sample")
    screen.shows("1 lookup", screen.form)
    summary = screen.form.locator(".variant b.grow")
    assert summary.evaluate("(b) => (b.append(', 1 other'.repeat(30)), b.scrollWidth <= b.clientWidth)")
    screen.click("Try on many threads")
    start(screen, 8)
    screen.shows("3 × refund → lookup", screen.form)
    screen.click("Drop the variant")

    screen.choose("Nodes", "stamp.after_model")
    Path("hold").touch()
    start(screen, 8)
    screen.shows("0 of 8 tasks", screen.form)
    screen.click("Stop", screen.form)
    screen.shows("Stopped after 0 of 8", screen.form)
    Path("hold").unlink()
    start(screen, 8)
    screen.shows("8 different", screen.form)
    screen.form.locator(".verdicts > button").first.click()
    screen.form.locator(".verdicts .rows button").first.click()
    screen.click("ignore", screen.inspector)
    screen.shows("now ignores stamp: 8 same")
    screen.press(",")
    expect(screen.page.get_by_label("Ignore", exact=True)).to_have_value("stamp")

    screen.choose("Nodes", "tools")
    screen.click("Allow refund", screen.form)
    assert not Path("acted.txt").exists()
    start(screen, 12)
    screen.shows("1 skipped, 11 same", screen.form)
    assert len(Path("acted.txt").read_text().splitlines()) == 3
