"""Deleting a branch, undoing that, and exporting an encrypted thread, in real Chromium."""

import re

from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from playwright.sync_api import expect

from graphs import build


def test_a_deletion_shows_what_goes_and_can_be_undone(open_page):
    screen = open_page("--name", "approval")
    timeline, count = screen.page.locator(".timeline"), screen.rows.count()
    screen.select("query =")
    screen.menu("Note or branch name")
    expect(screen.page.get_by_label("Name of the branch")).to_have_value("query changed")
    screen.fill("Name of the branch", "<b>elsewhere</b>")
    screen.click("Save")
    expect(timeline).not_to_contain_text("query changed")
    screen.menu("Delete this branch")
    screen.shows("This deletes the branch <b>elsewhere</b>: 3 steps", screen.form)
    expect(screen.form.locator(".goes")).to_have_count(3)
    screen.click("Delete the branch")
    expect(screen.rows).to_have_count(count - 3)
    screen.click("Undo")
    screen.shows("<b>elsewhere</b>", screen.selected)
    screen.menu("Delete this branch")
    screen.click("Delete the branch")
    screen.page.reload()
    screen.menu("Bring back the deleted branch", "Thread")
    expect(screen.rows).to_have_count(count)


def test_the_export_of_an_encrypted_thread_asks_first(open_page, app, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "0123456789abcdef")
    own = app(build("start>a").compile())
    own.graph.checkpointer.serde = EncryptedSerializer.from_pycryptodome_aes()
    own.run({"x": 0})
    screen = open_page("--db", own.path)
    screen.menu("Export this thread", "Thread")
    screen.shows("This thread is encrypted", screen.form)
    expect(screen.page.get_by_role("button", name="Download (")).to_have_count(0)
    screen.tick("Encrypted, with the same key")
    with screen.page.expect_download() as download:
        screen.click(re.compile(r"^Download \("))
    assert download.value.path().read_bytes().split(b"\n")[1] == b"encrypted aes"
