"""Puts a fork into the workspace, with enough of the source for the branch to outlive it."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.history import state
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import History, Point
from forkpoint.history.timeline import step_of, steps
from forkpoint.history.tree import Entry
from forkpoint.sources.rows import Origin, Stored
from forkpoint.travel.draft import Draft
from forkpoint.travel.fork import Fork
from forkpoint.values.secrets import LEFT_OUT, left_out, secrets_in
from forkpoint.workspace.redacting import scrubbed


def save(history: History, fork: Fork) -> None:
    """All or nothing. Saving the same fork twice stores it once."""
    store(history.ledger, fork, kept_rows(history, fork))
    history.refresh()


def kept_rows(history: History, fork: Fork) -> list[Stored]:
    history.refresh()
    if fork.base.nesting[0].entry.id not in history.ledger.entries():
        raise ForkpointError("The snapshot that this change starts from has been deleted. Pick another.")
    return [*_kept(history, fork)]


def store(ledger: Ledger, fork: Fork, kept: list[Stored]) -> None:
    shown = {} if fork.rows[-1].hidden else {point.entry.id: point.entry.ns for point in fork.base.nesting}
    *inner, root = fork.rows
    # A fork has none of the secrets that the app's run had, and a run from it must still ask for them.
    if names := left_out(fork.base.ledger.metadata(fork.base.nesting[0].entry)):
        root = replace(root, metadata=root.metadata | {LEFT_OUT: names})
    with ledger.workspace.changing(ledger.thread):
        ledger.workspace.put(ledger.thread, [*kept, *inner, root])
        ledger.workspace.reveal(ledger.thread, shown)


def _whole(point: Point, secrets: list[str]) -> Stored:
    entry, codec, step = point.entry, point.codec, step_of(point)
    checkpoint = Draft(point).checkpoint | {"id": entry.id, "ts": point.checkpoint.get("ts")}
    # A caller's writes are in the values by now.
    writes = [write for write in point.writes if write not in state.caller_writes([write])]
    known = [*secrets, *secrets_in(point.ledger.metadata(entry))]
    return Stored(
        entry.ns,
        entry.id,
        entry.parent_id,
        point.ledger.metadata(entry),
        codec.dump(checkpoint, tuples=True),
        Origin(step.kind, step.nodes, step.summary),
        kept=True,
        writes=tuple(
            write._replace(blob=codec.dump(scrubbed(codec, write, known), tuples=True)) for write in writes
        ),
    )


def _kept(history: History, fork: Fork) -> Iterator[Stored]:
    ledger, root = history.ledger, fork.base.nesting[0]
    memory = fork.rows[-1].origin.memory if fork.rows[-1].origin else {}
    heads = [history.at(history.entry(key, ns)) for ns, key in memory.items()]
    for point in (*fork.base.nesting, *heads):
        entry = point.entry
        if entry.reader is ledger.source and not ledger.workspace.has_state(
            ledger.thread, entry.ns, entry.id
        ):
            try:
                yield _whole(point, fork.secrets)
            except DamagedError:
                continue
    if root.entry.reader is ledger.source:
        missing: list[Entry] = []
        ancestors = itertools.islice(ledger.ancestry(root.entry), 1, None)
        # Whatever has a row here has its ancestors' rows too.
        while chunk := [*itertools.islice(ancestors, 200)]:
            known = ledger.workspace.has(ledger.thread, [entry.id for entry in chunk])
            missing += [entry for entry in chunk if entry.id not in known]
            if known:
                break
        for step in steps(history, missing[::-1]):
            parent_id = ledger.entries()[step.id].parent_id
            yield Stored(
                "", step.id, parent_id, {}, None, Origin(step.kind, step.nodes, step.summary), kept=True
            )
