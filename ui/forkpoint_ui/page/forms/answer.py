"""Answers to `interrupt()`: decisions for the known formats, and text or JSON for any other."""

import json

import streamlit as st

from forkpoint.service.requests.answering import (
    AnswerAndRun,
    OfferQuestions,
    QuestionOffer,
    ReviewOffer,
    SaveAnswers,
    TypedAnswer,
    TypedDecision,
)
from forkpoint.service.requests.boxes import Box, Typed, TypedParts
from forkpoint_ui.page.forms import fields, preview
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.markup import tag
from forkpoint_ui.page.panes.values import tree
from forkpoint_ui.page.session import Form, Session

_AS_JSON = Box("answer", "json")


def _decision(key: str, review: ReviewOffer) -> TypedDecision:
    fields.say(key, tag("b", review.name), tag("pre.dim", review.description), tree(review.shown))
    choice = st.radio(
        "Decision", review.choices, horizontal=True, format_func=str.capitalize, key=f"{key}|choice", **KEPT
    )
    if choice == "edit":
        boxes = review.arguments
        if boxes.parts and not st.toggle("JSON", key=f"{key}|whole", **KEPT):
            return TypedDecision(choice, fields.by_part(boxes.parts, f"{key}|arg"), is_by_part=True)
        return TypedDecision(choice, fields.as_whole(boxes.whole, key))
    if choice in ("reject", "respond"):
        name = "Reason" if choice == "reject" else "Response, in place of the tool's"
        return TypedDecision(choice, message=fields.text_area(name, f"{key}|{choice}"))
    return TypedDecision(choice)


def _value(key: str, question: QuestionOffer) -> TypedParts | None:
    shown = question.shown
    fields.say(key, tag("pre", shown) if isinstance(shown, str) else tree(shown))
    typed: Typed | None
    if question.is_yes_or_no:
        is_yes = st.radio("Answer", ("Yes", "No"), horizontal=True, key=f"{key}|yes", **KEPT) == "Yes"
        typed = Typed("Answer", "json", json.dumps(is_yes))
    elif st.toggle("Answer in JSON", key=f"{key}|as json", **KEPT):
        typed = fields.typed(_AS_JSON, key)
    elif question.answer:
        typed = fields.typed(question.answer, f"{key}|text")
    else:
        return fields.by_part(question.parts, f"{key}|part")
    return TypedParts(whole=typed) if typed else None


def _answer(key: str, question: QuestionOffer) -> TypedAnswer:
    if not question.reviews:
        return TypedAnswer(question.id, _value(key, question))
    decisions = (_decision(f"{key}|{number}", review) for number, review in enumerate(question.reviews))
    return TypedAnswer(question.id, decisions=tuple(decisions))


def draw(session: Session, form: Form) -> None:
    questions, answers = session.ask(OfferQuestions(session.place, session.folds)), []
    for question in questions:
        with st.container(border=True):
            before = f" It was answered {question.earlier_answer}." if question.earlier_answer else ""
            fields.say(f"asker {question.id}", tag("b", question.node), tag("span", f" asks.{before}"))
            if question.note:
                fields.say(f"note {question.id}", question.note)
            is_default = question.is_pending or question is questions[-1]
            if len(questions) == 1 or st.checkbox(
                "Answer this one", is_default, key=form.key(question.id, "now"), **KEPT
            ):
                answers.append(_answer(form.key(question.id), question))
    row = fields.actions()
    runs = row.button("Answer and run", type="primary", key="save-and-run")
    if row.button("Save without running", key="save") or runs:
        if runs:
            session.follow(session.ask(AnswerAndRun(session.place, tuple(answers), session.setup())))
        else:
            saved = session.ask(SaveAnswers(session.place, tuple(answers)))
            session.open_thread(saved.thread, saved.snapshot)
        preview.done(session, form)
