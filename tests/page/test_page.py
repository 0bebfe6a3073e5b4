"""The page in real Chromium: the walkthroughs by mouse, and the keys."""

import re
import subprocess
import sys

from playwright.sync_api import expect


def test_the_demos_open_on_a_thread_with_branches_and_keys_step_through_it(open_page):
    screen = open_page()
    page = screen.page
    expect(screen.rows).to_have_count(9)
    screen.shows("offline model, offline search", screen.threads)
    screen.press("Home", "ArrowDown")
    screen.shows("next: action", screen.bar)
    action = page.locator(".st-key-diagram .node", has_text="action")
    expect(action.locator("path")).to_have_css("stroke-width", "2.4px")
    screen.press("ArrowDown")
    expect(screen.inspector.locator("ins")).to_have_text("Louisiana")
    assert screen.selected.get_attribute("data-id") in page.url
    page.reload()
    screen.shows("edit", screen.bar)
    screen.press("ArrowLeft", "ArrowRight")
    screen.shows("2 results", screen.selected)
    for key, text in zip(
        "2456789",
        (
            "human",
            "▸ Channels",
            "Arguments",
            "Run from here",
            "store is empty",
            "versions_seen",
            "graph.invoke",
        ),
        strict=True,
    ):
        screen.press(key)
        screen.shows(text)
    action.click()
    screen.shows("def action(")
    screen.shows("Its steps in this thread (3)")
    screen.press("Home")
    for _ in range(9):
        page.keyboard.press("ArrowDown")
    screen.shows("done", screen.bar)
    screen.press("p")
    screen.shows("input", screen.bar)
    screen.shows("next: action", screen.bar)
    with page.expect_download() as download:
        screen.menu("Download the diagram", "Thread")
    assert "tool call" in download.value.path().read_text()


def test_the_approval_walkthrough_by_clicks(open_page):
    screen = open_page()
    screen.start("What is the weather in LA?")
    screen.shows('search(query="weather in Los Angeles")')
    screen.click("Decline")
    screen.shows("nothing ran")
    expect(screen.rows).to_have_count(2)
    screen.page.get_by_role("button", name="Continue").dblclick()
    screen.shows("In Los Angeles it is")
    expect(screen.rows).to_have_count(4)

    screen.start("What is the weather in LA?")
    screen.click("Edit")
    screen.fill("query", "weather in Louisiana")
    screen.shows("Next: action", screen.preview)
    expect(screen.preview.locator("ins")).to_have_text("Louisiana")
    expect(screen.rows).to_have_count(2)
    screen.click("Save")
    screen.click("Continue")
    screen.shows("In Louisiana it is")
    expect(screen.rows).to_have_count(5)

    screen.select("search(")
    screen.click("Continue")
    screen.shows("In Los Angeles it is")
    screen.select("search(")
    screen.click("Edit")
    screen.fill("query", "weather in LA site:weather.example.com")
    screen.click("Save and run")
    screen.shows("Source: https://weather.example.com")

    screen.select("search(")
    screen.click("Resume as node")
    screen.choose("Node", "action")
    screen.fill('Result of search(query: "weather in Los Angeles")', "54 degrees")
    screen.shows("Next: llm", screen.preview)
    screen.click("Save and run")
    screen.shows("told: 54 degrees")
    expect(screen.rows).to_have_count(12)


def test_the_counter_by_mouse_and_a_form_keeps_what_was_typed(open_page):
    screen = open_page("--name", "counter")
    screen.click("+ New thread")
    screen.fill("count", "0")
    screen.fill("scratch", "hi")
    screen.click("Start")
    expect(screen.rows).to_have_count(5)
    screen.click("Resume as node")
    screen.fill("scratch", "hello")
    screen.fill("count", "minus three")
    screen.click("Save")
    screen.shows('count must be a whole number, not "minus three"', screen.preview)
    screen.select("Node1")
    screen.press("End", "r")
    expect(screen.page.get_by_label("scratch")).to_have_value("hello")
    screen.fill("count", " -3 ")
    screen.shows("count is 1, not -3: its reducer adds", screen.preview)
    screen.tick("Show the code")
    screen.shows("as_node='Node2'", screen.preview)
    screen.click("Save")
    screen.click("Step")
    screen.shows("before Node2", screen.bar)
    screen.menu("Go to a node")
    screen.click("Save")
    screen.shows("go to Node1", screen.selected)
    screen.press("4")
    screen.inspector.locator(".line", has_text="count:").get_by_role("button", name="pin").click()
    expect(screen.rows.locator(".pinned")).to_have_text(list("01234122"))


def test_messages_are_added_moved_deleted_and_repaired(open_page):
    screen = open_page("--name", "research")
    screen.press("e")
    screen.click("Add human")
    screen.fill("Text of the human message", "Forget it.")
    screen.shows("calls search, and no result follows", screen.preview)
    screen.tick("Repair the chat")
    screen.shows("This call was not run.", screen.preview)
    screen.form.get_by_role("button", name="Up", exact=True).last.click()
    screen.settle()
    screen.click("Delete", screen.form)
    screen.tick("Delete call")
    screen.shows("Next: nothing", screen.preview)
    screen.click("Save")
    screen.press("2")
    expect(screen.inspector.locator(".message")).to_have_text([re.compile("Forget it"), re.compile("^ai")])
    screen.send("What is the weather in Oslo?")
    screen.shows("In Oslo it is")


