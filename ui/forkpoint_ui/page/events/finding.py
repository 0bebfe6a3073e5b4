"""Search, blame and compare."""

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.finding import ClassifySearch, FindBecameTrue
from forkpoint.service.requests.overview import FindConcern
from forkpoint.service.requests.threads import FindThread
from forkpoint_ui.page.events.navigating import close, jump, show
from forkpoint_ui.page.events.registry import handles, handles_in_inspector
from forkpoint_ui.page.session import Session


@handles
def _thread(session: Session, thread_id: str) -> None:
    session.open_thread(session.ask(FindThread(thread_id)))
    search = session.browsing.search.strip()
    if search and (concern := session.ask(FindConcern(thread_id, search))):
        if concern.text:
            search_for(session, concern.text, "text")
        session.select(concern.snapshot)


@handles_in_inspector
def _blame(session: Session, path: str) -> None:
    show(session, "blame", path, session.place.snapshot)


@handles_in_inspector
def _compare(session: Session, other: str) -> None:
    """`other` is a snapshot's id, a space and its thread's id; or nothing, to choose one."""
    show(
        session,
        "compare",
        session.inspecting.view[1] if other and session.inspecting.view else session.place.snapshot,
        other,
    )


def search_for(session: Session, text: str, kind: str = "") -> None:
    if not text.strip():
        return close(session, "")
    kind = kind or session.ask(ClassifySearch(session.place.thread, text))
    session.inspecting.query = kind, text.strip()
    return show(session, "search")


@handles
def _search_as(session: Session, kind: str) -> None:
    search_for(session, session.inspecting.query[1], kind)


@handles
def _became_true(session: Session, expression: str) -> None:
    if (step := session.ask(FindBecameTrue(session.place, expression))) is None:
        raise ForkpointError(f"`{expression}` is never true on this branch up to the selected step.")
    jump(session, step)
