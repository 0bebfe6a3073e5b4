"""The rule for tools: each call of a run answers from the recording, runs, or is held."""

import threading
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.history import state
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import Point
from forkpoint.messages import calls
from forkpoint.messages.chat import ToolCall
from forkpoint.pregel import layout
from forkpoint.running import results, upcoming
from forkpoint.running.permission import EVERY_TOOL, Entered, Permission, approved_at
from forkpoint.running.recording import Recording
from forkpoint.running.refitting import Refit
from forkpoint.running.results import Caller, Result
from forkpoint.running.scope import Scope
from forkpoint.sources.rows import Event
from forkpoint.values.codec import fingerprint
from forkpoint.values.plain import plain
from forkpoint.values.secrets import scrub
from forkpoint.workspace.redacting import redacted


@dataclass(frozen=True)
class Request:
    call: ToolCall
    tool: Any = None
    """Or the node, if its tools are plain functions."""
    may_ask: bool = True
    """Whether an answer to its task's questions can change its outcome."""
    beside: Sequence[ToolCall] = ()
    """The calls that its node, which makes them one by one, is there to make."""


@dataclass(frozen=True)
class Ruling:
    call: ToolCall
    turn: int
    """How many equal calls its task had made before."""
    result: Result | None
    """None if it runs."""


