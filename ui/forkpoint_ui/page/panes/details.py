"""The inspector's smaller tabs: state, tasks, calls, store, raw checkpoint and code."""

from collections.abc import Iterator, Sequence
from typing import Any

from markupsafe import Markup

from forkpoint import Call, Snapshot, TaskReport, brief, read_message, write_path
from forkpoint_ui.page.markup import Child, button, clipped, empty, join, more, tag
from forkpoint_ui.page.panes import needs
from forkpoint_ui.page.panes.messages import card
from forkpoint_ui.page.panes.steps import node_name
from forkpoint_ui.page.panes.tree import tree
from forkpoint_ui.page.session import Session


def state(session: Session, snapshot: Snapshot) -> Markup:
    can_edit = needs.can_run(session)

    def tools(at: tuple[Any, ...], value: Any) -> Child:
        path = write_path(at)
        watched = path if at[0].isidentifier() else f"state{path}"
        return [
            button("blame", "blame", path, look="quiet"),
            button("pin", "pin", f"len({watched})" if type(value) is list else watched, look="quiet"),
            button("edit", "form", f"set {path}", look="quiet") if can_edit else None,
        ]

    values, fields = snapshot.peek(), snapshot.fields()
    shown = (
        tree(session, "state", values, snapshot.unpack, open_to=1, tools=tools)
        if values
        else empty("The state is empty.")
    )
    rows = [
        tag("tr", (tag("td", cell) for cell in (f.name, f.type_name, f.channel, f.reducer))) for f in fields
    ]
    heading = tag("tr.dim", (tag("th", name) for name in ("key", "type", "channel", "reducer")))
    is_open = session.is_open("channels")
    switch = (
        button(f"{'▾' if is_open else '▸'} Channels", "flip", "channels", look="quiet.more")
        if fields
        else None
    )
    return join(shown, switch, tag("table", heading, rows) if is_open and fields else None)


def _tasks(session: Session, heading: str, tasks: Sequence[TaskReport]) -> Iterator[Child]:
    size = session.window(heading, 20)
    yield tag("h3", f"{heading} ({len(tasks):,})") if tasks else None
    for number, task in enumerate(tasks[:size]):
        look = "failed" if task.error else "unfinished" if task.output is None else "done"
        facts = {"input": task.input, "output": task.output, "error": task.error}
        head = tag(
            ".line",
            tag("b", node_name(task.node)),
            tag(f"span.badge.{look}", look.replace("unfinished", "no result")),
        )
        known = {name: value for name, value in facts.items() if value is not None}
        yield tag(".message", head, tree(session, f"{heading} {number}", known, open_to=1) if known else None)
    yield more(heading, len(tasks) - size)


def tasks(session: Session, snapshot: Snapshot) -> Markup:
    made, due = snapshot.made_by, snapshot.tasks
    shown = join(_tasks(session, "Made this snapshot", made), _tasks(session, "Run from here", due))
    return shown or empty("No task made this snapshot, and none runs from it.")


def _call(session: Session, part: str, call: Call) -> Iterator[Child]:
    tokens = (
        f"{call.input_tokens:,} in, {call.output_tokens or 0:,} out" if call.input_tokens is not None else ""
    )
    facts = [
        call.node,
        tokens,
        f"{call.seconds:.3f} s" if call.seconds is not None else "from the message's own usage",
    ]
    yield tag(
        ".line",
        tag("span.badge", call.kind),
        tag("b", call.name),
        tag("span.dim.grow", " · ".join(filter(None, facts))),
    )
    if call.kind == "model" and isinstance(call.input, list):
        hidden = max(len(call.input) - 1 - session.window(f"{part} prompt", 6), 0)
        prompt = [
            card(session, f"{part} prompt {n}", message)
            for n, message in enumerate(call.input)
            if n == 0 or n > hidden
        ]
        yield [
            tag("h3", "Prompt"),
            prompt[:1],
            more(f"{part} prompt", hidden, "more of the prompt"),
            prompt[1:],
        ]
    elif call.input is not None:
        yield [
            tag("h3", "Arguments" if call.kind == "tool" else "Prompt"),
            tree(session, f"{part} input", call.input),
        ]
    if call.parameters:
        yield [tag("h3", "Parameters"), tree(session, f"{part} parameters", call.parameters)]
    yield tag("h3", "Error" if call.error else "Reply" if call.kind == "model" else "Result")
    is_message = read_message(call.output) is not None
    yield (
        card(session, f"{part} output", call.output)
        if is_message
        else tree(session, f"{part} output", call.error or call.output)
    )


def calls(session: Session, snapshot: Snapshot) -> Markup:
    found, size = snapshot.calls(), session.window("calls", 8)
    totals = button("Totals by node and branch", "form", "totals", look="link.more")
    if not found:
        if snapshot.step.ours:
            why = "This step made no model or tool call through LangChain."
        else:
            why = "Calls are recorded only for runs made here. Replay the step before to record them."
        return join(empty(why), totals)
    cards = [tag(".message", _call(session, f"call {n}", call)) for n, call in enumerate(found[:size])]
    return join(cards, more("calls", len(found) - size), totals)


def store(session: Session, snapshot: Snapshot) -> Markup:
    size = session.window("store", 50)
    items = snapshot.store(size + 1)
    rows = [
        tag(
            ".message",
            tag(
                ".line",
                tag("code.grow", "/".join((*item.namespace, item.key))),
                tag("span.badge.name", "written here") if item.ours else None,
            ),
            tree(session, f"store {item.namespace} {item.key}", item.value)
            if item.value is not None
            else "deleted",
        )
        for item in items
    ]
    rest = button("Show more", "more", "store", look="link.more") if len(items) > size else None
    return join(rows, rest) or empty(
        "The long-term store is empty. What runs made here write to it stays in the workspace."
    )


def raw(session: Session, snapshot: Snapshot) -> Markup:
    facts = {
        "id": snapshot.id,
        "parent": snapshot.parent_id,
        "time": brief(snapshot.time),
        "next": [*snapshot.next],
    }
    return tree(session, "raw", facts | snapshot.raw(), snapshot.unpack, open_to=1)


def listing(session: Session, part: str, source: str) -> Markup:
    text, rest = clipped(session, part, source) if len(source) > 50_000 else (source, None)
    return tag(".listing", None if rest else button("Copy", "copy"), tag("pre", text), rest)


def code(session: Session, snapshot: Snapshot) -> Markup:
    intro = tag(
        "p.dim",
        "Plain LangGraph that makes this snapshot, given your compiled graph with its checkpointer as graph.",
    )
    return join(intro, listing(session, "code", snapshot.as_python()))
