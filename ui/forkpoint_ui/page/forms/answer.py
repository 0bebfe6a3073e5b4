"""Answers to `interrupt()`: decisions for the known formats, and text or JSON for any other."""

import json
import re

import streamlit as st

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.answering import (
    AnswerAndRun,
    AnswerFault,
    CheckAnswers,
    OfferQuestions,
    QuestionOffer,
    ReviewOffer,
    SaveAnswers,
    TypedAnswer,
    TypedDecision,
)
from forkpoint.service.requests.boxes import Boxes, Typed, TypedParts
from forkpoint_ui.page.forms import as_json, fields, preview, sheet
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.markup import more, prose, tag
from forkpoint_ui.page.panes import questions
from forkpoint_ui.page.panes.values import tree
from forkpoint_ui.page.session import Form, Session

_NO_REASON = "Agent Inbox sends this as `ignore`, which has no place for a reason."
_ASKED_AGAIN = "Unless it is answered here too, the new branch asks it again."


def _decision(session: Session, key: str, review: ReviewOffer) -> TypedDecision:
    fields.say(key, tag("b", review.name), tag("pre.dim", review.description), tree(review.shown))
    choices = review.choices
    start = choices.index(review.choice) if review.choice else 0
    choice = st.radio(
        "Decision", choices, start, horizontal=True, format_func=str.capitalize, key=f"{key}|choice", **KEPT
    )
    if choice == "edit":
        switch = as_json.switch("JSON", key, starts_as_json=not review.arguments.parts)
        typed = as_json.sides(session, switch, review.arguments, fields.typed_in_each)
        return TypedDecision(choice, typed, is_by_part=not switch.is_json and not typed.whole)
    if choice == "reject" and not review.takes_reason:
        fields.say(f"{key} reason", _NO_REASON, " To say why, pick Respond." if "respond" in choices else "")
    elif choice in ("reject", "respond"):
        name = "Reason" if choice == "reject" else "Response, in place of the tool's"
        earlier = review.message if choice == review.choice else ""
        return TypedDecision(choice, message=fields.text_area(name, f"{key}|{choice}", earlier))
    return TypedDecision(choice or "")


def _value(session: Session, key: str, question: QuestionOffer) -> TypedParts | None:
    shown = question.shown
    fields.say(key, tag("pre", shown) if isinstance(shown, str) else tree(shown))
    if question.answer is None:
        return as_json.either(session, Boxes(question.as_json, question.parts), key, "Answer in JSON")
    typed: Typed | None
    if question.is_yes_or_no:
        start = int(question.as_json.text == "false")
        is_yes = st.radio("Answer", ("Yes", "No"), start, horizontal=True, key=f"{key}|yes", **KEPT) == "Yes"
        typed = Typed("Answer", "json", json.dumps(is_yes))
    else:
        typed = as_json.single(session, question.answer, question.as_json, key, "Answer in JSON")
    return TypedParts(whole=typed) if typed else None


def _answer(session: Session, key: str, question: QuestionOffer) -> TypedAnswer:
    if not question.reviews:
        return TypedAnswer(question.brief.id, _value(session, key, question))
    decisions = (
        _decision(session, f"{key}|{number}", review) for number, review in enumerate(question.reviews)
    )
    return TypedAnswer(question.brief.id, decisions=tuple(decisions))


def _card(session: Session, form: Form, question: QuestionOffer, *, is_alone: bool) -> TypedAnswer | None:
    brief, key = question.brief, form.key(question.brief.id)
    is_ticked = is_alone or st.session_state.get(f"{key}|now", question.is_meant)
    fields.say(
        f"asker {brief.id}",
        questions.asker(brief),
        tag("span", " asks. " if is_ticked and brief.text else questions.asks(brief)),
        tag("span", f"It was answered: {brief.answer}") if brief.answer else None,
        tag("p.dim", prose(brief.note)) if brief.note else None,
        tag("p.dim", _ASKED_AGAIN) if question.is_asked_again and not is_ticked else None,
    )
    if not is_alone and not st.checkbox("Answer this one", question.is_meant, key=f"{key}|now", **KEPT):
        return None
    return _answer(session, key, question)


def _field_at_fault(form: Form, fault: AnswerFault) -> str | None:
    """Among the question's own, since others may have fields of the same name. None if it is unclear."""
    own = [
        slot for key, slot in sheet.current().slots.items() if key.startswith(form.key(fault.question, ""))
    ]
    named = [
        slot for slot in own if any(re.search(rf"[`. ]{re.escape(p)}[`:]", fault.text) for p in slot.paths)
    ]
    found = named or own
    return found[0].key if len(found) == 1 else None


def _send(session: Session, form: Form, answers: tuple[TypedAnswer, ...], *, runs: bool) -> None:
    if fault := session.ask(CheckAnswers(session.place, answers)):
        with sheet.beside(_field_at_fault(form, fault)):
            raise ForkpointError(fault.text)
    if runs:
        session.follow(session.ask(AnswerAndRun(session.place, answers, session.setup())))
    else:
        saved = session.ask(SaveAnswers(session.place, answers))
        session.open_thread(saved.thread, saved.snapshot)


def draw(session: Session, form: Form) -> None:
    """The form's argument is the id of the question that was clicked, if one was."""
    offers, answers = session.ask(OfferQuestions(session.place, session.folds, form.argument)), []
    for question in offers.shown:
        with st.container(border=True):
            if answer := _card(session, form, question, is_alone=len(offers.shown) == 1):
                answers.append(answer)
    if offers.hidden:
        fields.say("more answers", more("answers", offers.hidden, "more questions"))
    row = fields.actions()
    runs = row.button("Answer and run", type="primary", key="save-and-run")
    if row.button("Save without running", key="save") or runs:
        _send(session, form, tuple(answers), runs=runs)
        preview.done(session, form)
