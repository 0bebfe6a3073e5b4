"""Bisect in the page, from a wrong refund to the step that decided it."""

import os
import re
import sys
from pathlib import Path

from playwright.sync_api import expect


def test_bisect_leads_to_the_deciding_step_and_outlives_a_reload(open_page):
    screen = open_page("forkpoint.demos.refunds:graph")
    screen.start("My blender from order 2041 broke. I want my money back.")
    screen.press("h")
    screen.shows("steps to search", screen.form)
    screen.fill("Bad outcome", "refundd > 0")
    screen.click("Bisect", screen.form)
    screen.shows("Did you mean refunded?", screen.form)
    screen.fill("Bad outcome", "refunded > 0")
    screen.click("Bisect", screen.form)
    for _ in range(2):
        expect(screen.form.locator(".finding")).to_contain_text("Decided at step", timeout=90_000)
        screen.page.reload()
    expect(screen.form.locator(".suspect.deciding")).to_contain_text("read_policy")
    screen.click("Compare a good and a bad run", screen.form)
    screen.shows("clearance")
    screen.press("h")
    screen.click("Open its prompt", screen.form)
    expect(screen.page).to_have_url(re.compile("tab=prompt"))


def test_a_bisect_goes_on_past_its_budget_and_offers_the_tool_that_it_needs(open_page):
    Path("desk.py").write_text("from planted import clerk\ngraph = clerk()\n")
    screen = open_page("desk.py:graph", env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
    screen.start("hello")
    screen.press("h")
    screen.fill("Bad outcome", "'refunded' in messages[-1].content")
    screen.fill("Budget, in runs", "4")
    screen.click("Bisect", screen.form)
    finding = screen.form.locator(".finding")
    expect(finding).to_contain_text("The budget ran out", timeout=90_000)
    screen.fill("Budget, in runs", "100")
    screen.click("Go on, up to 100 runs", screen.form)
    expect(finding).to_contain_text("No sure answer", timeout=90_000)
    screen.shows('needs balance("a")', screen.form)
    screen.click("Allow balance and bisect again", screen.form)
    expect(finding).to_contain_text("Decided at step 2, model", timeout=90_000)
