"""The page comes before the graph, and says what it waits for."""

from pathlib import Path

from playwright.sync_api import expect

from browser import served

AGENT = """import os, time
while not os.path.exists("{gate}"): time.sleep(0.02)  # sk-secret
from forkpoint.demos.counter import graph
"""


def test_a_hanging_import_names_its_line_at_the_start_and_at_a_reload(chromium):
    Path("agent.py").write_text(AGENT.format(gate="first"))
    with served("agent.py:graph") as server, chromium.new_context() as context:
        page = context.new_page()
        page.goto(server.address)
        expect(page.locator(".outline")).to_contain_text("Loading agent: running agent.py, line 2")
        assert "sk-secret" not in page.content()
        Path("first").touch()
        expect(page.locator(".st-key-threads")).to_contain_text("No threads yet")
        expect(page.locator(".outline, .st-key-unseen")).to_have_count(0)

        Path("agent.py").write_text("\n" + AGENT.format(gate="second"))
        expect(page.locator(".reloading")).to_contain_text("running agent.py, line 3")
        Path("second").touch()
        expect(page.locator(".reloading")).to_have_count(0)
        assert "Uncaught" not in server.errors()


def test_a_source_that_fails_once_the_page_is_served_still_ends_the_command():
    Path("notes.sqlite").write_text("This is no database, and never was one.")
    with served("--db", "notes.sqlite") as server:
        assert server.process.wait(60) == 2
        (line,) = server.errors().splitlines()
    assert line.startswith("forkpoint: ")
    assert "notes.sqlite" in line
