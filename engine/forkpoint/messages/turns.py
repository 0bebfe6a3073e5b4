"""Where a tool node finds its calls: in the `Send` that starts it, or at the end of a chat."""

from typing import Any, NamedTuple

from forkpoint.messages import chat
from forkpoint.messages.chat import ToolCall
from forkpoint.pregel import layout
from forkpoint.values.plain import Thaw


class Turn(NamedTuple):
    calls: tuple[ToolCall, ...]
    answered: list[str | None]
    """The call id of each result that follows."""


def sent(argument: Any) -> list[ToolCall]:
    """The calls in a `Send`'s argument."""
    return [ToolCall(call["name"], call["args"], call["id"]) for call in layout.sent_calls(argument)]


def last_turn(value: Any, thaw: Thaw, *, of_the_model: bool = False) -> Turn:
    """The calls of a chat's last message that is no result. A value that is no chat has none.

    `of_the_model` also looks past what people have said since, as a `ToolNode` does.
    """
    answered: list[str | None] = []
    for item in reversed(value) if isinstance(value, list) else ():
        message = chat.read(thaw(item))
        if message is None:
            break
        if message.role == "tool":
            answered.append(message.call_id)
        elif message.calls or message.role == "ai" or not of_the_model:
            return Turn(message.calls, answered)
    return Turn((), answered)
