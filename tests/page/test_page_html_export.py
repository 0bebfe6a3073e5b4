"""An exported HTML file in real Chromium, with no network."""

import contextlib
import re
from pathlib import Path

from langchain_core.messages import AIMessage
from langgraph.graph import MessagesState, StateGraph
from playwright.sync_api import expect

from agents.catalog import AGENTS
from browser import PATIENCE
from forkpoint.service.requests.offline import ReadWholeThread
from forkpoint.service.service import LocalEngine
from forkpoint_ui.page.offline import document


@contextlib.contextmanager
def opened(chromium, file):
    """Afterwards, nothing has failed, been refused or been asked for."""
    with chromium.new_context(offline=True, viewport={"width": 1280, "height": 900}) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(PATIENCE)
        page.on(
            "request", lambda request: request.url.startswith(file.as_uri()) or faults.append(request.url)
        )
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.goto(file.as_uri())
        page.locator(".diagram .view .node").first.wait_for()
        yield page
        assert faults == []


def test_a_deep_agents_thread_is_downloaded_and_read_offline(open_page, chromium, debug, tmp_path):
    agent, db, file = AGENTS["deep"], tmp_path / "app.sqlite", tmp_path / "t.html"
    agent.run(db)
    thread = debug(agent.graph, db).thread("t")
    thread.snapshot(thread.timeline()[3].id).set_note("Look here")
    screen = open_page("--db", thread.export(tmp_path / "t.forkpoint"))
    screen.menu("Export this thread", "Thread")
    screen.tick("For any browser (.html)")
    screen.shows("It opens offline", screen.form)
    screen.settle()
    with screen.page.expect_download() as download:
        screen.click(re.compile(r"^Download \("))
    download.value.save_as(file)
    with opened(chromium, file) as page:
        inspector, ran = page.locator(".st-key-inspector"), page.locator(".diagram [data-look~=ran].node")
        expect(inspector).to_contain_text("Reported:")
        expect(inspector).not_to_contain_text("not exact")
        expect(inspector.get_by_role("button")).to_have_text(["Changes", "Messages", "State", "Calls"])
        expect(inspector.locator(".menu")).to_have_count(0)
        page.locator(".row", has=page.locator(".note-mark")).click()
        expect(inspector).to_contain_text("Note: Look here")
        page.locator(".as-group", has_text="researcher").locator(".fold").click()
        page.locator(".row", has_text='search("CDC")').click()
        page.keyboard.press("ArrowDown")
        page.keyboard.press("2")
        expect(inspector.locator(".message.new")).to_contain_text(re.compile(r"result \d+ for CDC"))
        expect(ran).to_contain_text("tools")
        page.wait_for_url("**tab=messages")
        page.reload()
        expect(page.locator(".row[aria-selected=true]")).to_contain_text(re.compile(r"result \d+ for CDC"))
        page.keyboard.press("End")
        page.keyboard.press("3")
        expect(inspector.get_by_text("the report", exact=True).last).to_be_visible()
        page.goto(f"{file.as_uri()}#snapshot=constructor")
        expect(inspector).to_contain_text("does not hold")


def test_the_agents_text_is_inert(chromium, debug):
    address, name = "http://127.0.0.1:9/x", '</script><img src=x onerror=alert(1)>" URL="x'
    text = (
        f'</script><script>alert(1)</script><img src="{address}" onerror="alert(1)"> <!-- $& '
        f'![picture]({address}) [link]({address}) <{address}> <div data-link="0"><div class="tree"></div>'
    )
    builder = StateGraph(MessagesState).add_node(name, lambda state: {"messages": [AIMessage(text)]})
    debugger = debug(builder.add_edge("__start__", name).compile())
    debugger.start({"messages": [text]}).set_note(text)
    file = Path("t.html").absolute()
    file.write_bytes(document.render(LocalEngine(debugger).ask(ReadWholeThread("1")), f"</title>{name}"))
    with opened(chromium, file) as page:
        for key in "123":
            page.keyboard.press(key)
            expect(page.locator(".st-key-inspector .body")).to_contain_text(f"[link]({address})")
            expect(page.locator("img, a, image, .stApp script")).to_have_count(0)
        expect(page.locator(".diagram .view")).to_contain_text("</script><img")
        expect(page).to_have_title(f"</title>{name} · Forkpoint")
