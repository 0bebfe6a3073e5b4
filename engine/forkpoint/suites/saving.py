"""Saves the tasks that a check ran as a suite, and makes a suite expect a check's outputs."""

import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from forkpoint.checking.outputs import Output
from forkpoint.checking.runner import Check
from forkpoint.checking.verdict import Verdict
from forkpoint.errors import ForkpointError
from forkpoint.history.lines import counted
from forkpoint.opening.opened import Opened
from forkpoint.sources.rows import Progress
from forkpoint.suites import file, store
from forkpoint.suites.file import SavedTask, SuiteFile, Values
from forkpoint.travel.settings import Settings

Export = Callable[[str, Path], object]
"""Writes a thread to a file, without its secrets."""


class Saved(NamedTuple):
    tasks: int
    summary: str
    notes: list[str]


def saved_task(check: Check, verdict: Verdict) -> SavedTask:
    own = check.results[verdict.number].planned
    return SavedTask(thread=own.thread, step=own.step, node=own.node, task=own.task, is_failed=own.is_failed)


def savable(check: Check) -> list[Verdict]:
    """Refuses if there is none. A task that was skipped could never pass, so no suite takes it."""
    if check.plan.variant:
        raise ForkpointError(
            "A suite tests the code, and this check tried a variant. Put it in the code, and check that."
        )
    verdicts = check.verdicts
    if ran := [each for each in verdicts if each.outcome != "skipped" and each.kind != "unchecked"]:
        return ran
    first = f" The first: {verdicts[0].detail.rstrip('.')}." if verdicts else ""
    raise ForkpointError(f"No task could be run, so there is nothing to save.{first}")


def threads_of(verdicts: Sequence[Verdict]) -> list[str]:
    return [*dict.fromkeys(verdict.thread_id for verdict in verdicts)]


def _outputs(check: Check) -> dict[str, Output]:
    return {
        saved_task(check, verdict).key: verdict.output
        for verdict in check.verdicts
        if verdict.outcome == "different" and verdict.output is not None
    }


def _settings(opened: Opened, thread: str) -> Settings:
    history = opened.history(thread)
    return opened.settings(thread, history.at(history.ledger.ordered()[-1]))


def _to_give_again(settings: Sequence[Settings]) -> list[str]:
    names = sorted({name for each in settings for name in each.storable().get("left_out", ())})
    listed = ", ".join(f"`{name}`" for name in names)
    advice = "--context or --configurable, or with context= or configurable= on Suite"
    return [f"It does not hold {listed}. To run it, give that with {advice}."] if names else []


def _notes(verdicts: Sequence[Verdict], is_accepted: bool) -> list[str]:
    counts, notes = Counter(verdict.outcome for verdict in verdicts), []
    if different := counts["different"]:
        whose = counted(different, "task")
        notes.append(
            f"It now expects today's output of {whose}."
            if is_accepted
            else f"It expects the recorded output, so it fails on {whose} until today's is accepted."
        )
    if failed := counts["failed"]:
        notes.append(f"It fails on {counted(failed, 'task')} with an error, which is never accepted.")
    return notes


def _exports(threads: Sequence[str], export: Export, progress: Progress) -> dict[str, bytes]:
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "thread")
        for done, thread in enumerate(threads, 1):
            export(thread, path)
            found[thread] = path.read_bytes()
            progress(done, len(threads))
    return found


def save(
    check: Check,
    path: Path,
    export: Export,
    progress: Progress = lambda done, total: None,
    *,
    accept: bool,
    encrypt: bool | None,
) -> Saved:
    verdicts, opened = savable(check), check.plan.opened
    cipher = opened.workspace.codec.cipher
    file.refuse_other_file(path)
    threads = threads_of(verdicts)
    exports = _exports(threads, export, progress)
    settings = [_settings(opened, thread) for thread in threads]
    secrets = {secret for each in settings for secret in each.secrets}
    reads = store.packed(check.store_reads, opened.workspace.codec, [*secrets])
    values = Values(accepted=_outputs(check) if accept else {}, store=reads)
    nodes = ", ".join(sorted({verdict.node for verdict in verdicts}))
    suite = SuiteFile(
        selection=f"{nodes} in {counted(len(threads), 'thread')}",
        compare=check.comparison.compare,
        ignore=[*check.comparison.ignore],
        allow=sorted(check.plan.allowed),
        tasks=[saved_task(check, verdict) for verdict in verdicts],
        values=file.sealed(values, cipher) if encrypt and cipher else values,
        threads=exports,
    )
    file.write(suite, path)
    notes = [*_notes(verdicts, accept), *_to_give_again(settings)]
    if left_out := check.total - len(verdicts):
        notes.append(f"It leaves out {counted(left_out, 'task')} that did not run.")
    if suite.allow:
        notes.append(f"These tools act whenever it runs: {', '.join(suite.allow)}.")
    what = f"{counted(len(verdicts), 'task')} of {counted(len(threads), 'thread')}"
    return Saved(len(verdicts), f"Saved {what} in {path.name} ({path.stat().st_size:,} bytes).", notes)


def accept(check: Check, path: Path) -> Saved:
    """`check` is a run of that suite. Nothing else in the file changes."""
    suite, cipher, verdicts = file.read(path), check.plan.opened.workspace.codec.cipher, check.verdicts
    values, outputs = file.values_of(suite, path, cipher), _outputs(check)
    if outputs:
        values.accepted |= outputs
        suite.values = file.sealed(values, cipher) if cipher and values is not suite.values else values
        file.write(suite, path)
    summary = f"Changed {path.name}." if outputs else f"No output differs, so {path.name} stays as it is."
    return Saved(len(suite.tasks), summary, _notes(verdicts, is_accepted=True))
