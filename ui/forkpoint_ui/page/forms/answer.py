"""Answers to `interrupt()`: decisions for the known formats, and text or JSON for any other."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from forkpoint import NOTHING, Decision, Field, ForkpointError, Question, Review, answer_for, brief, reviews
from forkpoint_ui.page.forms import fields, preview
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.markup import tag
from forkpoint_ui.page.panes.tree import tree
from forkpoint_ui.page.session import Form, Session

_KINDS = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean"}
_TYPES: dict[str, list[type]] = {"text": [str], "integer": [int], "number": [int, float], "boolean": [bool]}


def _field(name: str, schema: Any) -> Field:
    schema = schema if isinstance(schema, dict) else {}
    kind, choices = str(schema.get("type")), schema.get("enum")
    return Field(name, _KINDS.get(kind, "json"), kind, tuple(choices) if isinstance(choices, list) else ())


def _fitting(arguments: dict[str, Any], known: Sequence[Field]) -> dict[str, Any]:
    """Without what the model gave in a wrong type, so that its box asks for the right one."""
    wanted = {field.name: _TYPES[field.kind] for field in known if field.kind in _TYPES}
    return {
        name: value for name, value in arguments.items() if type(value) in wanted.get(name, [type(value)])
    }


def _decision(session: Session, key: str, review: Review) -> Callable[[], Decision]:
    fields.say(
        key, tag("b", review.name), tag("pre.dim", review.description[:2000]), tree(session, key, review.args)
    )
    choice = st.radio(
        "Decision", review.choices, horizontal=True, format_func=str.capitalize, key=f"{key}|choice", **KEPT
    )
    arguments, message = review.args, ""
    if choice == "edit":
        has_parts = isinstance(arguments, dict) and (arguments or review.fields)
        is_flat = has_parts and not st.toggle("JSON", key=f"{key}|whole", **KEPT)
        arguments = (
            fields.named_boxes(f"{key}|arg", _fitting(arguments, review.fields), review.fields)
            if is_flat
            else fields.json_box("arguments", key, arguments)
        )
    elif choice in ("reject", "respond"):
        message = fields.text_box(
            "Reason" if choice == "reject" else "Response, in place of the tool's", f"{key}|{choice}"
        )
    return lambda: Decision(choice, fields.checked(arguments), message)


def _answer(session: Session, key: str, question: Question) -> Callable[[], Any]:
    if asked := reviews(question):
        decisions = [_decision(session, f"{key}|{number}", review) for number, review in enumerate(asked)]
        return lambda: answer_for(question, [decide() for decide in decisions])
    text = (
        "LangGraph kept no record of this question's text." if question.value is NOTHING else question.value
    )
    fields.say(key, tag("pre", text) if isinstance(text, str) else tree(session, key, text, open_to=1))
    schema = question.schema if isinstance(question.schema, dict) else {}
    if schema.get("type") == "boolean":
        value: Any = st.radio("Answer", ("Yes", "No"), horizontal=True, key=f"{key}|yes", **KEPT) == "Yes"
    elif st.toggle("Answer in JSON", key=f"{key}|as json", **KEPT):
        value = fields.json_box("answer", key)
    elif isinstance(schema.get("properties"), dict):
        value = fields.named_boxes(
            f"{key}|part", {}, [_field(*each) for each in schema["properties"].items()]
        )
    else:
        value = fields.value_box(
            "Answer", f"{key}|text", NOTHING, _field("Answer", schema or {"type": "string"})
        )
    return lambda: fields.checked(value)


def draw(session: Session, form: Form) -> None:
    snapshot = session.snapshot
    questions = [question for question in snapshot.questions if question.pending] or snapshot.questions
    builders = {}
    for question in questions[:50]:
        with st.container(border=True):
            before = (
                f" It was answered {brief(question.answer, 200)}." if question.answer is not NOTHING else ""
            )
            fields.say(f"asker {question.id}", tag("b", question.node), tag("span", f" asks.{before}"))
            if question.note:
                fields.say(f"note {question.id}", question.note)
            is_default = question.pending or question is questions[-1]
            if len(questions) == 1 or st.checkbox(
                "Answer this one", is_default, key=form.key(question.id, "now"), **KEPT
            ):
                builders[question.id] = _answer(session, form.key(question.id), question)
    row = fields.actions()
    runs = row.button("Answer and run", type="primary", key="save-and-run")
    if row.button("Save without running", key="save") or runs:
        answers: dict[str | None, Any] = {key: build() for key, build in builders.items()}
        if not answers or any(value is NOTHING for value in answers.values()):
            raise ForkpointError('Give an answer. For an empty one, answer in JSON with "" or null.')
        if runs:
            session.follow(snapshot.launch(None, session.options(), answers=answers))
        else:
            session.open_thread(snapshot.thread, snapshot.with_answers(answers).id)
        preview.done(session, form)
