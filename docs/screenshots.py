"""Takes the pictures in these docs from the real page. Run it with `make screenshots`."""

import os
import re
import sys
import tempfile
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from agents import crowd
from browser import Screen, launched_chromium, served

IMAGES = Path(__file__).with_name("images")


def take(screen, name):
    screen.page.mouse.move(0, 0)
    screen.page.wait_for_timeout(500)
    screen.page.screenshot(path=IMAGES / f"{name}.png")


def demos(browser, folder):
    with served(cwd=folder) as server:
        screen = Screen(browser, server, viewport={"width": 1440, "height": 800})
        screen.choose("Graph", "report")
        take(screen, "debugger")
        screen.page.set_viewport_size({"width": 1280, "height": 720})
        screen.choose("Graph", "support")
        screen.search("order.total < 0")
        screen.click("Jump to where it became true")
        screen.press("x")
        take(screen, "search")
        screen.click("State")
        screen.inspector.locator(".line", has_text="coupon:").get_by_role("button", name="blame").click()
        screen.click(re.compile("^find_coupon 1500"), screen.inspector)
        take(screen, "blame")
        screen.page.set_viewport_size({"width": 1280, "height": 800})
        screen.click("Edit")
        screen.fill("coupon", "15")
        take(screen, "edit")
        screen.click("Save and run")
        screen.menu("Compare branches")
        screen.click(re.compile("^branch 1"))
        take(screen, "compare")


def shop(browser, folder):
    with SqliteSaver.from_conn_string(f"{folder}/shop.sqlite") as saver:
        crowd.write(saver, 200)
    found = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with served("agents.crowd:fixed", "--db", "shop.sqlite", cwd=folder, env=found) as server:
        screen = Screen(browser, server, "?form=overview", viewport={"width": 1440, "height": 900})
        screen.shows("200", screen.page.locator(".overview .tile").first)
        take(screen, "overview")
        screen.fill("Search threads", "tool:refund_order")
        screen.click("Check these", screen.threads)
        screen.click("Check 120 tasks", screen.form)
        screen.shows("60 different, 60 same", screen.form)
        take(screen, "check")


def main():
    # With hinting, the headless shell runs small words together.
    with launched_chromium("--font-render-hinting=none") as browser:
        for pictures in (demos, shop):
            with tempfile.TemporaryDirectory() as folder:
                pictures(browser, folder)


if __name__ == "__main__":
    main()
