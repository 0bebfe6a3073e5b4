"""Narrowing the list of threads, by a figure of the overview or by a filter on offer."""

from forkpoint_ui.page.events.registry import handles
from forkpoint_ui.page.session import Session


@handles
def _filter(session: Session, search: str) -> None:
    session.browsing.search_for(search)


@handles
def _open_at(session: Session, place: str) -> None:
    """`place` is a snapshot's id or nothing, a space, and the thread's id."""
    snapshot_id, _, thread_id = place.partition(" ")
    session.open_thread(thread_id, snapshot_id)


@handles
def _offer_filters(session: Session, _: str) -> None:
    session.browsing.offers_filters = not session.browsing.offers_filters


@handles
def _longer_overview(session: Session, _: str) -> None:
    session.browsing.overview_rows *= 3
