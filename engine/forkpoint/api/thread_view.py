"""One thread: the source's checkpoints and the workspace's, as one tree. `Thread` adds its snapshots."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs.ownership import OtherGraph
from forkpoint.graphs.program import meant, unknown
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import branches, condition_search, lanes, search, timeline, totals, visits
from forkpoint.history.conditions import Condition
from forkpoint.history.point import History
from forkpoint.history.search import Hit
from forkpoint.history.timeline import Step
from forkpoint.history.tree import Entry
from forkpoint.opening.opened import Opened
from forkpoint.opening.overview import Overview, overview_of
from forkpoint.pregel import layout
from forkpoint.sources.rows import Progress
from forkpoint.travel.settings import Settings
from forkpoint.values.plain import brief
from forkpoint.values.secrets import secrets_in
from forkpoint.workspace import archive, exporting, trash

if TYPE_CHECKING:
    import pandas

_WATCHES_KEPT = 8
_SHORTEST_END, _WHOLE_ID = 4, 36


@dataclass(frozen=True)
class Watched:
    text: str
    number: float | None


class ThreadView:
    def __init__(self, opened: Opened, id: str, head: str | None = None) -> None:
        self._opened, self.id, self._head = opened, id, head
        """`_head` is the newest snapshot as of the listing that gave this thread, if one did."""

    def __repr__(self) -> str:
        return f"Thread({self.id!r})"

    @property
    def _history(self) -> History:
        return self._opened.history(self.id, is_urgent=True)

    @property
    def updated(self) -> datetime | None:
        """When the app last wrote to it. Work done here counts only in a thread that was started here."""
        if self._head:
            return layout.time_of(self._head)
        head = self._opened.head(self._history)
        return layout.time_of(head.id) if head else None

    def overview(self) -> Overview:
        return overview_of(self._opened, self.id, self._head)

    @property
    def status(self) -> str:
        """That of the app's newest snapshot. In a thread started here, that of the newest of all."""
        return self.overview().status

    @property
    def other_graph(self) -> OtherGraph | None:
        """Set if the thread is not the open graph's. It then shows as stored, and cannot be run."""
        return self._opened.other_graph(self.id)

    def adopt(self) -> None:
        """Count the thread as the open graph's, whose code has changed past recognition."""
        self._opened.adopt(self.id)

    def timeline(self) -> list[Step]:
        """The root graph's steps on all branches, oldest first."""
        return [*timeline.timeline(self._history)]

    def steps_of(self, node: str) -> list[Step]:
        """The steps that a node made. One inside a subgraph goes by `outer:inner`."""
        history = self._history
        known = history.program.nodes if history.program else []
        name = meant(node, known)
        steps = visits.steps_of(history, name or node.strip())
        # Which subgraphs a node calls may show only when it runs.
        if known and not (name or steps or ":" in node):
            raise unknown("node", node, known)
        return steps

    def _entry(self, id: str | None = None) -> Entry:
        history = self._history
        entries = history.ledger.entries()
        if id is None:
            if not entries:
                raise ForkpointError(f"Thread `{self.id}` has no snapshots any more. Pick another thread.")
            return history.ledger.ordered()[-1]
        key = id if id in entries else str(id).strip().lower()
        if key in entries or not _SHORTEST_END <= len(key) < _WHOLE_ID:
            return history.entry(key)
        ledger = history.ledger
        inner = (each for ns in ledger.namespaces() if ns for each in ledger.entries(ns))
        ends = [each for each in entries if each.endswith(key)] or [e for e in inner if e.endswith(key)]
        if len(ends) > 1:
            raise ForkpointError(f"The ids of {len(ends)} snapshots end in `{key}`. Give more of the id.")
        return history.entry(ends[0] if ends else key)

    def find(self, expression: str) -> list[Step]:
        """The steps where a condition holds, oldest first, also inside subgraphs."""
        found = condition_search.find(self._history, expression)
        for doubt in found.doubts:
            logging.getLogger("forkpoint").warning(doubt)
        return found.steps

    def search(self, text: str) -> list[Hit]:
        """The steps that bring this text into the state or fail with it, in any letter case."""
        return [*search.search(self._history, text)]

    def watch(self, expression: str) -> dict[str, Watched]:
        """An expression's value at each step, by step id."""

        def show(value: Any) -> Watched:
            is_number = isinstance(value, int | float) and abs(value) < 1e300
            return Watched("" if value is NOTHING else brief(value, 24), float(value) if is_number else None)

        history = self._history
        watches = history.facts.setdefault("watches", {})
        kept = watches.pop(expression, None) or condition_search.Watch[Watched](Condition(expression))
        watches[expression] = kept
        while len(watches) > _WATCHES_KEPT:
            del watches[next(iter(watches))]
        return condition_search.watch(history, kept, show)

    def calls(self) -> "pandas.DataFrame":
        """A row for each model and tool call: step, node, kind, name, tokens, seconds and cost."""
        return totals.calls_table(self._history)

    def totals(self, by: str = "node") -> "pandas.DataFrame":
        """Calls, tokens, seconds and dollars by `node`, `step`, `subagent`, `branch` or `thread`."""
        way = next((each for each in totals.WAYS if each == str(by).strip().lower()), None)
        if way is None:
            raise ForkpointError(f"Totals go by node, step, subagent, branch or thread, not by {by!r}.")
        return totals.totals_table(totals.totals(self._history, way, self.branch_names), way)

    def branch_names(self) -> dict[str, str]:
        """A distinct name for each branch, by its tip: the one it was given, or else its number."""
        given, found = branches.names(self._history), dict[str, str]()
        tips = [row.step.id for row in lanes.rows(self.timeline()) if row.is_tip]
        numbers = branches.numbers(self._history)
        for tip in tips:
            name = given.get(tip) or numbers[tip]
            found[tip] = f"{name} ({numbers[tip]})" if name in found.values() else name
        return found

    @property
    def can_undo_delete(self) -> bool:
        return trash.last(self._opened.workspace, self.id) is not None

    def configure(self, *, context: Any = None, configurable: Mapping[str, Any] | None = None) -> None:
        """Set those values. The workspace remembers them, except secrets, which stay in memory."""
        self._opened.configure(self.id, Settings(context, configurable or {}))

    @property
    def is_encrypted(self) -> bool:
        history = self._history
        return history.derived("encrypted", lambda: exporting.encrypted_value(history.ledger) is not None)

    def export(
        self,
        path: str | os.PathLike[str],
        progress: Progress = lambda done, total: None,
        *,
        encrypt: bool | None = None,
    ) -> Path:
        """Write the thread, with its branches, calls, notes and context, as one file without its secrets.

        For an encrypted thread, `encrypt` must say whether the file is encrypted too, with the same key.
        """
        file = self._export(Path(os.path.expanduser(path)), progress, encrypt)
        if lack := exporting.lack_of(self._history):
            logging.getLogger("forkpoint").warning(lack)
        return file

    def _export(
        self, file: Path, progress: Progress, encrypt: bool | None, masks_state: bool = False
    ) -> Path:
        if file.suffix.lower() in (".html", ".htm"):
            raise ForkpointError(
                f"An HTML file is drawn by Forkpoint's page, so Python does not write {file.name}. "
                "Run `forkpoint export THREAD FILE.html`, or pick a name such as thread.forkpoint."
            )
        if file.exists() and not archive.is_archive(file):
            raise ForkpointError(f"{file} exists and is no export, so it is left alone. Pick another name.")
        history, newest = self._history, self._entry()
        ledger, settings = history.ledger, self._opened.settings(self.id, history.at(newest))
        metadata, stored = ledger.metadata(newest), settings.storable()
        # Each snapshot keeps its own recorded values, which the newest one's must not override.
        own = {
            k: v for k, v in stored.pop("configurable", {}).items() if k not in metadata or metadata[k] != v
        }
        stored["configurable"] = own | self._opened.settings(self.id).storable().get("configurable", {})
        secrets = [*settings.secrets, *secrets_in(metadata)]
        exporting.write(
            history,
            file,
            progress,
            settings=stored,
            secrets=secrets,
            encrypt=encrypt,
            masks_state=masks_state,
        )
        return file

    def delete(self) -> None:
        """Remove all that the workspace holds of this thread. The source keeps its part."""
        if any(run.status == "running" for run in self._history.ledger.runs()):
            raise ForkpointError("A run is under way in this thread. Stop it first.")
        self._opened.workspace.delete_thread(self.id)
        self._opened.forget(self.id)
