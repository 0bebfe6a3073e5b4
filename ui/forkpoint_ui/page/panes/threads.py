"""The side: the graph picker, the list of threads, and what the page is connected to."""

from collections.abc import Iterator

import streamlit as st
from markupsafe import Markup

from forkpoint import Overview, Services, Thread
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import button, clock, empty, tag
from forkpoint_ui.page.session import Session

PAGE = 25
SEARCH = "thread-search"


def _listed(session: Session, search: str, *, others: bool) -> list[tuple[Thread, Overview]]:
    def read() -> list[tuple[Thread, Overview]]:
        with st.spinner("Searching threads"):
            found = session.debugger.threads(
                search, offset=session.browsing.page * PAGE, limit=PAGE + 1, others=others
            )
            return [(thread, thread.overview()) for thread in found]

    changes = session.debugger.revision(PAGE + 1) if not search else None
    running = bool(session.thread and session.thread.runs())
    return session.memo(
        "threads", (session.graph, search, others, session.browsing.page, changes, running), read
    )


def _local(overview: Overview) -> Markup | None:
    hint = "Your newest branch of this thread. The app has not seen it"
    return tag("span.badge", f"here: {overview.local}", title=hint) if overview.local else None


def _rows(session: Session, rows: list[tuple[Thread, Overview]]) -> Iterator[Markup]:
    ids = [thread.id for thread, _ in rows]
    here = ids.index(session.thread.id) if session.thread and session.thread.id in ids else -1
    for place, (thread, overview) in enumerate(rows):
        first = tag(
            "span.line", tag("b.grow", thread.id), tag(f"span.badge.{overview.status}", overview.status)
        )
        second = tag("small.line", tag("span.grow", overview.title), _local(overview), clock(thread.updated))
        key = {here - 1: "[", here + 1: "]"}.get(place)
        look = "item.on" if place == here else "item"
        yield button([first, second], "thread", thread.id, look=look, key=key, title=thread.id)


def _foot(session: Session) -> Iterator[Markup]:
    debugger, project = session.debugger, session.project
    if project.lessons:
        yield button("Lessons", "form", "lessons", look="item", key="l")
    if project.are_demos:
        has_steps = session.thread and session.thread.timeline()
        settings = (
            session.thread.settings().configurable if session.thread and has_steps else project.services
        )
        labels = Services.chosen({"offline": True} if session.lesson else settings).labels
        yield button(
            ["Model and search", tag("small.cut", ", ".join(labels))], "form", "services", look="item"
        )
    else:
        source = debugger.source_label or "none: new threads only"
        text = [f"Source{', read-only' * bool(debugger.source_label)}", tag("small.cut", source)]
        yield button(text, "form", "import", look="item", title="Import an exported thread")
    yield button("Keys and help", "form", "keys", look="item", key="?")


def draw(session: Session) -> None:
    project = session.project
    new = button("+ New thread", "form", "new", key="n") if session.debugger.has_graph else None
    components.pane("brand", tag(".line", tag("span.brand.grow", "Forkpoint"), new))
    if len(project.graphs) > 1:
        st.session_state["graph"] = session.graph
        st.selectbox(
            "Graph",
            project.graphs,
            key="graph",
            label_visibility="collapsed",
            on_change=lambda: session.open_graph(st.session_state["graph"]),
        )
    search = st.text_input(
        "Search threads",
        key=SEARCH,
        placeholder="Search threads",
        label_visibility="collapsed",
        on_change=lambda: setattr(session.browsing, "page", 0),
    )
    switch = f"other graphs|{session.graph}"
    others = bool(st.session_state.get(switch))
    rows = _listed(session, search.strip(), others=others)
    if others or session.debugger.has_seen_other_graphs:
        st.toggle("Other graphs' threads", key=switch, on_change=lambda: setattr(session.browsing, "page", 0))
    pages = [
        button("‹ Newer", "page", str(session.browsing.page - 1), look="link")
        if session.browsing.page
        else None,
        tag("span.grow"),
        button("Older ›", "page", str(session.browsing.page + 1), look="link") if len(rows) > PAGE else None,
    ]
    listing = [*_rows(session, rows[:PAGE])] or empty("No thread matches." if search else "No threads yet.")
    scrolling = tag(".scroll", listing, data_scroll=f"threads {session.browsing.page}")
    components.pane("threads", tag(".column", scrolling, tag(".line", pages), tag(".foot", _foot(session))))
