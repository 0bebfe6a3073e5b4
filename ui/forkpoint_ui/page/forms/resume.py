"""Resume as node, where the user gives a node's output; and go to, where they only pick the next node."""

import streamlit as st

from forkpoint.service.requests.editing import (
    ActAs,
    GoTo,
    NewMessage,
    OfferOutput,
    OutputOffer,
    TypedCall,
    TypedChat,
)
from forkpoint.service.requests.results import OfferResults
from forkpoint_ui.page.forms import as_json, chat, fields, preview
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.panes.steps import node_name
from forkpoint_ui.page.session import Form, Session

_START = "__start__"


def _results(form: Form, calls: list[str]) -> tuple[NewMessage, ...]:
    texts = [fields.text_area(f"Result of {call}", form.key("result", n)) for n, call in enumerate(calls)]
    return tuple(NewMessage("tool", text, answers=n) for n, text in enumerate(texts) if text)


def _messages(form: Form, name: str, calls: list[str]) -> tuple[NewMessage, ...]:
    if calls:
        return _results(form, calls)
    role = st.radio(
        "Adds a message from", ("ai", "human", "system"), horizontal=True, key=form.key(name, "role"), **KEPT
    )
    text = fields.text_area("Text of the message", form.key(name, "text"))
    if role == "ai" and st.toggle("With a tool call", key=form.key(name, "calls"), **KEPT):
        tool = fields.line("Tool", form.key(name, "tool"), live=True).strip()
        arguments = fields.as_whole(chat.NEW_CALL.arguments.whole, form.key(name))
        if tool:
            return (NewMessage(role, text, (TypedCall(None, tool, arguments),)),)
    return (NewMessage(role, text),) if text else ()


def _task(form: Form, offer: OutputOffer, node: str) -> str | None:
    tasks = {task: given for owner, task, given in offer.tasks if owner == node}
    if len(tasks) < 2:
        return None
    picked: str | None = st.selectbox(
        "Task",
        tasks,
        None,
        format_func=tasks.__getitem__,
        key=form.key("task", node),
        placeholder="All of them",
        **KEPT,
    )
    return picked


def as_node(session: Session, form: Form) -> None:
    offer, due = session.ask(OfferOutput(session.place)), session.ask(OfferResults(session.place))
    nodes = [*offer.nodes, _START] if _START in (*offer.made_by, *offer.next) else [*offer.nodes]
    likely = (form.argument, *offer.failed, due.node, *offer.made_by[::-1], *offer.next)
    likeliest = next((node for node in likely if node in nodes), nodes[0])
    row = st.container(horizontal=True, vertical_alignment="bottom")
    node = row.selectbox(
        "Node", nodes, nodes.index(likeliest), format_func=node_name, key=form.key("node"), **KEPT
    )
    choices, hint = [*offer.nodes, "__end__"], "Where its edges lead"
    onward = row.multiselect(
        "Then go to", choices, format_func=node_name, key=form.key("goto"), placeholder=hint, **KEPT
    )
    task = _task(form, offer, node)
    fields.say(
        "resume",
        "The node does not run. Your output goes through the reducers, and its successors come next.",
    )
    if offer.is_whole:
        chats, output = [], fields.as_whole(offer.output.whole, form.key("output"))
    else:
        calls = due.calls if node in (due.node, form.argument, *offer.next) else ()
        chats = [
            TypedChat(name, _messages(form, name, [call for key, call in calls if key == name]))
            for name in offer.chats
        ]
        with row:
            switch = as_json.switch("JSON", form.key("output"))
        output = as_json.sides(session, switch, offer.output, fields.typed_in_each)
    preview.conclude(session, form, ActAs(node, output, tuple(chats), task=task, goto=tuple(onward)))


def go_to(session: Session, form: Form) -> None:
    node = st.selectbox("Node", session.ask(OfferOutput(session.place)).nodes, key=form.key("node"), **KEPT)
    fields.say("goto", "This node becomes the only one that runs next.")
    preview.conclude(session, form, GoTo(node))
