"""A whole thread at once, for a file that shows it with no engine to ask."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from forkpoint.api.thread import Snapshot
from forkpoint.errors import ForkpointError
from forkpoint.graphs.tracebacks import without_folders
from forkpoint.history import resolving, state
from forkpoint.history.point import History
from forkpoint.history.tasks import tasks_of
from forkpoint.history.tree import Entry
from forkpoint.messages import chat
from forkpoint.service.handlers import inspector
from forkpoint.service.handlers.focus import focused
from forkpoint.service.handlers.pieces import WHOLE, Pieces
from forkpoint.service.handlers.standing import standing_of
from forkpoint.service.records import Record
from forkpoint.service.requests.diagram import DrawDiagram
from forkpoint.service.requests.offline import ReadWholeThread, WholeSnapshot, WholeThread
from forkpoint.service.requests.timeline import ReadStory, StoryRow
from forkpoint.service.service import Service, handles
from forkpoint.values.secrets import MASK, mask_known, secrets_in
from forkpoint.workspace import exporting

_SHORTEST_START = 4


def _without_cut_ones(text: str, secrets: Sequence[str]) -> str:
    """A text that was shortened may end within a secret, and several such texts may have been joined."""
    for secret in secrets if "…" in text else ():
        for length in range(len(secret), _SHORTEST_START - 1, -1):
            text = text.replace(f"{secret[:length]}…", f"{MASK}…")
    return text


def _masked(shown: Any, secrets: Sequence[str]) -> Any:
    """A record, or a tuple of its fields, without these texts."""
    if not secrets:
        return shown
    if isinstance(shown, str):
        return _without_cut_ones(mask_known(shown, secrets), secrets)
    if isinstance(shown, tuple | list):
        return tuple(_masked(item, secrets) for item in shown)
    if isinstance(shown, Record):
        return type(shown)(**{name: _masked(item, secrets) for name, item in vars(shown).items()})
    return shown


def _stories(service: Service, thread: str) -> tuple[list[list[StoryRow]], list[str]]:
    """The story with ever more of its folds open, and the folds that start out open."""
    folds: dict[str, bool] = {}
    stories, open_folds = [], []
    while True:
        rows: list[StoryRow] = service.ask(ReadStory(thread, folds))
        if unknown := [row for row in rows if row.fold and row.fold not in folds]:
            open_folds += [row.fold for row in unknown if row.is_open]
            folds |= {row.fold: False for row in unknown}
            continue
        stories.append(rows)
        if not (closed := {row.fold: True for row in rows if row.fold and not folds[row.fold]}):
            return stories, open_folds
        folds |= closed


def _in_turn(history: History, ids: set[str]) -> Iterator[Entry]:
    """These entries, each with its state already read, which costs far less along with its neighbours'."""
    for ns in history.ledger.namespaces():
        entries = history.ledger.ordered(ns)
        history.ledger.read_metadata(entries)
        left = {entry.id: entry for entry in entries if entry.id in ids}
        for entry, values in resolving.frozen_states(history, entries):
            history.at(entry).cache["values"] = values
            if left.pop(entry.id, None):
                yield entry
        yield from left.values()


def _whole(service: Service, snapshot: Snapshot, pieces: Pieces, secrets: Sequence[str]) -> WholeSnapshot:
    found, point = WholeSnapshot(snapshot.id), snapshot._point
    try:
        standing = standing_of(service, snapshot, WHOLE)
        standing = replace(standing, traceback=without_folders(standing.traceback))
        found = replace(found, standing=_masked(standing, secrets))
    except ForkpointError as error:
        found = replace(found, error=str(error))
    try:
        values, changes = state.keyed(point), inspector.changes_at(snapshot, WHOLE)
        keys = [key for key, value in values.items() if chat.is_chat(value, point.codec.thaw)]
        new = inspector.new_items(snapshot) if keys else set()
        ended = bool(keys) and not point.path and not tasks_of(point)
        return replace(
            found,
            changes=replace(changes, printed=_masked(changes.printed, secrets)),
            calls=_masked(inspector.calls_at(point, WHOLE), secrets),
            chats=tuple((key, pieces.chat(key, values[key], new, ended=ended)) for key in keys),
            state=pieces.state(values),
        )
    except ForkpointError as error:
        return replace(found, error=str(error))


@handles
def read_whole_thread(service: Service, request: ReadWholeThread) -> WholeThread:
    thread, shared = service.thread(request.thread), service.opened.history(request.thread, is_urgent=True)
    if request.encrypt or (request.encrypt is None and thread.is_encrypted):
        cause = "This thread is encrypted, and an HTML file cannot be" if thread.is_encrypted else ""
        raise ForkpointError(
            f"{cause or 'An HTML file cannot be encrypted'}. Write it readable by anyone who gets it "
            "(--no-encrypt), or export a .forkpoint file with --encrypt."
        )
    exporting.check_choice(shared.ledger, encrypt=False)
    newest = thread.snapshot()
    settings = service.opened.settings(thread.id, newest._point)
    secrets = [*settings.secrets, *secrets_in(shared.ledger.metadata(newest._point.entry))]
    selected = focused(newest).id
    stories, open_folds = _stories(service, thread.id)
    ids = {row.id for rows in stories for row in rows if row.id}
    # Its points get masked values, which an edit must never see.
    history = History(shared.ledger, shared.program)
    history.facts = shared.facts
    history.refresh()
    pieces, snapshots = Pieces(history.codec.thaw), []
    for entry in _in_turn(history, ids):
        snapshots.append(_whole(service, Snapshot(thread, entry, history), pieces, secrets))
        service.progress(len(snapshots), len(ids))
    return WholeThread(
        stories=_masked(tuple(stories), secrets),
        open_folds=tuple(open_folds),
        selected=selected,
        diagram=service.ask(DrawDiagram(thread.id)),
        snapshots=tuple(snapshots),
        pieces=tuple(pieces.pieces),
        links=tuple(pieces.links),
    )