def test_breakpoints_recording_repeat_totals_notes_and_deleting(open_page):
    screen = open_page("--name", "research")
    screen.click("Continue")
    screen.page.locator(".st-key-diagram .node", has_text="tools").click()
    screen.click("Pause before")
    screen.press("Home")
    screen.click("Replay")
    screen.shows("breakpoint before tools", screen.bar)
    screen.shows("already ran")
    screen.click("Answer from the recording instead")
    screen.click("Continue")
    expect(screen.rows.filter(has_text="recorded")).to_have_count(1)
    screen.menu("Note or branch name")
    screen.fill("Name of the branch", "reused")
    screen.fill("Note on this snapshot", "No search ran.")
    screen.click("Save")
    screen.shows("Note: No search ran.")
    screen.menu("Tokens and cost", "Thread")
    screen.tick("branch")
    with screen.page.expect_download() as download:
        screen.click("Download totals as CSV")
    assert "\nreused,2," in download.value.path().read_text()
    screen.shows("Whole thread", screen.form)
    screen.press("Escape")
    screen.menu("Delete this branch")
    screen.click("Delete the branch")
    expect(screen.rows).to_have_count(4)
    screen.click("before tools ×")
    screen.menu("Repeat many times")
    screen.click("Run")
    expect(screen.form.locator(".outcome > .line")).to_contain_text("5 of 5")
    screen.page.reload()
    expect(screen.form.locator(".outcome > .line")).to_contain_text("5 of 5")
    screen.fill("Group by", "len(messages)")
    expect(screen.form.locator(".outcome > .line")).to_have_text("5 of 54")
    screen.click("1", screen.form)
    screen.shows("done", screen.bar)


def test_the_support_bug_is_found_fixed_and_pinned(open_page, tmp_path):
    screen = open_page("--name", "support")
    screen.shows("there is nothing to refund")
    screen.search("order.total < 0")
    screen.click("Jump to where it became true")
    screen.shows("pricing", screen.selected)
    screen.click("State")
    screen.inspector.locator(".line", has_text="coupon:").get_by_role("button", name="blame").click()
    screen.click(re.compile("^find_coupon 1500"), screen.inspector)
    screen.click("Edit")
    screen.fill("coupon", "15")
    screen.click("Save and run")
    screen.shows("refunded $115.50", screen.selected)
    screen.menu("Compare branches")
    screen.click(re.compile("^branch 1"))
    screen.shows("First divergence")
    screen.shows("order.total")
    screen.select("pricing")
    screen.menu("Save as test")
    screen.fill("File", "test_pricing.py")
    screen.click("Save the file")
    screen.shows("Run it with pytest")
    assert "total=115.5" in (tmp_path / "test_pricing.py").read_text()
    assert subprocess.run([sys.executable, "-m", "pytest", "test_pricing.py"], check=False).returncode == 0


def test_an_edit_inside_a_subgraph(open_page):
    screen = open_page("--name", "support")
    screen.rows.filter(has_text="pricing").locator(".fold").click()
    screen.select("subtract_coupon")
    screen.shows("pricing › subtract_coupon", screen.bar)
    screen.click("State")
    screen.inspector.locator(".line", has_text="total:").get_by_role("button", name="edit").click()
    screen.fill("order.total", "100")
    screen.shows("Next: add_tax", screen.preview)
    screen.click("Save")
    screen.shows("total = 100.0", screen.selected)
    screen.click("Continue")
    screen.shows("refunded $110.00", screen.selected)


def test_keys_typed_into_the_page_switch_the_demos_to_live_services(open_page, services, tmp_path):
    screen = open_page("--name", "research")
    screen.click(re.compile("^Model and search"))
    screen.fill("TAVILY_API_KEY", "tvly-typed-0123456789abcdef")
    screen.choose("Model", "large")
    screen.click("Use these")
    screen.shows("OpenAI large, Tavily search", screen.threads)
    screen.start("owls")
    screen.shows("Live: owls")
    assert not any(b"tvly-typed" in file.read_bytes() for file in (tmp_path / ".forkpoint").iterdir())


def test_an_edit_by_keyboard_alone_on_a_small_dark_screen(open_page):
    screen = open_page(context={"viewport": {"width": 1280, "height": 720}, "color_scheme": "dark"})
    page = screen.page

    def tab_to(name):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText") == name:
                return screen.settle()
        raise AssertionError(f"Tab does not reach {name}")

    screen.press("]", "v")
    screen.shows("def llm(")
    screen.press("Escape", "e")
    tab_to("query")
    page.keyboard.press("Control+a")
    page.keyboard.type("weather in Oslo")
    expect(screen.preview.locator("ins")).to_have_text("Oslo")
    tab_to("Save and run")
    expect(page.get_by_role("button", name="Save and run")).to_be_in_viewport()
    screen.press("Enter")
    screen.shows("In Oslo it is", screen.selected)
