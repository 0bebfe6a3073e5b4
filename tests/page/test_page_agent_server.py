"""A thread of an Agent Server, in the page."""

from agents.catalog import AGENTS


def test_a_servers_subagents_have_their_own_steps(open_page, agents_url):
    AGENTS["deep"].run_on_server(agents_url, "deep")
    screen = open_page("agents.deep:graph", "--db", agents_url)
    screen.select("check kafka")
    screen.press("x")
    screen.select("restart(")
    screen.shows("kafka")
