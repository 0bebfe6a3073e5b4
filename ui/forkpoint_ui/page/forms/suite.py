"""Saves what a check ran as a suite."""

import os
from pathlib import Path

import streamlit as st

from forkpoint.service.requests.suites import OfferSuite, SaveSuite
from forkpoint_ui.page.check_desk import desk_of
from forkpoint_ui.page.forms import fields, sheet
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.forms.sharing import ENCRYPT
from forkpoint_ui.page.markup import button, note
from forkpoint_ui.page.panes import suite
from forkpoint_ui.page.session import Form, Session

_SUGGESTED = "tests/recorded.suite.json"


def draw(session: Session, form: Form) -> None:
    desk, row = desk_of(session), fields.actions()
    saving = row.container(width="content")
    with row:
        fields.say("to-check", button("‹ All results", "form", "check", look="roomy"))
    if not desk.state:
        fields.say("suite", note("A suite holds the tasks of a check, so run one first.", "warn"))
        return
    offer = session.ask(OfferSuite(desk.check))
    if offer.refusal:
        fields.say("suite", note(offer.refusal, "warn"))
        return
    fields.say("suite", suite.about(desk.state, is_stale=desk.is_stale(session)))
    typed = fields.line("File", form.key("path"), _SUGGESTED, placeholder=_SUGGESTED).strip()
    path = Path(os.path.expanduser(typed or _SUGGESTED)).absolute()
    if sheet.current().is_new:
        desk.saved = None
    exists = os.path.isfile(path) and not (desk.saved and desk.saved.path == str(path))
    fields.say(
        "replaced", note("This file exists. If it is a suite, it is replaced.", "warn") if exists else None
    )
    differs = any(group.outcome == "different" for group in desk.state.groups)
    accept = st.checkbox("Accept today's outputs", differs, key=form.key("accept", desk.check), **KEPT)
    fields.say("accepted", suite.expectation(accept=accept, differs=differs))
    way = None
    if offer.is_encrypted:
        way = st.radio("These threads are encrypted. The file will be", [*ENCRYPT], None, key=form.key("how"))
    if saving.button("Save the suite", type="primary", key="save", disabled=offer.is_encrypted and not way):
        desk.saved = None
        request = SaveSuite(desk.check, str(path), accept, ENCRYPT[way] if way else None, desk.compared)
        with sheet.beside(form.key("path")), st.spinner("Writing the suite"):
            desk.saved = session.ask(request)
        sheet.show("say-suite-saved")
        st.rerun()
    if desk.saved:
        project = session.project
        name = session.graph if len(project.graphs) > 1 else None
        fields.say("suite-saved", suite.saved(desk.saved, project.given, name))
