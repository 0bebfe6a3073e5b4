"""The outcomes of rebuilding steps' requests, kept until the code is loaded again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from forkpoint.api.thread import Snapshot
from forkpoint.errors import ForkpointError, MissingSettingsError
from forkpoint.opening.opened import Opened
from forkpoint.prompts import prompt


@dataclass(frozen=True)
class Rebuilt:
    calls: Sequence[prompt.ModelCall] = ()
    failure: str = ""
    lacks_values: bool = False
    needs_tool: str = ""
    must_call: bool = False
    """There may be more calls, which only making the last one would show."""


class KeptPrompts:
    def __init__(self, opened: Opened) -> None:
        self._opened, self._code = opened, opened.loaded
        self._kept: dict[tuple[str, str], Rebuilt] = {}

    def _current(self) -> dict[tuple[str, str], Rebuilt]:
        if self._code is not self._opened.loaded:
            self._code, self._kept = self._opened.loaded, {}
        return self._kept

    def of(self, snapshot: Snapshot) -> Rebuilt | None:
        return self._current().get((snapshot.thread.id, snapshot.id))

    def rebuild(self, snapshot: Snapshot, *, make_calls: bool) -> None:
        kept = self._current()
        try:
            outcome = Rebuilt([each._call for each in snapshot.requests(make_calls=make_calls)])
        except prompt.EarlierCallError as error:
            outcome = Rebuilt(error.calls, must_call=True)
        except prompt.ToolNeededError as error:
            outcome = Rebuilt(failure=str(error), needs_tool=error.tool)
        except ForkpointError as error:
            outcome = Rebuilt(failure=str(error), lacks_values=isinstance(error, MissingSettingsError))
        kept[snapshot.thread.id, snapshot.id] = outcome
