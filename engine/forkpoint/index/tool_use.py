"""Counts a thread's tool calls, each once, though middleware and enclosing nodes write them again."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from forkpoint.history import state
from forkpoint.history.point import History
from forkpoint.history.timeline import Step, made_of
from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.values.codec import Codec, one_of_many


@dataclass
class Use:
    step: str
    """Where it was first called."""
    calls: int = 0
    failures: int = 0
    failed_step: str | None = None

    def fail(self, step: str) -> None:
        self.failures += 1
        self.failed_step = self.failed_step or step


def _messages(value: Any, codec: Codec) -> Iterator[chat.Message]:
    items = value if type(value) is list and not chat.fields_of(value) else [value]
    return filter(None, (chat.read(codec.thaw(item)) for item in items))


def brought(history: History, step: Step, mark: bytes = b"") -> Iterable[Any]:
    """The values that a step wrote. Where it left no writes, as with `durability="exit"`, its state.

    Writes whose bytes lack the `mark` are not decoded.
    """
    ledger, entry = history.ledger, history.entry(step.id, step.ns)
    parent = ledger.parent(entry)
    if parent is None or not made_of(history, step.id).task_ids or len(ledger.children(parent)) > 1:
        return state.keyed(history.at(entry)).values()
    return [
        one_of_many(history.codec.packed, write.blob)
        for write in ledger.writes(parent)
        if (layout.is_state(write.channel) or write.channel == layout.RETURN)
        and (mark in write.blob[1] or write.blob[0] != "msgpack")
    ]


class ToolCounts:
    def __init__(self) -> None:
        self.uses: dict[str, Use] = {}
        self._names: dict[str | None, str] = {}
        self._seen: set[Hashable] = set()

    def use(self, tool: str, step: str) -> Use:
        return self.uses.setdefault(tool, Use(step))

    def add(self, history: History, step: Step) -> None:
        """Steps come oldest first. What comes with an input was not called in this thread."""
        for value in brought(history, step, b"_call") if step.kind == "loop" else ():
            for message in _messages(value, history.codec):
                if (message.calls or message.failed) and self._is_new(message):
                    self._names |= {call.id: call.name for call in message.calls}
                    if step.nodes != (layout.START,):
                        self._count(message, step.id)

    def _is_new(self, message: chat.Message) -> bool:
        """A message may get its id only after it was first written."""
        likeness = message.call_id, *(call.id for call in message.calls)
        is_new = self._seen.isdisjoint([(message.id, likeness), (None, likeness)])
        self._seen.add((message.id, likeness))
        return is_new

    def _count(self, message: chat.Message, step: str) -> None:
        for call in message.calls:
            self.use(call.name, step).calls += 1
        if message.failed and (tool := self._names.get(message.call_id) or message.name):
            self.use(tool, step).fail(step)
