"""What a thread opens on, in real Chromium, on the demo with middleware and subagents."""

from playwright.sync_api import expect

from forkpoint import Debugger


def test_a_thread_opens_on_its_question_and_after_the_answer_goes_on_from_its_last_reply(open_page):
    screen = open_page("--name", "report")
    screen.shows("for approval of send_report", screen.bar)
    screen.click("Answer")
    screen.click("Answer and run")
    screen.shows("model done", screen.bar)
    screen.shows("The cheapest plan is Alder Starter")
    screen.send("Thanks.")
    screen.shows("I can compare the hosts")
    screen.shows("model done", screen.bar)
    with Debugger("forkpoint.demos.report:graph") as debugger:
        parents = [step.parent_id for step in debugger.thread("2").timeline()]
    assert len({*parents}) == len(parents)


def test_a_subagents_failure_opens_on_its_call(open_page):
    screen = open_page("--name", "report")
    failing = 'researcher › read_prices("https://dogwood.example/pricing")'
    screen.shows(failing, screen.threads)
    screen.press("]")
    screen.shows(f"{failing} failed", screen.bar)
    expect(screen.inspector.locator(".traceback summary")).to_contain_text("report.py")
    screen.shows("read_prices", screen.inspector.locator(".body"))
    screen.shows("read_prices", screen.selected)
    screen.click("Retry")
    screen.shows(f"{failing} failed", screen.bar)
