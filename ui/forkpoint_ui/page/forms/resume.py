"""Resume as node, where the user gives a node's output; and go to, where they only pick the next node."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from forkpoint import NOTHING, ForkpointError, Snapshot, ToolCall, brief, compose_message
from forkpoint_ui.page.forms import fields, preview
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.panes.steps import node_name
from forkpoint_ui.page.session import Form, Session


def _nodes(snapshot: Snapshot) -> list[str]:
    if not (nodes := snapshot.graph_nodes()):
        raise ForkpointError(f"{snapshot.graph_doubt} So this snapshot can only be read or replayed.")
    return nodes


def _messages(form: Form, snapshot: Snapshot, name: str, node: str) -> Callable[[], list[Any]]:
    calls = [each.call for each in snapshot.upcoming_calls() if each.key == name]
    if calls and (node not in snapshot.nodes or node == form.argument):
        results = [
            (
                call,
                fields.text_box(
                    f"Result of {call.name}({brief(call.args, 80).strip('{}')})", form.key("result", n)
                ),
            )
            for n, call in enumerate(calls)
        ]
        return lambda: [compose_message("tool", text, answers=call) for call, text in results if text]
    role = st.radio(
        "Adds a message from", ("ai", "human", "system"), horizontal=True, key=form.key(name, "role"), **KEPT
    )
    text = fields.text_box("Text of the message", form.key(name, "text"))
    tool, arguments = "", NOTHING
    if role == "ai" and st.toggle("With a tool call", key=form.key(name, "calls"), **KEPT):
        tool = (st.text_input("Tool", key=form.key(name, "tool"), live=True, **KEPT) or "").strip()
        arguments = fields.json_box("arguments", form.key(name), {})
    return lambda: (
        [compose_message(role, text, [ToolCall(tool, fields.checked(arguments) or {})] * bool(tool))]
        * bool(text or tool)
    )


def as_node(session: Session, form: Form) -> None:
    snapshot = session.snapshot
    nodes = _nodes(snapshot)
    nodes += ["__start__"] * ("__start__" in (*snapshot.nodes, *snapshot.next))
    failed = [task.node for task in snapshot.tasks if task.error]
    likeliest = next(
        (node for node in (form.argument, *failed, *snapshot.nodes[::-1], *snapshot.next) if node in nodes),
        nodes[0],
    )
    row = st.container(horizontal=True, vertical_alignment="bottom")
    node = row.selectbox(
        "Node", nodes, nodes.index(likeliest), format_func=node_name, key=form.key("node"), **KEPT
    )
    choices = [*snapshot.graph_nodes(), "__end__"]
    hint = "Where its edges lead"
    onward = row.multiselect(
        "Then go to", choices, format_func=node_name, key=form.key("goto"), placeholder=hint, **KEPT
    )
    as_json = row.toggle("JSON", key=form.key("as json"), **KEPT)
    tasks = {
        task.id: brief(task.input, 80)
        for task in snapshot.tasks
        if task.node == node and task.input is not None
    }
    task = None
    if len(tasks) > 1 and not snapshot.upcoming_calls():
        task = st.selectbox(
            "Task",
            tasks,
            None,
            format_func=tasks.__getitem__,
            key=form.key("task", node),
            placeholder="All of them",
            **KEPT,
        )
    fields.say(
        "resume",
        "The node does not run. Your output goes through the reducers, and its successors come next.",
    )
    known = [field for field in snapshot.fields() if field.name != "previous"]
    is_whole = [field.name for field in known] == ["result"] and len(choices) == 2
    if as_json or is_whole:
        chats, typed = {}, fields.json_box("output", form.key("output"), NOTHING if is_whole else {})
    else:
        chats = {
            field.name: _messages(form, snapshot, field.name, node)
            for field in known
            if field.kind == "messages"
        }
        typed = fields.named_boxes(
            form.key("value"), {}, [field for field in known if field.name not in chats]
        )

    def make(base: Snapshot) -> Snapshot:
        added = {name: messages for name, build in chats.items() if (messages := build())}
        update = None if typed is NOTHING else fields.checked(typed)
        update = update | added if added and isinstance(update, dict) else update
        return base.act_as(
            node, update if update != {} else None, task=task, goto=onward or None, preview=True
        )

    preview.conclude(session, form, make)


def go_to(session: Session, form: Form) -> None:
    node = st.selectbox("Node", _nodes(session.snapshot), key=form.key("node"), **KEPT)
    fields.say("goto", "This node becomes the only one that runs next.")
    preview.conclude(session, form, lambda base: base.goto(node, preview=True))
