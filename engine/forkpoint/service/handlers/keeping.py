"""Notes and names, deleting, and what leaves or enters the workspace."""

from pathlib import Path

from forkpoint.history import timeline
from forkpoint.service import boxes
from forkpoint.service.handlers.timeline import step_record
from forkpoint.service.requests.keeping import (
    BranchDeleted,
    BranchDeletion,
    CountOwnSteps,
    DeleteBranch,
    DeleteThread,
    DescribeExport,
    ExportFacts,
    ExportThread,
    ImportOutcome,
    ImportThread,
    Labels,
    LabelsAt,
    PlanBranchDeletion,
    SaveTest,
    SetLabels,
    StepAt,
    TestSource,
)
from forkpoint.service.requests.timeline import TimelineStep
from forkpoint.service.service import Service, handles
from forkpoint.workspace import exporting

_LISTED_AT_EACH_END = 8


@handles
def step_at(service: Service, request: StepAt) -> TimelineStep:
    return step_record(timeline.step_of(service.point(request.place)))


def _notes(service: Service, thread: str) -> dict[str, str]:
    return service.opened.workspace.notes(thread, "note")


@handles
def labels_at(service: Service, request: LabelsAt) -> Labels:
    snapshot = service.snapshot(request.place)
    note = _notes(service, request.place.thread).get(snapshot.id, "")
    return Labels(boxes.text_box("Note on this snapshot", note), snapshot.branch_name)


@handles
def set_labels(service: Service, request: SetLabels) -> None:
    snapshot = service.snapshot(request.place)
    if request.note:
        snapshot.set_note(
            boxes.read(request.note, _notes(service, request.place.thread).get(snapshot.id, ""))
        )
    if request.branch_name is not None:
        snapshot.name_branch(request.branch_name)


@handles
def plan_branch_deletion(service: Service, request: PlanBranchDeletion) -> BranchDeletion:
    snapshot, notes = service.snapshot(request.place), _notes(service, request.place.thread)
    deletion = snapshot.deletion()
    steps = [*deletion.steps]
    is_shared = not snapshot.enclosing and all(step.id != snapshot.id for step in steps)
    del steps[_LISTED_AT_EACH_END:-_LISTED_AT_EACH_END]
    listed = tuple((step_record(step), notes.get(step.id, "")) for step in steps)
    return BranchDeletion(deletion.name, len(deletion.steps), listed, is_step_shared=is_shared)


@handles
def delete_branch(service: Service, request: DeleteBranch) -> BranchDeleted:
    snapshot = service.snapshot(request.place)
    count = len(snapshot.deletion().steps)
    return BranchDeleted(count, snapshot.delete_branch() or "")


@handles
def count_own_steps(service: Service, request: CountOwnSteps) -> int:
    return sum(step.ours for step in service.thread(request.thread).timeline())


@handles
def delete_thread(service: Service, request: DeleteThread) -> None:
    service.thread(request.thread).delete()


@handles
def source_of_test(service: Service, request: TestSource) -> str:
    return service.snapshot(request.place)._as_test(request.folder, allow=request.allow)


@handles
def save_test(service: Service, request: SaveTest) -> str:
    return str(service.snapshot(request.place).save_as_test(request.path, allow=request.allow))


@handles
def describe_export(service: Service, request: DescribeExport) -> ExportFacts:
    thread, history = service.thread(request.thread), service.opened.history(request.thread)
    return ExportFacts(thread.is_encrypted, repr(history.ledger.stamps), exporting.lack_of(history))


@handles
def export_thread(service: Service, request: ExportThread) -> str:
    return str(service.thread(request.thread)._export(Path(request.path), service.progress, request.encrypt))


@handles
def import_thread(service: Service, request: ImportThread) -> ImportOutcome:
    imported = service.debugger.import_file(request.path, service.progress)
    return ImportOutcome(imported.thread_id, str(imported), is_new=imported.is_new, added=imported.added)
