"""The condition at which a run pauses, followed through the root graph and its subgraphs."""

from forkpoint.errors import ForkpointError
from forkpoint.graphs.program import Program
from forkpoint.history import condition_search
from forkpoint.history.conditions import Condition
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import inner_heads, tasks_of
from forkpoint.pregel import layout


def checked(text: str, history: History | None, program: Program | None) -> Condition:
    """Refuses a key that no state has, since that part could never stop a run."""
    condition = Condition(text)
    known = condition_search.declared_keys(program.graphs) if program else set()
    if history and not condition.named <= known:
        known |= condition_search.known_keys(history)
    if (program or history) and (unknown := condition.unknown_keys(known)):
        raise condition.refusal(unknown[0])
    return condition


class PauseCondition:
    def __init__(self, text: str, history: History, program: Program) -> None:
        self._condition, self._history = checked(text, history, program), history
        self.text = self._condition.text
        self._held: dict[str, bool] = {}
        """Its truth at the last step of each namespace that is under way."""

    def starts_at(self, point: Point) -> None:
        """What holds where the run begins has not become true."""
        self._held[point.entry.ns] = condition_search.holds_at(point, self._condition)
        for task in tasks_of(point):
            for head in inner_heads(point, task):
                self.starts_at(head)

    def reason(self, ns: str, checkpoint_id: str) -> str:
        """Why to pause after the step that made this checkpoint, or nothing."""
        history = self._history
        history.refresh()
        point = history.at(history.entry(checkpoint_id, ns))
        try:
            holds = condition_search.holds_at(point, self._condition)
        except ForkpointError as error:
            return str(error)
        if self._turns(ns, holds=holds):
            return f"{self.text} became true"
        mistakes = (slip.cause for slip in self._condition.slips() if slip.is_mistake)
        return next((f"the condition `{self.text}` cannot work: {cause}" for cause in mistakes), "")

    def _turns(self, ns: str, *, holds: bool) -> bool:
        """One change passes into a subgraph and out of it, and must pause the run only once."""
        ended = [self._held.pop(inner) for inner in [*self._held] if _lies_in(inner, ns)]
        around = (held for outer, held in self._held.items() if _lies_in(ns, outer))
        was = self._held[ns] if ns in self._held else any(around)
        self._held[ns] = holds
        return holds and not was and not any(ended)


def _lies_in(inner: str, outer: str) -> bool:
    start = layout.without_task_ids(outer) if layout.is_memory(inner) else outer
    return inner != outer and (not outer or inner.startswith(f"{start}|"))
