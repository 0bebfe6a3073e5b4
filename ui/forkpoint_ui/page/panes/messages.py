"""Messages as a readable chat, with each tool call beside its result."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from markupsafe import Markup

from forkpoint import Message, Snapshot, ToolCall, plain, read_message, write_path
from forkpoint_ui.page.markup import Child, button, clipped, empty, join, markdown, more, tag
from forkpoint_ui.page.panes import needs
from forkpoint_ui.page.panes.tree import tree
from forkpoint_ui.page.session import Session

_SHOWN = 12
_INLINE_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=\s]+")


def chat_keys(snapshot: Snapshot) -> list[str]:
    values = snapshot.peek().items()
    return [key for key, v in values if type(v) is list and v and read_message(snapshot.unpack(v[-1]))]


def call_line(session: Session, part: str, call: ToolCall) -> Markup:
    arguments = call.args.items() if isinstance(call.args, dict) else [("arguments", call.args)]
    written = ", ".join(f"{name}={json.dumps(plain(value), ensure_ascii=False)}" for name, value in arguments)
    text, rest = clipped(session, part, written)
    return tag("pre.call", tag("b", call.name), f"({text})", rest)


def _content(session: Session, part: str, message: Message) -> Iterator[Child]:
    for piece in message.parts:
        if piece.kind == "image" and _INLINE_IMAGE.fullmatch(piece.text):
            yield Markup('<img alt="An image in the message" src="{}">').format(piece.text)
        elif piece.kind == "image":
            yield tag("pre.dim", f"image, not loaded: {piece.text[:200]}")
        else:
            yield tag(
                "pre.dim",
                f"{piece.kind}: " if piece.text else f"[{piece.kind}]",
                *clipped(session, f"{part} part", piece.text),
            )
    text, rest = clipped(session, part, message.text)
    is_plain = message.role == "tool" or session.is_open("raw text")
    yield (tag("pre", text) if is_plain else tag(".text", markdown(text))) if text else None
    yield rest


def card(
    session: Session,
    part: str,
    value: Any,
    look: str = "",
    tools: Child = None,
    results: Sequence[Child] = (),
) -> Markup:
    """One message. `results` go under its calls, one for each."""
    message = read_message(value)
    if message is None:
        return tag(".message", tree(session, part, value))
    role = f"{message.role}{f' · {message.name}' * bool(message.name)}{' · failed' * message.failed}"
    head = tag(
        ".line",
        tag("span.role.grow", role),
        tag("span.tools", tools, button("details", "flip", f"{part} details", look="quiet")),
    )
    calls = [
        [call_line(session, f"{part} call {n}", call), results[n : n + 1]]
        for n, call in enumerate(message.calls[:200])
    ]
    details = tree(session, part, value, open_to=1) if session.is_open(f"{part} details") else None
    kind = "human" if message.role == "human" else ""
    return tag(f".message.{kind}.{look}", head, _content(session, part, message), details, calls)


def _chat(
    session: Session, snapshot: Snapshot, key: str, new: Collection[tuple[Any, ...]]
) -> Iterator[Child]:
    items = snapshot.peek()[key]
    start = max(len(items) - session.window(f"chat {key}", _SHOWN), 0)
    read = {n: read_message(snapshot.unpack(items[n])) for n in range(start, len(items))}
    answering = {m.call_id: n for n, m in reversed(read.items()) if m and m.call_id}
    placed: set[int] = set()

    def one(position: int) -> Markup:
        path, message = write_path((key, position)), read[position]
        tools = [button("blame", "blame", path, look="quiet")]
        tools += [button("edit", "form", f"edit {path}", look="quiet")] * needs.can_run(session)
        answers = [answering.get(call.id or "", -1) for call in message.calls] if message else []
        answers = [n if n > position and n not in placed else -1 for n in answers]
        placed.update(answers)
        results = [one(n) if n >= 0 else None for n in answers]
        return card(
            session, path, snapshot.unpack(items[position]), "new" * ((key, position) in new), tools, results
        )

    yield more(f"chat {key}", start, "earlier messages")
    yield from (one(position) for position in read if position not in placed)


def draw(session: Session, snapshot: Snapshot) -> Markup:
    keys = chat_keys(snapshot)
    if not keys:
        return empty("This snapshot holds no messages.")
    new = (
        {change.segments[:2] for change in snapshot.diff() if change.kind != "removed"}
        if snapshot.parent_id
        else set()
    )
    switch = button(
        "Show as Markdown" if session.is_open("raw text") else "Show raw text",
        "flip",
        "raw text",
        look="quiet",
    )
    chats = [[tag("h3", key) if len(keys) > 1 else None, _chat(session, snapshot, key, new)] for key in keys]
    return join(chats, tag(".line", tag("span.grow"), switch))
