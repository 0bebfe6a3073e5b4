"""The breakpoints that were set in the page. They belong to a graph, and outlast every tab and process."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from forkpoint.values.codec import Codec
from forkpoint.workspace.database import Database
from forkpoint.workspace.sealing import seal, unseal

Kind = Literal["before", "after", "recorded"]


class Kept(NamedTuple):
    before: Collection[str] = ()
    after: Collection[str] = ()
    recorded: Collection[str] = ()
    when: str = ""


class KeptBreakpoints:
    def __init__(self, database: Database, graph_identity: str, codec: Codec) -> None:
        self._database, self._name, self._codec = database, f"breakpoints in {graph_identity}", codec

    def read(self) -> Kept:
        stored = self._stored()
        when = stored.pop("when", "")
        sealed = bytes.fromhex(when["sealed"]) if isinstance(when, dict) else when
        return Kept(**stored, when=unseal(self._codec, sealed))

    def switch(self, kind: Kind, node: str, *, is_on: bool) -> None:
        """One node at a time, so that two tabs never undo each other's changes."""
        with self._database.transaction():
            others = [each for each in getattr(self.read(), kind) if each != node]
            self._change(kind, [*others, node] if is_on else others)

    def set_condition(self, text: str) -> None:
        """A condition may quote the state, so it is encrypted as a note is."""
        sealed = seal(self._codec, text)
        with self._database.transaction():
            self._change("when", {"sealed": sealed.hex()} if isinstance(sealed, bytes) else sealed)

    def _stored(self) -> dict[str, Any]:
        return self._database.preference(self._name) or {}

    def _change(self, field: str, value: object) -> None:
        self._database.set_preference(self._name, self._stored() | {field: value})
