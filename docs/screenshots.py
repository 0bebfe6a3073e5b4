"""Takes the pictures in these docs from the real page. Run it with `make screenshots`."""

import re
import tempfile
from pathlib import Path

from browser import Screen, launched_chromium, served

IMAGES = Path(__file__).with_name("images")


def main():
    with (
        launched_chromium() as browser,
        tempfile.TemporaryDirectory() as folder,
        served(cwd=folder) as server,
    ):
        screen = Screen(browser, server, viewport={"width": 1280, "height": 640})

        def take(name):
            screen.page.mouse.move(0, 0)
            screen.page.wait_for_timeout(500)
            screen.page.screenshot(path=IMAGES / f"{name}.png")

        screen.page.set_viewport_size({"width": 1440, "height": 800})
        screen.choose("Graph", "report")
        take("debugger")
        screen.page.set_viewport_size({"width": 1280, "height": 720})
        screen.choose("Graph", "support")
        screen.search("order.total < 0")
        screen.click("Jump to where it became true")
        screen.press("x")
        take("search")
        screen.click("State")
        screen.inspector.locator(".line", has_text="coupon:").get_by_role("button", name="blame").click()
        screen.click(re.compile("^find_coupon 1500"), screen.inspector)
        take("blame")
        screen.page.set_viewport_size({"width": 1280, "height": 800})
        screen.click("Edit")
        screen.fill("coupon", "15")
        take("edit")
        screen.click("Save and run")
        screen.menu("Compare branches")
        screen.click(re.compile("^branch 1"))
        take("compare")


if __name__ == "__main__":
    main()
