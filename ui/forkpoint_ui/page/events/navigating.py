"""Moving between threads, snapshots, tabs and forms."""

from forkpoint.errors import ForkpointError, MissingSettingsError
from forkpoint.service.requests.threads import (
    AcceptEmptyStore,
    AdoptThread,
    FindThread,
    RestoreBranch,
    WhatLacks,
)
from forkpoint_ui.page.events.registry import handles, handles_in_inspector
from forkpoint_ui.page.session import Form, Session

GENERAL_FORMS = ("new", "services", "lessons", "keys", "import", "overview", "check", "suite")
"""They are about no snapshot."""


def refused(session: Session, error: ForkpointError) -> None:
    """Where values are lacking, ask for them."""
    if not isinstance(error, MissingSettingsError):
        session.tell(str(error), "error")
    elif session.selected and (lack := session.ask(WhatLacks(session.place))) and lack.has_values:
        form(session, "context")
    else:
        session.tell(f"Nothing ran: the run would lack {error.lacking}.", "error")


@handles_in_inspector
def _select(session: Session, snapshot_id: str) -> None:
    # A form keeps what was typed into it, for when it is opened on that snapshot again.
    session.selection.snapshot, session.running.following, session.form = snapshot_id, None, None


@handles
def jump(session: Session, snapshot_id: str) -> None:
    session.open_thread(session.thread_id, snapshot_id)


@handles
def _open_under(session: Session, graph: str) -> None:
    place = session.place
    session.open_graph(session.project.named(graph))
    session.open_thread(session.ask(FindThread(place.thread)), place.snapshot)


@handles
def _adopt(session: Session, _: str) -> None:
    session.ask(AdoptThread(session.place.thread))


@handles
def _empty_store(session: Session, _: str) -> None:
    session.ask(AcceptEmptyStore())


@handles
def _page(session: Session, number: str) -> None:
    session.browsing.page = max(int(number), 0)


@handles_in_inspector
def _tab(session: Session, name: str) -> None:
    session.inspecting.tab = name
    if session.lesson:
        # Opening a tab may be the lesson's step, and its card lies outside the inspector.
        session.drawing.is_drawn = False


def show(session: Session, *view: str) -> None:
    session.inspecting.view, session.inspecting.tab, session.form = view, "view", None


@handles
def close(session: Session, _: str) -> None:
    if session.form:
        session.form = None
    else:
        session.inspecting.close_view()


@handles_in_inspector
def _dismiss(session: Session, _: str) -> None:
    session.notice = None


@handles
def form(session: Session, name: str) -> None:
    name, _, argument = name.partition(" ")
    is_general = name in GENERAL_FORMS or session.thread_id is None
    session.running.following = session.running.following if is_general else None
    session.form = Form(name, "" if is_general else session.place.snapshot, argument)


@handles
def _undo(session: Session, _: str) -> None:
    jump(session, session.ask(RestoreBranch(session.place.thread)))
