"""Cost in the real page, on a deep agent whose provider is the loopback server."""

from agents.catalog import AGENTS
from providers import Usage
from servers import wait_until


def test_dollars_show_and_a_replay_sends_the_apps_request(open_page, providers, tmp_path):
    providers.usage = Usage(input=10_000, output=1000, cached=4000)
    agent = AGENTS["deep"].on(providers, folder=tmp_path)
    agent.run("app.sqlite")
    first = providers.bodies[0]
    screen = open_page(agent.reference, "--db", "app.sqlite")
    timeline = screen.page.locator(".timeline")
    screen.shows("33,000 tokens · $0.0054", timeline)
    screen.menu("Tokens and cost", "Thread")
    screen.tick("subagent")
    screen.shows("$0.0180", screen.form)
    screen.shows("researcher", screen.form)
    screen.page.locator("[data-act=close]").click()
    screen.settle()
    screen.press("Home")
    screen.menu("Repeat many times")
    screen.shows("Likely cost: about $0.0900", screen.form)
    screen.press("Escape")

    providers.requests.clear()
    screen.click("Replay")
    wait_until(lambda: providers.bodies)
    assert providers.bodies[0] == first
