"""What decides which buttons a pane offers, besides its own record."""

from dataclasses import dataclass, field

from forkpoint.service.requests.threads import GraphFacts
from forkpoint_ui.page.session import Session
from forkpoint_ui.page.tab_state import Breakpoints


@dataclass(frozen=True)
class Controls:
    can_run: bool = True
    graph: GraphFacts = field(default_factory=GraphFacts)
    breakpoints: Breakpoints = field(default_factory=Breakpoints)

    @classmethod
    def of(cls, session: Session) -> "Controls":
        return cls(session.can_run, session.graph_facts, session.breakpoints)
