"""Tool nodes that the user wrote, where the rule cannot be kept call by call."""

from collections.abc import Callable, Sequence
from typing import Any

from langgraph.types import Command

from forkpoint.graphs.program import Graph, Program
from forkpoint.messages import calls
from forkpoint.running.calls import due_to, values_of
from forkpoint.running.gate import Gate, Request, Ruling
from forkpoint.running.scope import Passage, Scope

_FROM_A_WRONG_VALUE = (AttributeError, TypeError, LookupError, ValueError)


class OwnToolNodes:
    def __init__(self, program: Program, gate: Gate) -> None:
        self._program, self._gate = program, gate

    def admit(self, scope: Scope) -> Passage | None:
        """A node whose tools are plain functions is replayed, held or let run as a whole."""
        body = scope.task.body
        if self._gate.allows_all or not (due := due_to(scope)) or not self._is(calls.answers_by_hand, body):
            return None
        if not self._is(calls.runs_functions, body):
            # It may only pass the calls on. What it answered itself before, it does not do again.
            if recorded := self._gate.recorded(scope, due, as_answered=True):
                self._replay(scope, recorded)
            return None
        rulings = self._gate.rule(scope, [Request(call, body) for call in due], 1, whole=True, as_one=True)
        if all(ruling.result and ruling.result.message is not None for ruling in rulings):
            self._replay(scope, rulings)
        return Passage(scope, Ruling(due[0], 0, None))

    def _is(self, kind: Callable[[Program, Graph, str], bool], body: Any) -> bool:
        return any(
            kind(self._program, graph, name)
            for _, graph in self._program.graphs
            for name, node in graph.nodes.items()
            if node.bound is body
        )

    def replays_instead(self, scope: Scope, error: Exception | None = None) -> bool:
        """Whether the node, which has run, is to give its recorded output after all.

        It got stand-ins that were worked out from its own messages. If it does not make the same messages
        of them, they were not what its tools had returned, and all else that it made of them is wrong.
        """
        stand_ins = scope.calls.stand_ins
        if scope.is_held or not stand_ins or (error and not isinstance(error, _FROM_A_WRONG_VALUE)):
            return False
        if {call.id for call in due_to(scope)} != stand_ins.keys():
            return False
        written, recorded = _results([*scope.task.writes]), _results([*scope.calls.messages.values()])
        if not error and recorded.items() <= written.items():
            return False
        self._replay(scope, [stand_ins[call.id] for call in due_to(scope)])
        return True

    def _replay(self, scope: Scope, rulings: Sequence[Ruling]) -> None:
        given = scope.task.input
        keys = {each.call.id: each.key for each in calls.latest(values_of(given))}
        output = []
        for ruling in rulings:
            outcome, _ = self._gate.refit(ruling, lambda: values_of(given))
            for part in outcome if isinstance(outcome, list) else [outcome]:
                update = [part] if isinstance(given, list) else {keys.get(ruling.call.id, "messages"): [part]}
                output.append(part if isinstance(part, Command) else Command(update=update))
        scope.task.give_output(output)
        self._gate.mark(scope)


def _results(values: Sequence[Any]) -> dict[str | None, tuple[str, bool]]:
    read = (message for message, _ in calls.messages_in(values) if message.role == "tool")
    return {message.call_id: (message.text, message.failed) for message in read}
