"""From the overview of many threads to the step that failed, and the box that filters them."""

from langgraph.checkpoint.sqlite import SqliteSaver
from playwright.sync_api import expect

from agents import crowd


def test_from_a_figure_to_its_threads_and_the_step_that_failed(open_page):
    with SqliteSaver.from_conn_string("app.sqlite") as saver:
        crowd.write(saver, 10)
    screen = open_page("agents.crowd:graph", "--db", "app.sqlite", query="?form=overview")
    page, listed = screen.page, screen.threads.locator("[data-act=thread]")
    box, overview = page.get_by_label("Search threads"), page.locator(".overview")
    expect(overview.locator(".tile").first).to_have_text("10threads")
    counts = page.locator(".diagram .taken > text")
    counts.filter(has_text="5").click()
    expect(listed).to_have_count(1)
    screen.click("Show all")
    expect(counts.filter(has_text="10")).to_be_visible()

    overview.locator(".ranked", has_text="the carrier did not answer").click()
    expect(listed).to_have_count(1)
    expect(counts.first).to_have_text("1")
    page.reload()
    expect(overview.locator(".tile").first).to_have_text("1thread")
    listed.click()
    screen.shows("the carrier did not answer for order 98704")
    expect(counts).to_have_count(0)

    screen.fill("Search threads", "stauts:failed")
    screen.shows("stauts", screen.threads.get_by_role("alert"))
    expect(box).to_have_value("stauts:failed")
    screen.click("Clear")
    screen.press(";")
    screen.threads.locator(".offers button", has_text="Cy Young").click()
    expect(listed).to_have_count(3)
    screen.settle()
    expect(box).to_have_value('user_id:"Cy Young"')
    page.go_back()
    expect(listed).to_have_count(10)
