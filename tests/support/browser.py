"""A real `forkpoint` process, and real Chromium to use its page."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect, sync_playwright

PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
"""The shell is quickest: the whole browser also starts its own toolbar's pages for each new window."""
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 1000 * int(os.environ.get("BROWSER_PATIENCE", "20"))
"""In milliseconds. On a busy machine, give the variable more seconds."""


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@contextlib.contextmanager
def launched_chromium(*flags):
    found = next(filter(None, map(shutil.which, PROGRAMS)), None)
    with sync_playwright() as playwright:
        if not found and not Path(playwright.chromium.executable_path).exists():
            subprocess.run(
                [sys.executable, "-m", "playwright", "install", "chromium"], capture_output=True, check=False
            )
        try:
            browser = playwright.chromium.launch(executable_path=found, args=[*FLAGS, *flags])
        except Error as error:
            unavailable(
                f"Chromium is not on this machine and could not be installed: {error.message.splitlines()[0]}"
            )
        expect.set_options(timeout=PATIENCE)
        yield browser
        browser.close()


@contextlib.contextmanager
def served(*arguments, command=None, **settings):
    """Gives the address that the server prints."""
    command = command or [sys.executable, "-m", "forkpoint_ui", "--no-browser", "--port", "0"]
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            [*command, *map(str, arguments)], stdout=subprocess.PIPE, stderr=errors, text=True, **settings
        )
        try:
            address = next(
                (
                    found[0]
                    for line in process.stdout
                    if (found := re.search(r"(?<=Forkpoint is at )\S+", line))
                ),
                None,
            )
            errors.seek(0)
            assert address, errors.read()
            yield Served(address, process, errors)
        finally:
            process.kill()
            process.communicate()


class Served:
    def __init__(self, address, process, errors):
        self.address, self.process, self._errors = address, process, errors
        self.root = address.partition("?")[0]
        """The address without its token."""

    def errors(self):
        self._errors.seek(0)
        return self._errors.read()


class Screen:
    """The page, in the words that a user would use."""

    def __init__(self, browser, server, query="", **context):
        self.server = server
        self.page = browser.new_context(**{"viewport": {"width": 1440, "height": 900}, **context}).new_page()
        self.page.set_default_timeout(PATIENCE)
        self.requests, self.faults = [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.rows = self.page.locator(".timeline .row")
        self.selected = self.page.locator(".timeline .row[aria-selected=true]")
        self.inspector = self.page.locator(".st-key-inspector")
        self.bar = self.inspector.locator(".bar")
        self.form = self.page.locator(".st-key-form")
        self.preview = self.page.locator(".st-key-preview")
        self.threads = self.page.locator(".st-key-threads")
        self.lesson = self.page.locator(".fp .lesson")
        self.page.goto(server.address + query.replace("?", "&", 1))
        self.page.wait_for_selector(".st-key-threads .fp", state="attached")
        self.settle()

    def settle(self):
        """Wait until Streamlit has been idle for a moment."""
        self.page.evaluate(
            """(patience) => new Promise((done, fail) => {
                let quiet = 0;
                setTimeout(() => fail(new Error("the page never came to rest")), 1.5 * patience);
                const timer = setInterval(() => {
                    const state = document.querySelector("[data-test-script-state]").dataset.testScriptState;
                    quiet = state === "notRunning" ? quiet + 1 : 0;
                    if (quiet >= 8) done(clearInterval(timer));
                }, 15);
            })""",
            PATIENCE,
        )

    def click(self, name, within=None):
        (within or self.page).get_by_role(
            "button", name=name, exact=isinstance(name, str) or None
        ).first.click()
        self.settle()

    def menu(self, name, which="More"):
        self.page.locator("summary", has_text=which).click()
        self.click(name)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def fill(self, label, text):
        field = self.page.get_by_label(label, exact=True).last
        field.fill(text)
        field.blur()
        self.settle()

    def choose(self, label, option):
        field = self.page.get_by_role("combobox", name=re.compile(rf"(^|\W){re.escape(label)}$"))
        field.click()
        self.page.get_by_role("option", name=option, exact=True).click()
        self.page.evaluate("document.activeElement.blur()")
        self.settle()

    def tick(self, text):
        self.form.locator("label", has_text=re.compile(f"^{re.escape(text)}$")).first.click()
        self.settle()

    def select(self, text, nth=0):
        self.rows.filter(has_text=text).nth(nth).locator(".node").click()
        self.settle()

    def search(self, text):
        field = self.page.get_by_label("Search this thread")
        field.fill(text)
        field.press("Enter")
        field.blur()
        self.settle()

    def send(self, text):
        box = self.page.locator(".st-key-chat textarea")
        box.fill(text)
        box.press("Enter")
        box.blur()
        self.settle()

    def start(self, message):
        if not self.page.locator("[data-form=new]").count():
            self.click("+ New thread")
        self.fill("Message", message)
        self.click("Start")

    def hold_a_poll(self):
        """Keep a copy of the next message to the server, with the value of every widget."""
        self.page.evaluate(
            """() => new Promise((done) => {
                const send = WebSocket.prototype.send;
                WebSocket.prototype.send = function (data) {
                    const copy = data.slice();
                    window.deliver = () => send.call(this, copy);
                    WebSocket.prototype.send = send;
                    done(send.call(this, data));
                };
            })"""
        )

    def deliver_the_poll(self):
        self.page.evaluate("window.deliver()")
        self.hold_a_poll()
        self.settle()

    def shows(self, text, within=None):
        expect(within or self.inspector).to_contain_text(text)


@pytest.fixture(scope="module")
def chromium():
    with launched_chromium() as browser:
        yield browser


@pytest.fixture
def open_page(chromium):
    """Starts Forkpoint and opens its page. Afterwards, nothing has failed or left the machine."""
    screens = []
    with contextlib.ExitStack() as stack:

        def open_one(*arguments, query="", server=None, context=None, **settings):
            server = server or stack.enter_context(served(*arguments, **settings))
            screens.append(Screen(chromium, server, query, **context or {}))
            stack.callback(screens[-1].page.context.close)
            return screens[-1]

        yield open_one
        for screen in screens:
            own = (screen.server.root, "blob:", "data:")
            assert [url for url in screen.requests if not url.startswith(own)] == []
            assert screen.faults == []
            assert "Uncaught" not in screen.server.errors(), screen.server.errors()
