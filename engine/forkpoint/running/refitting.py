"""Makes a recorded outcome fit the call that it now answers, which has its own id and its own history."""

import ast
import contextlib
import json
import typing
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command, Send

from forkpoint.graphs import code
from forkpoint.messages import chat


@dataclass(frozen=True)
class Refit:
    old_id: str | None
    new_id: str | None
    saw: Mapping[str, Any]
    """The state that the recorded tool saw."""
    sees: Mapping[str, Any]

    def __call__(self, outcome: Any) -> Any:
        """The outcome must be the caller's own."""
        if isinstance(outcome, list):
            return [*map(self, outcome)]
        if isinstance(outcome, Command):
            goto = outcome.goto
            if isinstance(goto, list | tuple):
                goto = [Send(g.node, self._update(g.arg)) if isinstance(g, Send) else g for g in goto]
            # A `ToolNode` tests for this very object.
            graph = Command.PARENT if outcome.graph == Command.PARENT else outcome.graph
            return replace(outcome, graph=graph, update=self._update(outcome.update), goto=goto)
        return self._message(outcome)

    def _message(self, item: Any) -> Any:
        if self.old_id == self.new_id or self.new_id is None:
            return item
        if isinstance(item, ToolMessage) and item.tool_call_id == self.old_id:
            fresh = item.id and str(uuid.uuid4())
            return item.model_copy(update={"tool_call_id": self.new_id, "id": fresh})
        if isinstance(item, dict) and chat.fields_of(item) and item.get("tool_call_id") == self.old_id:
            return item | {"tool_call_id": self.new_id}
        if isinstance(item, AIMessage):
            calls = [c | {"id": self.new_id} if c["id"] == self.old_id else c for c in item.tool_calls]
            return item.model_copy(update={"tool_calls": calls})
        return item

    def _update(self, update: Any) -> Any:
        if isinstance(update, list):
            return self._chat("messages", update)
        if not isinstance(update, dict):
            return update
        hands_back = any(self._shared(key, value) for key, value in update.items())
        return {key: self._value(key, value, hands_back) for key, value in update.items()}

    def _value(self, key: str, value: Any, hands_back: bool) -> Any:
        if isinstance(value, list) and any(map(chat.fields_of, value)):
            return self._chat(key, value)
        is_unchanged = hands_back and key in self.saw and key in self.sees and self.saw[key] == value
        return self.sees[key] if is_unchanged else self._message(value)

    def _shared(self, key: str, value: Any) -> int:
        """How many messages at the start are those that the tool saw. A handoff passes them all on."""
        saw = self.saw.get(key)
        if not isinstance(value, list) or not isinstance(saw, list):
            return 0
        pairs = enumerate(zip(value, saw, strict=False))
        differing = (n for n, (a, b) in pairs if not chat.fields_of(a) or chat.read(a) != chat.read(b))
        return next(differing, min(len(value), len(saw)))

    def _chat(self, key: str, messages: list[Any]) -> list[Any]:
        shared, now = self._shared(key, messages), self.sees.get(key)
        if not shared or not isinstance(now, list):
            return [*map(self._message, messages)]
        return [*now[: len(now) - len(self.saw[key]) + shared], *map(self._message, messages[shared:])]


def as_returned(tool: BaseTool, outcome: Any, message: Any, *, is_bare: bool) -> Any:
    """What a node that calls the tool itself gets, when only the node's writes were recorded.

    `is_bare` says that it passed just the arguments, and so expects a value and no message.
    """
    function = code.function_of(tool)
    if outcome is not message and "Command" in code.names_of(function):
        return _as_one_command(outcome)
    read = chat.read(message)
    if not is_bare or read is None:
        return message
    content = message.content if isinstance(message, BaseMessage) else read.text
    if not isinstance(content, str):
        return content
    returns = getattr(function, "__annotations__", {}).get("return", typing.Any)
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, RecursionError):
            value = parse(content)
            if isinstance(value, str) or returns not in (str, "str"):
                return value
    return content


def _as_one_command(outcome: Any) -> Any:
    if not isinstance(outcome, list):
        return outcome
    update: dict[str, Any] = {}
    goto: list[Any] = []
    for part in outcome:
        if isinstance(part, Command):
            update |= part.update if isinstance(part.update, dict) else {}
            goto += part.goto if isinstance(part.goto, list) else []
        else:
            update.setdefault("messages", []).append(part)
    return Command(update=update, goto=goto)
