"""The playground: change a model request on the left, and see and use its replies on the right."""

import re
from dataclasses import dataclass

import streamlit as st

from forkpoint.errors import ForkpointError, GoneError
from forkpoint.service.records import Place
from forkpoint.service.requests.playground import (
    CallPlace,
    FollowVariants,
    OfferPrompt,
    PromptOffer,
    PromptReview,
    ReviewPrompt,
    StartSampling,
    StopSampling,
    TypedPrompt,
    UseTypedReply,
    VariantList,
)
from forkpoint.service.requests.prompts import ReadPrompt
from forkpoint_ui.page.forms import chat, fields, playground_request, sheet
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.forms.playground_request import Draft
from forkpoint_ui.page.panes import playground
from forkpoint_ui.page.session import Form, Session

_TABS, _TABS_KEY = ("Replies", "Diff", "Type a reply"), "reply-tabs"
_SAMPLES = 10


@dataclass
class Desk:
    """What one tab has open in the playground of one request."""

    call: CallPlace
    draft: Draft
    shown: str = ""
    against: str = ""
    drafts: int = 0
    turns_to_replies: bool = False

    def start_from(self, variant: str) -> None:
        self.drafts += 1
        self.draft = Draft(f"{self.draft.key.rpartition('|')[0]}|{self.drafts}", variant)


def desk_of(session: Session) -> Desk:
    form = session.form
    if form is None or form.name != "playground":
        raise ForkpointError("The playground has been closed. Open it again from the Prompt tab.")
    number = int(form.argument) if form.argument.isdecimal() else 0
    call, key = CallPlace(Place(session.place.thread, form.snapshot_id), number), form.key(session.thread_id)
    desk: Desk = st.session_state.setdefault(f"{key}|desk", Desk(call, Draft(f"{key}|0")))
    return desk


def open_branch(session: Session, made: Place) -> None:
    session.open_thread(made.thread, made.snapshot)
    session.inspecting.tab = "changes"


def _typed_reply(session: Session, form: Form, desk: Desk, offer: PromptOffer) -> None:
    uses = st.button("Continue from the typed reply", key="confirm")
    fields.say("typed-reply", "The node's own parsing, middleware and routers run on it, on a new branch.")
    reply = chat.single(session, form.key(session.thread_id, "reply"), offer.reply, "reply")
    if uses:
        try:
            open_branch(session, session.ask(UseTypedReply(desk.call, reply)))
        except ForkpointError as error:
            sheet.refuse(error)
        else:
            st.rerun()


def _sample(session: Session, desk: Desk, typed: TypedPrompt, count: int, review: PromptReview) -> None:
    if not review.fault:
        try:
            desk.shown, desk.turns_to_replies = session.ask(StartSampling(desk.call, typed, count)), True
        except ForkpointError as error:
            sheet.refuse(error)
            return
    elif named := re.search(r"`([^`]+)`", review.fault):
        desk.draft.wanted = named[1]
    st.rerun()


def _dock(session: Session, desk: Desk, typed: TypedPrompt, found: VariantList) -> PromptReview:
    status, row = sheet.current().dock.container(key="sampling"), fields.actions()
    # Never disabled: the click that ends the typing may also be the one that makes the form valid.
    samples = row.button("Sample", type="primary", key="start")
    plain = {"label_visibility": "collapsed", "width": 130}
    count = int(row.number_input("Samples", 1, 1000, _SAMPLES, key="samples", **KEPT | plain))
    review = session.ask(ReviewPrompt(desk.call, typed, count, session.folds))
    with row:
        fields.say("forecast", playground.forecast(review))
    if found.asked and row.button("Stop", key="stop"):
        session.ask(StopSampling(desk.call))
        st.rerun()
    row.button("Reset", key="reset", type="tertiary", on_click=desk.start_from, args=("",))
    with status:
        fields.say("changed", playground.status(review))
    sheet.current().fault = review.fault
    if samples:
        _sample(session, desk, typed, count, review)
    return review


def _offer(session: Session, desk: Desk) -> PromptOffer | None:
    try:
        return session.ask(OfferPrompt(desk.call, desk.draft.start))
    except GoneError:
        # The variant that the fields began from was deleted in another tab.
        desk.start_from("")
        return session.ask(OfferPrompt(desk.call))


def draw(session: Session, form: Form) -> None:
    desk = desk_of(session)
    offer = _offer(session, desk)
    if offer is None:
        failure = session.ask(ReadPrompt(desk.call.place)).failure
        fields.say("unbuilt", playground.unbuilt(form.snapshot_id, failure))
        return
    found = session.ask(FollowVariants(desk.call, desk.shown, desk.against, session.folds))
    with st.container(key="playground"):
        left, right = st.container(key="asked"), st.container(key="answered")
    with left:
        typed = playground_request.draw(session, desk.call, desk.draft, offer)
    if desk.turns_to_replies:
        st.session_state[_TABS_KEY], desk.turns_to_replies = _TABS[0], False
        sheet.show("answered")
    replies, diff, typing = right.tabs(_TABS, key=_TABS_KEY, on_change="rerun")
    review = _dock(session, desk, typed, found)
    with replies:
        fields.say("replies", playground.replies(found, is_rebuilt=offer.is_rebuilt))
    with diff:
        fields.say("diff", playground.typed_change(review))
    with typing:
        _typed_reply(session, form, desk, offer)