class Gate:
    def __init__(
        self, ledger: Ledger, start: Point | None, permission: Permission, secrets: Sequence[str]
    ) -> None:
        """`start` is the root snapshot that the run begins at, in a history that nothing else refreshes."""
        self._ledger, self._start, self._permission, self._secrets = ledger, start, permission, secrets
        self._entered, self._run = Entered(start if permission.enters else None), uuid.uuid4().hex
        if start and permission.trusts_answers:
            permission.approved = approved_at(start)
        self._lock = threading.RLock()
        self._lanes: dict[str, list[Caller]] = {}
        """The caller of each call that this run has made, by signature."""
        self._before: dict[tuple[str, Caller], list[Result]] = {}
        self._turns: Counter[tuple[Scope, int, str]] = Counter()
        self._rulings: dict[tuple[str, str, int], Ruling] = {}
        """So that a node which its retry policy runs again gets the same."""

    @property
    def allows_all(self) -> bool:
        return EVERY_TOOL in self._permission.always

    def rule(
        self, scope: Scope, requests: Sequence[Request], attempt: int, *, whole: bool, as_one: bool = False
    ) -> list[Ruling]:
        """`whole` says that these are all the calls of a tool node. If one is held, none of them runs.

        `as_one` says that if one of them runs, all do.
        """
        with self._lock:
            rulings = self._rulings_for(scope, requests, attempt, whole=whole)
            if as_one and not all(ruling.result for ruling, _ in rulings):
                overrides = self._permission.overrides
                rulings = [(replace(ruling, result=None), overrides(ruling.call)) for ruling, _ in rulings]
            is_answered = any(each.task.answers for each in scope.chain)
            held = [
                ruling.call
                for request, (ruling, is_settled) in zip(requests, rulings, strict=True)
                if not is_settled
                and not self._permission.lets_run(ruling.call, request.tool, is_answered=is_answered)
            ]
            if held:
                self._note_held(scope, [ruling.call for ruling, is_settled in rulings if not is_settled])
                raise scope.hold(*(scrub(calls.needs(call), self._secrets) for call in held))
            return [self._made(scope, ruling, attempt) for ruling, _ in rulings]

    def recorded(
        self, scope: Scope, wanted: Sequence[ToolCall], *, as_answered: bool = False
    ) -> list[Ruling] | None:
        """For a node that is not to run: a result for every call, or else None.

        With `as_answered`, only if its questions have the answers they had, and no call is to run for real.
        """
        with self._lock:
            found = self._from_recording(
                scope, [Request(call, may_ask=as_answered) for call in wanted], wanted
            )
            is_unasked = any(result and result.answers for result in found) and not scope.task.answers
            if None in found or (
                as_answered and (is_unasked or any(map(self._permission.overrides, wanted)))
            ):
                return None
            return [
                self._made(scope, Ruling(*each), 1)
                for each in zip(wanted, _turns(wanted), found, strict=True)
            ]

    def _rulings_for(
        self, scope: Scope, requests: Sequence[Request], attempt: int, *, whole: bool
    ) -> list[tuple[Ruling, bool]]:
        """Each with whether it is settled: recorded, or to run whatever the recording has."""
        wanted, permission = [request.call for request in requests], self._permission
        is_alone = whole and len(requests) == 1
        real = [
            permission.overrides(each.call)
            or self._entered.takes(scope.task.id, each.call, each.tool, is_alone=is_alone)
            for each in requests
        ]
        replayed = [call for call, is_real in zip(wanted, real, strict=True) if not is_real]
        found = [] if self.allows_all else self._from_recording(scope, requests, replayed)
        rulings = []
        for n, (call, turn) in enumerate(zip(wanted, _turns(wanted), strict=True)):
            signature = calls.signature(call)
            turn += self._turns[scope, attempt, signature]
            result = found[n] if found and not real[n] else None
            earlier = self._rulings.get((scope.task.id, signature, turn))
            ruling = Ruling(call, turn, earlier.result if earlier else result)
            may_act = real[n] and (permission.overrides(call) or permission.lets_enter(requests[n].tool))
            rulings.append((ruling, bool(earlier or may_act or result)))
        return rulings

    def _from_recording(
        self, scope: Scope, requests: Sequence[Request], replayed: Sequence[ToolCall]
    ) -> list[Result | None]:
        if self._start is None:
            return [None] * len(requests)
        recording, caller, found = Recording.of(self._start.history), _caller(scope), []
        for request, turn in zip(requests, _turns([each.call for each in requests]), strict=True):
            signature = calls.signature(request.call)
            if (key := (signature, caller._replace(lane=()))) not in self._before:
                self._before[key] = recording.before(self._start, signature, caller, own_step=True)
            earlier = [result.caller for result in self._before[key]] + self._lanes.get(signature, [])
            lanes = [each.lane for each in earlier if each.is_same_agent(caller)] + [caller.lane] * turn
            answers = scope.task.answers if request.may_ask else ()
            found.append(recording.next_result(self._start, request.call, caller, lanes, answers))
        beside = [call for each in requests for call in each.beside]
        present = {*map(calls.signature, [*replayed, *beside])}
        return [result if result and result.together <= present else None for result in found]

    def _made(self, scope: Scope, ruling: Ruling, attempt: int) -> Ruling:
        signature = calls.signature(ruling.call)
        self._turns[scope, attempt, signature] += 1
        if self._rulings.setdefault((scope.task.id, signature, ruling.turn), ruling) is ruling:
            self._lanes.setdefault(signature, []).append(_caller(scope))
            self._permission.use(ruling.call)
        return ruling

    def refit(self, ruling: Ruling, sees: Callable[[], Mapping[str, Any]]) -> tuple[Any, Any]:
        """The recorded outcome and its message, as the caller's own and with this call's id."""
        result, codec = ruling.result, self._ledger.codec
        assert result and self._start
        with self._lock:
            outcome, message = codec.copy([result.outcome, result.message], runnable=True)
            is_plain = result.outcome is result.message
            saw = {} if is_plain else state.keyed(Point(self._start.history, result.entry), codec.fresh)
        refit = Refit(result.call_id, ruling.call.id, saw, sees() if saw else {})
        message = refit(message)
        return message if is_plain else refit(outcome), message

    def mark(self, scope: Scope) -> None:
        """Show the step as one that answered from the recording."""
        self._note(scope, "recorded", self._ledger.codec.dump(scope.name))

    def note_result(self, scope: Scope, ruling: Ruling, outcome: Any) -> None:
        """So that no later run has to make the call again, even if its task does not finish."""
        codec, signature = self._ledger.codec, calls.signature(ruling.call)
        note = {"signature": signature, "call_id": ruling.call.id, "answers": scope.task.answers}
        inside = [each.task.path for each in scope.chain][: [*scope.chain].index(scope.owner)]
        note |= {"turn": f"{inside} {ruling.turn}", "outcome": outcome}
        try:
            blob = redacted(codec, note, self._secrets)
        except ForkpointError:
            return
        # With a secret masked in it, it would be a wrong result.
        if fingerprint(codec.packed(blob)) == fingerprint(codec.packed(codec.dump(note))):
            self._note(scope, results.EVENT, blob)

    def _note_held(self, scope: Scope, held: Sequence[ToolCall]) -> None:
        for call in held:
            note = {"name": call.name, "args": plain(call.args), "id": call.id, "run": self._run}
            note["signature"] = calls.signature(call)
            self._note(scope, upcoming.HELD, redacted(self._ledger.codec, note, self._secrets))

    def _note(self, scope: Scope, kind: str, blob: Any) -> None:
        task = scope.owner.task
        self._ledger.workspace.record(self._ledger.thread, Event(task.checkpoint[1], task.id, kind, blob))


def _turns(wanted: Sequence[ToolCall]) -> list[int]:
    """How many equal calls come before each."""
    signatures = [*map(calls.signature, wanted)]
    return [signatures[:position].count(each) for position, each in enumerate(signatures)]


def _caller(scope: Scope) -> Caller:
    owner = scope.owner
    task = owner.task
    lane = [each.task.path for each in owner.chain if not each.task.is_call]
    body = id(task.body) if hasattr(task.body, "tools_by_name") else None
    return Caller(
        ":".join(layout.node_path(task.ns)),
        task.agent_name,
        body,
        (*reversed(lane), *results.numbers(task.ns)),
    )
