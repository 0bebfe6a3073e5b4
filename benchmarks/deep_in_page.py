"""Features on the deep agent in the page. Each is timed in a new tab of one server."""

import tempfile

from browser import Screen, served
from deep_in_python import CHANGED, READ, RUN, SUITE, TEXT
from deep_in_terminal import GRAPH
from failures import attempt
from in_page import FORM, INSPECTED, PREVIEWED, changed, shows, timed


def _click(screen, button, condition):
    return timed(
        screen.page, screen.page.get_by_role("button", name=button, exact=True).first.click, condition
    )


def _key(screen, key, condition):
    return timed(screen.page, lambda: screen.page.keyboard.press(key), condition)


def search(screen):
    box = screen.page.get_by_label("Search this thread")
    box.fill(TEXT)
    return timed(screen.page, lambda: box.press("Enter"), shows(" it in"))


def blame(screen):
    screen.press("4")
    return _click(screen, "blame", shows("that wrote"))


def html(screen):
    screen.menu("Export this thread", "Thread")
    choice = screen.form.locator("label", has_text="For any browser").last
    is_ready = (
        f"{shows('It opens offline', FORM)} && document.querySelector('[data-test-script-state=notRunning]')"
    )
    return timed(screen.page, choice.click, is_ready)


def prompt(screen):
    screen.press("3")
    return _click(screen, "Rebuild the prompt", shows("About my order", ".st-key-inspector .prompt"))


def edit(screen):
    screen.press("e")
    screen.page.wait_for_function(PREVIEWED)
    screen.fill("Text of the human message", CHANGED)
    return _click(screen, "Save", changed(screen.page)[1])


def run(screen):
    return _key(screen, "c", f"{changed(screen.page)[1]} && document.querySelector('.bar .badge.done')")


def save_suite(screen):
    """From the start of the check, without the time that the form takes to open."""
    screen.press(",")
    screen.fill("Newest, at most", str(len(SUITE)))
    has_ended = f"{shows(' same', FORM)} && !document.querySelector('.st-key-cancel')"
    (checking,) = timed(screen.page, screen.page.locator(".st-key-start button:enabled").click, has_ended)
    screen.click("Save as a suite")
    return [checking + _click(screen, "Save the suite", shows("Saved ", FORM))[0]]


def overview(screen):
    is_whole = f"!{shows('so far', '.overview')}"
    return _key(screen, ".", f"document.querySelector('.overview .tile') && {is_whole}")


FEATURES = [search, blame, html, prompt, edit, run, overview, save_suite]


def figures(browser, address, before, after):
    start = f"thread={RUN}&snapshot={before}"
    places = {prompt: f"thread={RUN}&snapshot={after}", edit: start, run: start}

    def measure(feature):
        screen = Screen(browser, server, f"?{places.get(feature, f'thread={READ}')}")
        with screen.page.context:
            screen.page.wait_for_function(INSPECTED)
            screen.settle()
            return feature(screen)[0]

    with tempfile.TemporaryDirectory() as folder, served(GRAPH, "--db", address, cwd=folder) as server:
        return {feature.__name__: attempt(measure, feature) for feature in FEATURES}
