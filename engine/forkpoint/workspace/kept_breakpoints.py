"""The breakpoints that were set in the page. They belong to a graph, and outlast every tab and process."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from forkpoint.workspace.database import Database

Kind = Literal["before", "after", "recorded"]


class Kept(NamedTuple):
    before: Collection[str] = ()
    after: Collection[str] = ()
    recorded: Collection[str] = ()
    when: str = ""


class KeptBreakpoints:
    def __init__(self, database: Database, graph_identity: str) -> None:
        self._database, self._name = database, f"breakpoints in {graph_identity}"

    def read(self) -> Kept:
        return Kept(**self._database.preference(self._name) or {})

    def switch(self, kind: Kind, node: str, *, is_on: bool) -> None:
        """One node at a time, so that two tabs never undo each other's changes."""
        with self._database.transaction():
            others = [each for each in getattr(self.read(), kind) if each != node]
            self._change(kind, [*others, node] if is_on else others)

    def set_condition(self, text: str) -> None:
        with self._database.transaction():
            self._change("when", text)

    def _change(self, field: str, value: object) -> None:
        self._database.set_preference(self._name, self.read()._asdict() | {field: value})
