"""The side: the graph picker, the list of threads, and what the page is connected to."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import streamlit as st
from markupsafe import Markup

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.overview import OfferFilters
from forkpoint.service.requests.status import EngineStatus
from forkpoint.service.requests.threads import ListedThread, NameServices, PageThreads, ThreadPage
from forkpoint_ui.engines import interpreter
from forkpoint_ui.page import components, mirrors
from forkpoint_ui.page.check_desk import desk_of
from forkpoint_ui.page.markup import Child, button, clock, empty, join, note, tag
from forkpoint_ui.page.panes import checking, filters
from forkpoint_ui.page.session import THREADS_ON_A_PAGE, Session


def _read(session: Session, search: str, *, others: bool) -> ThreadPage:
    offset = session.browsing.page * THREADS_ON_A_PAGE
    return session.recall_of_threads(PageThreads(THREADS_ON_A_PAGE, offset, search, others))


def _local(thread: ListedThread) -> Markup | None:
    hint = "Your newest branch of this thread. The app has not seen it"
    return tag("span.badge", f"here: {thread.local}", title=hint) if thread.local else None


def _rows(threads: Sequence[ListedThread], opened: str | None) -> Iterator[Markup]:
    here = next((place for place, thread in enumerate(threads) if thread.id == opened), -1)
    for place, thread in enumerate(threads):
        first = tag("span.line", tag("b.grow", thread.id), tag(f"span.badge.{thread.status}", thread.status))
        second = tag("small.line", tag("span.grow", thread.title), _local(thread), clock(thread.updated))
        third = tag("small.cut.failure", thread.failure, title=thread.failure) if thread.failure else None
        key = {here - 1: "[", here + 1: "]"}.get(place)
        look = "item.on" if place == here else "item"
        yield button([first, second, third], "thread", thread.id, look=look, key=key, title=thread.id)


def listing(found: ThreadPage, opened: str | None, page: int = 0, search: str = "") -> Markup:
    pages = [
        button("‹ Newer", "page", str(page - 1), look="link") if page else None,
        tag("span.grow"),
        button("Older ›", "page", str(page + 1), look="link") if found.has_more else None,
    ]
    none = "The store has threads, but none of this graph." if found.has_other_graphs else "No threads yet."
    nothing = "No thread matches." if search else none
    if search and filters.is_filling(found):
        nothing = "No thread matches so far."
    rows = [*_rows(found.threads, opened)] or empty(nothing)
    return join(tag(".scroll", rows, data_scroll=f"threads {page}"), tag(".line", pages))


def runtime(status: EngineStatus) -> Markup:
    """What the graph runs on."""
    return tag(
        ".runtime",
        tag(".cut", f"LangGraph {status.langgraph}, Python {status.python}"),
        tag("small.path", tag("bdi", interpreter.short_name(Path(status.interpreter), Path.cwd()))),
        title=f"The graph runs in {status.interpreter}. Choose another interpreter with --python",
    )


def _foot(session: Session) -> Iterator[Markup]:
    project = session.project
    if project.lessons:
        yield button("Lessons", "form", "lessons", look="item", key="l")
    if project.are_demos:
        thread = session.thread_id if session.thread_facts.has_steps else None
        labels = session.ask(NameServices(thread, offline=bool(session.lesson)))
        yield button(
            ["Model and search", tag("small.cut", ", ".join(labels))], "form", "services", look="item"
        )
    else:
        source = session.graph_facts.source_label
        text = [
            "Source, read-only" if source else "Source",
            tag("small.cut", source or "none: new threads only"),
        ]
        yield button(text, "form", "import", look="item", title="Import an exported thread")
    if _can_start(session) or desk_of(session).state:
        yield checking.entry(desk_of(session).in_brief(session))
    yield button("Keys and help", "form", "keys", look="item", key="?")
    yield runtime(session.status)


def _can_start(session: Session) -> bool:
    try:
        return session.can_start
    except ForkpointError:
        # The list below says why, and the user can still pick another graph.
        return False


def _search_box(session: Session) -> None:
    search = session.browsing.search
    st.text_input(
        "Search threads",
        search,
        placeholder="Text, or status:failed",
        label_visibility="collapsed",
        **mirrors.of(session, "thread search", search, session.browsing.search_for),
    )


def _offers(session: Session, search: str) -> Markup | None:
    if not session.browsing.offers_filters:
        return None
    return filters.offers(session.recall_of_threads(OfferFilters(search)))


def _found(session: Session) -> Child:
    """A search that is refused stays in its box, above the reason."""
    search, switch = session.browsing.search.strip(), f"other graphs|{session.graph}"
    others = bool(st.session_state.get(switch))
    switches = filters.switches(
        search, is_offering=session.browsing.offers_filters, has_overview=session.shows_overview
    )
    try:
        found = _read(session, search, others=others)
    except ForkpointError as error:
        if not search:
            raise
        return [switches, tag(".scroll.refusal", note(str(error), "error"), _offers(session, ""))]
    if others or found.has_other_graphs or session.thread_facts.foreign:
        st.toggle("Other graphs' threads", key=switch, on_change=lambda: setattr(session.browsing, "page", 0))
    return [
        switches,
        None if others else _offers(session, search),
        filters.matching(found, search, can_check=session.can_start and not others) if search else None,
        listing(found, session.thread_id, session.browsing.page, search),
    ]


def draw(session: Session) -> None:
    project = session.project
    new = button("+ New thread", "form", "new", key="n") if _can_start(session) else None
    components.pane("brand", tag(".line", tag("span.brand.grow", "Forkpoint"), new))
    if len(project.graphs) > 1:
        st.selectbox(
            "Graph",
            project.graphs,
            [*project.graphs].index(session.graph),
            label_visibility="collapsed",
            **mirrors.of(session, "graph", session.graph, session.open_graph),
        )
    _search_box(session)
    components.pane("threads", tag(".column", _found(session), tag(".foot", _foot(session))))
