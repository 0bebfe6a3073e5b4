"""Check many threads: pick recorded tasks, see what they would cost, run them, and read the results."""

import concurrent.futures
import contextlib
from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from forkpoint.errors import ForkpointError, MissingSettingsError
from forkpoint.service.requests.checking import (
    CheckChoice,
    CheckForecast,
    CheckState,
    FollowCheck,
    OfferCheck,
    StartCheck,
    StopCheck,
)
from forkpoint.service.requests.threads import Lack, WhatLacks
from forkpoint_ui.page import components
from forkpoint_ui.page.check_desk import CheckDesk, Counting, desk_of
from forkpoint_ui.page.forms import check_fields, fields, sheet
from forkpoint_ui.page.markup import note
from forkpoint_ui.page.panes import checking, needs
from forkpoint_ui.page.session import Form, Session
from forkpoint_ui.wording import counted

_QUICK_SECONDS, _POLL_SECONDS = 0.3, 0.5
_START_WIDTH = 170


def _take_up(session: Session, desk: CheckDesk, latest: str) -> None:
    """A tab that has just been opened or reloaded shows the engine's newest check."""
    if latest and not desk.check:
        state = session.ask(FollowCheck(latest))
        desk.begin(latest)
        if not desk.is_chosen:
            desk.choose(state.choice)
            desk.setup = state.setup
    if not desk.is_chosen:
        desk.choose(replace(desk.choice, search=session.browsing.search))


def _choice(desk: CheckDesk) -> CheckChoice:
    return replace(desk.choice, nodes=()) if desk.choice.variant else desk.choice


def _results_of_choice(desk: CheckDesk) -> CheckState | None:
    """None if the fields have changed since the last check."""
    return desk.state if desk.state and desk.state.choice == _choice(desk) else None


def _results(session: Session, desk: CheckDesk) -> None:
    """While the check runs, only this part is drawn again."""
    was_running, is_stale = desk.is_running, desk.state is not None and desk.is_stale(session)

    @st.fragment(run_every=_POLL_SECONDS if was_running else None)
    def results() -> None:
        if was_running and session.drawing.is_drawn:
            # The poll meets the same fault, and has the page say so.
            with contextlib.suppress(ForkpointError):
                desk.follow(session)
            if not desk.is_running:
                st.rerun()
        if desk.state is None:
            components.pane("check-results", checking.introduction())
            return
        shown = checking.results(
            desk.state, desk.opened, is_gone=desk.is_gone, is_stale=is_stale, choice=_choice(desk)
        )
        components.pane("check-results", shown, awaits_clicks=True)

    results()


def _lack(session: Session) -> Lack | None:
    """What a run in the open thread would lack. A check of its like then lacks that too."""
    return session.recall(WhatLacks(session.place)) if session.thread_facts.has_steps else None


def _counting(session: Session, desk: CheckDesk) -> Counting:
    """New threads are taken in when the form is opened, and not under the user's eyes."""
    conditions = _choice(desk), session.status.generation, session.graph_facts.allowed_tools, _lack(session)
    last = desk.counting
    if last and last.conditions == conditions:
        has_failed = last.forecast.done() and last.forecast.exception() is not None
        if not (sheet.current().is_new and (has_failed or last.listing != session.pulse.listing)):
            return last
    desk.counting = counting = Counting(session, _choice(desk), conditions)
    concurrent.futures.wait([counting.forecast], _QUICK_SECONDS)
    return counting


def _forecast(session: Session, counting: Counting, said: Sequence[str]) -> CheckForecast | None:
    """None while it is being made, or if the choice is refused."""
    is_ready = counting.forecast.done()

    @st.fragment(run_every=None if is_ready else _POLL_SECONDS)
    def wait() -> None:
        if counting.forecast.done() and session.drawing.is_drawn:
            st.rerun()
        fields.say("check-forecast", checking.counting(*counting.progress))

    if not is_ready:
        wait()
        return None
    try:
        coming = counting.forecast.result()
    except ForkpointError as error:
        # Values that are typed into the page serve one thread, so only the store is offered here.
        lack = _lack(session) if isinstance(error, MissingSettingsError) else None
        store = needs.note_on(lack) if lack and not lack.has_values else None
        fields.say("check-forecast", store or note(str(error), "error"))
        return None
    fields.say("check-forecast", checking.forecast(coming, said))
    return coming


def _dock(session: Session, desk: CheckDesk, ignore_key: str) -> None:
    place, row = sheet.current().dock.container(key="check-outlook"), fields.actions()
    if desk.is_running:
        # Stop never lies where the next check is started, or a late click on it would pay for another.
        row.button("Checking…", key="checking", disabled=True, width=_START_WIDTH)
        if row.button("Stop", key="cancel"):
            session.ask(StopCheck(desk.check))
            st.rerun()
        return
    counting, same = _counting(session, desk), _results_of_choice(desk)
    with place:
        coming = _forecast(session, counting, same.notes if same else ())
    tasks = coming.tasks if coming else 0
    name = f"Check {counted(tasks, 'task')}" if tasks else "Check"
    starts = row.button(name, type="primary", key="start", disabled=not tasks, width=_START_WIDTH)
    if desk.state and desk.state.groups and not (desk.is_gone or desk.state.choice.variant):
        with row:
            fields.say("to-suite", checking.to_suite())
    # The click that ends the typing must not start calls whose cost has not been on screen.
    if starts and coming and counting.was_shown:
        with sheet.beside(ignore_key):
            check = session.ask(StartCheck(_choice(desk), desk.setup, coming.id))
        desk.begin(check)
        st.rerun()
    counting.was_shown = coming is not None


def draw(session: Session, form: Form) -> None:
    desk = desk_of(session)
    if not session.can_start:
        reason = session.status.read_only or "A check runs your graph, and none is loaded."
        fields.say("no-check", note(reason, "warn"))
        if desk.follow(session):
            _results(session, desk)
        return
    offer = session.ask(OfferCheck())
    _take_up(session, desk, offer.latest)
    ignore_key = check_fields.draw(session, desk, offer)
    desk.follow(session)
    if desk.refusal:
        sheet.current().fault, sheet.current().blamed = desk.refusal, ignore_key
    _results(session, desk)
    if sheet.current().is_new:
        is_back = desk.opened is not None and _results_of_choice(desk)
        sheet.show(checking.OPENED_ROW if is_back else "check-fields")
    _dock(session, desk, ignore_key)
