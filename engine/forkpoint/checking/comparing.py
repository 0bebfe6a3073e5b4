"""Judges a task by its whole output or only its tool calls and route, less the ignored paths."""

from collections.abc import Iterable
from dataclasses import replace

from forkpoint.checking import naming
from forkpoint.checking.ignoring import Ignored
from forkpoint.checking.outputs import CALLS, NEXT, Output, calls_of, route_of
from forkpoint.checking.verdict import Result, Verdict
from forkpoint.errors import ForkpointError
from forkpoint.service.requests.checking import CALLS as ONLY_CALLS
from forkpoint.service.requests.checking import EVERYTHING
from forkpoint.values import diff
from forkpoint.values.codec import Codec


class Comparison:
    def __init__(self, compare: str = EVERYTHING, ignore: str | Iterable[str] = ()) -> None:
        self.compare = str(compare).strip().casefold()
        if self.compare not in (EVERYTHING, ONLY_CALLS):
            raise ForkpointError(
                f"Compare `{EVERYTHING}`, or `{ONLY_CALLS}` for only tool calls and routes, not `{compare}`."
            )
        self._ignored, self._codec, self._has_compared = Ignored(ignore), Codec(), False
        self.ignore = self._ignored.paths

    @property
    def notes(self) -> list[str]:
        """On the ignored paths that have matched nothing so far."""
        return [
            f"The ignored path `{path}` matched nothing."
            + (f" For that key at any depth, write `**.{path}`." if path.isidentifier() else "")
            for path in (self._ignored.unmatched if self._has_compared else ())
        ]

    def _compared(self, output: Output) -> Output:
        self._has_compared = True
        output = self._ignored.without(output)
        if self.compare == EVERYTHING:
            return output
        # The paths that this diff shows can be ignored as well.
        return self._ignored.without({CALLS: calls_of(output), NEXT: route_of(output)})

    def verdict(self, result: Result) -> Verdict:
        planned = result.planned
        found = Verdict(planned.thread, planned.step, planned.node, "same", task=planned.task)
        if result.ending != "finished":
            outcome = "skipped" if result.ending == "skipped" else "failed"
            return replace(found, outcome=outcome, detail=result.detail, **naming.of_ending(result)._asdict())
        before, after = self._compared(result.before), self._compared(result.after)
        changes = [*diff.changes(before, after, self._codec)]
        found = replace(found, changes=changes, output=result.after)
        if result.error_then:
            name, detail = naming.of_fix(result.error_then), f"It had failed with {result.error_then}"
            return replace(found, outcome="different", detail=detail, **name._asdict())
        if not changes:
            return replace(found, **naming.of_same(result.after)._asdict())
        if result.doubt:
            return self.verdict(Result(planned, "skipped", result.doubt))
        return replace(found, outcome="different", **naming.of_change(before, after, changes)._asdict())
