"""Opening a check of many threads, reading its results, and changing what it allows and ignores."""

import json
from dataclasses import replace

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Folds
from forkpoint.service.requests.checking import FollowCheck, VariantPlace
from forkpoint.service.requests.playground import FollowVariants
from forkpoint_ui.page.check_desk import desk_of
from forkpoint_ui.page.events.navigating import form, show
from forkpoint_ui.page.events.registry import handles
from forkpoint_ui.page.forms import playground
from forkpoint_ui.page.session import Session


@handles
def _check_threads(session: Session, search: str) -> None:
    desk = desk_of(session)
    desk.choose(replace(desk.choice, search=search, variant=None))
    form(session, "check")


@handles
def _check_variant(session: Session, variant: str) -> None:
    desk, call = desk_of(session), playground.desk_of(session).call
    shown = session.ask(FollowVariants(call, variant)).shown
    search = desk.choice.search if desk.is_chosen else session.browsing.search
    desk.choose(replace(desk.choice, search=search, variant=VariantPlace(call, variant)))
    desk.variant_change = shown.changed if shown else ""
    form(session, "check")


@handles
def _check_playground(session: Session, _: str) -> None:
    if variant := desk_of(session).choice.variant:
        session.open_thread(variant.call.place.thread, variant.call.place.snapshot)
        form(session, f"playground {variant.call.number}")
        playground.desk_of(session).shown = variant.variant


@handles
def _check_code(session: Session, _: str) -> None:
    desk = desk_of(session)
    desk.choose(replace(desk.choice, variant=None))


@handles
def _check_allow(session: Session, tool: str) -> None:
    desk_of(session).allow(tool)


@handles
def _check_ignore(session: Session, path: str) -> None:
    desk = desk_of(session)
    desk.ignore(path)
    if state := desk.follow(session):
        session.tell(f"The check now ignores `{path}`: {state.summary}.", "good")


@handles
def _verdict(session: Session, which: str) -> None:
    part, number = json.loads(which)
    desk = desk_of(session)
    groups = session.ask(FollowCheck(desk.check, Folds(is_whole=True))).groups
    desk.rows = next((group.rows for group in groups if group.part == part), ())
    _neighbour_verdict(session, str(number))


@handles
def _neighbour_verdict(session: Session, number: str) -> None:
    desk, folds = desk_of(session), session.folds
    row = next((each for each in desk.rows if each.number == int(number)), None)
    if row is None:
        raise ForkpointError("That result is no longer in this group. Pick it from the results again.")
    session.open_thread(row.place.thread, row.place.snapshot)
    # The results stay as far unfolded as they were.
    session.inspecting.folds, desk.opened = folds, row.number
    show(session, "check")
