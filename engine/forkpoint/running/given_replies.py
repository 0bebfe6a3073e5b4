"""The replies that a user gave a node. If it pauses and runs again, it gets them again."""

import hashlib
import threading
from typing import Any

from langchain_core.messages import AIMessage

from forkpoint.history.ledger import Ledger
from forkpoint.history.point import Point
from forkpoint.prompts.prompt import Prompt
from forkpoint.prompts.storing import call_fields
from forkpoint.running.model_calls import Describe, Script
from forkpoint.running.scope import Scope
from forkpoint.sources.rows import Blob, Event
from forkpoint.values.codec import fingerprint

ANSWERED = "answered"
"""The event for a model call that was given a reply, and so was not made."""
QUESTION = "question"
"""The one key of that event which is no field of a `Call`."""


def question_in(prompt: Prompt) -> str:
    """Equal for requests whose messages say the same."""
    return hashlib.sha256(fingerprint([[each.type, each.content] for each in prompt.messages])).hexdigest()


def answered(scope: Scope, asked: Prompt, shown: Prompt, reply: AIMessage) -> dict[str, Any]:
    """The event's value. `shown` is the request that the step is to show."""
    call = {**call_fields(shown), "kind": "model", "node": scope.name, "output": reply}
    return call | {"order": scope.run.recorder.next_order(scope), QUESTION: question_in(asked)}


def note(ledger: Ledger, scope: Scope, blob: Blob) -> None:
    ledger.workspace.record(ledger.thread, Event(_root_id(scope), scope.owner.task.id, ANSWERED, blob))


def _root_id(scope: Scope) -> str:
    return [*scope.chain][-1].task.checkpoint[1]


class GivenReplies(Script):
    def __init__(self, start: Point) -> None:
        """`start` is the root snapshot that the run begins at."""
        self._start, self._lock = start, threading.Lock()
        ledger, events = start.ledger, list[Event]()
        for entry in ledger.ancestry(start.entry):
            events = ledger.layers[0].events(ledger.thread, [ANSWERED], entry.id) if entry.is_fork else []
            if events or not (entry.is_fork and entry.origin and entry.origin.carried):
                break
        self._left = [start.codec.fresh(event.blob) for event in events]
        self._tasks = {event.task_id for event in events}

    def rule(self, scope: Scope, describe: Describe) -> AIMessage | None:
        if not self._left or _root_id(scope) != self._start.entry.id:
            return None
        wanted = scope.name, question_in(describe()[0])
        with self._lock:
            given = next((each for each in self._left if (each["node"], each[QUESTION]) == wanted), None)
            self._left = [each for each in self._left if each is not given]
        if given is None:
            return None
        if scope.owner.task.id not in self._tasks:
            note(self._start.ledger, scope, self._start.codec.dump(given))
        reply: AIMessage = given["output"]
        return reply
