"""Values, chats and changes. With a `room`, each long part is cut and names the path that has all of it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from forkpoint.service.requests.commands import ReportedChange, ReportedMessage, ReportedValue


class Room(NamedTuple):
    characters: int
    """Of one value or message."""
    messages: int
    """Of one chat, whose latest are shown."""


def cut(text: str, path: str, room: Room | None) -> str:
    if room is None or len(text) <= room.characters:
        return text
    return f"{text[: room.characters]}… ({len(text):,} characters at path {path})"


def whole_lines(value: ReportedValue) -> list[str]:
    data = json.loads(value.json)
    return (data if data and isinstance(data, str) else json.dumps(data, indent=2, ensure_ascii=False)).split(
        "\n"
    )


def _path_of(key: str) -> str:
    return key if key.isidentifier() else f"[{json.dumps(key, ensure_ascii=False)}]"


def value_lines(key: str, value: Any, room: Room | None) -> list[str]:
    if room:
        return [f"{key}: {cut(json.dumps(value, ensure_ascii=False), _path_of(key), room)}"]
    first, *rest = json.dumps(value, indent=2, ensure_ascii=False).split("\n")
    return [f"{key}: {first}", *rest]


def message_lines(label: str, message: ReportedMessage, path: str, room: Room | None) -> Iterator[str]:
    calls = [f"-> {name}({cut(arguments, path, room)})" for name, arguments in message.calls]
    for number, line in enumerate([*cut(message.text, path, room).splitlines(), *calls] or [""]):
        yield f"{'' if number else label:>6}  {'' if number else message.role:7}| {line}"


def chat_lines(key: str, messages: Sequence[ReportedMessage], room: Room | None) -> Iterator[str]:
    """The first message always shows, since it is the system prompt or the request."""
    yield f"{key}:"
    latest = max(len(messages) - room.messages, 1) if room else 1
    for position, message in enumerate(messages):
        path = f"{_path_of(key)}[{position}]"
        if position == 0 or position >= latest:
            yield from message_lines(f"[{position}]", message, path, room)
        elif position == 1:
            yield f"  … {latest - 1:,} left out, from path {path} on"


def change_data(changes: Sequence[ReportedChange]) -> list[dict[str, Any]]:
    return [
        vars(c) | {"before": json.loads(c.before.json), "after": json.loads(c.after.json)} for c in changes
    ]


def change_lines(changes: Sequence[ReportedChange], room: Room | None = None) -> Iterator[str]:
    def shown(value: ReportedValue, path: str) -> str:
        if room and len(value.brief) > room.characters:
            return f"{value.brief[: room.characters]}… (the rest is at path {path})"
        return value.brief

    for change in changes:
        yield f"{change.path} ({change.kind})"
        if change.kind != "added":
            yield f"  - {shown(change.before, change.path)}"
        if change.kind != "removed":
            yield f"  + {shown(change.after, change.path)}"
