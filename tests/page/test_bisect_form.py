"""Bisect in the page, from a wrong refund to the step that decided it."""

import re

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
