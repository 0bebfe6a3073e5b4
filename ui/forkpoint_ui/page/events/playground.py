"""Choosing, comparing, reopening and deleting variants, and continuing from one of their replies."""

from forkpoint.service.requests.playground import DeleteVariant, UseSample
from forkpoint_ui.page.events.registry import handles
from forkpoint_ui.page.forms.playground import desk_of, open_branch
from forkpoint_ui.page.session import Session


@handles
def _show_variant(session: Session, variant: str) -> None:
    desk_of(session).shown = variant


@handles
def _compare_variant(session: Session, variant: str) -> None:
    desk_of(session).against = variant


@handles
def _reopen_variant(session: Session, variant: str) -> None:
    desk_of(session).start_from(variant)


@handles
def _delete_variant(session: Session, variant: str) -> None:
    desk = desk_of(session)
    session.ask(DeleteVariant(desk.call, variant))
    if desk.draft.start == variant:
        desk.start_from("")


@handles
def _use_sample(session: Session, which: str) -> None:
    variant, _, index = which.partition(" ")
    open_branch(session, session.ask(UseSample(desk_of(session).call, variant, int(index))))
