"""Going to the screen that a URL names: when a tab opens, and on Back and Forward."""

from collections.abc import Mapping
from urllib.parse import parse_qsl

from forkpoint.service.records import Place
from forkpoint.service.requests.threads import FindSnapshot, FindThread
from forkpoint_ui.page.address import TABLES
from forkpoint_ui.page.events import finding, lessons
from forkpoint_ui.page.events.navigating import GENERAL_FORMS, form
from forkpoint_ui.page.events.registry import handles
from forkpoint_ui.page.panes.inspector import TABS
from forkpoint_ui.page.session import Session


def go_to(session: Session, asked: Mapping[str, str], *, follows_run: bool = False) -> None:
    """With `follows_run`, a run under way in the thread counts for more than the snapshot."""
    if (graph := session.project.named(asked.get("graph") or session.graph)) != session.graph:
        session.open_graph(graph)
    if (lesson := asked.get("lesson", "")) not in session.project.lessons:
        session.lesson = ""
    elif lesson != session.lesson:
        lessons.open_lesson(session, lesson)
    if (search := asked.get("threads", "")) != session.browsing.search:
        session.browsing.search_for(search)
    table = asked["form"] if asked.get("form", "").partition(" ")[0] in TABLES else None
    if "thread" not in asked:
        if table and table.partition(" ")[0] in GENERAL_FORMS:
            form(session, table)
        return
    thread = session.ask(FindThread(asked["thread"]))
    session.open_thread(thread)
    _inspect(session, asked)
    if table or not (follows_run and session.running.following):
        session.open_thread(thread, session.ask(FindSnapshot(Place(thread, asked.get("snapshot", "")))))
    if table:
        form(session, table)
    if base := asked.get("base"):
        session.inspecting.baseline = session.ask(FindSnapshot(Place(thread, base)))


def _inspect(session: Session, asked: Mapping[str, str]) -> None:
    session.inspecting.close_view()
    session.inspecting.tab = "changes"
    if search := asked.get("search", "").strip():
        kind = asked.get("as", "")
        finding.search_for(session, search, kind if kind in ("text", "condition") else "")
    if (tab := asked.get("tab", "")) in TABS:
        session.inspecting.tab = tab


@handles
def _address(session: Session, query: str) -> None:
    go_to(session, dict(parse_qsl(query)))
