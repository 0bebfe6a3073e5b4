"""Notes and names, deleting, and what leaves or enters the workspace. Paths of files are absolute."""

from forkpoint.service.records import Place, Record, Request
from forkpoint.service.requests.boxes import Box, Typed
from forkpoint.service.requests.timeline import TimelineStep


class StepAt(Request[TimelineStep]):
    place: Place


class Labels(Record):
    note: Box
    branch_name: str


class LabelsAt(Request[Labels]):
    place: Place


class SetLabels(Request[None]):
    """What is None stays as it is."""

    place: Place
    note: Typed | None = None
    branch_name: str | None = None


class BranchDeletion(Record):
    name: str
    count: int
    steps: tuple[tuple[TimelineStep, str], ...]
    """Each with its note. Of a long branch, as many from its start as from its end."""
    is_step_shared: bool
    """The snapshot that was asked about stays, since another branch shares it."""


class PlanBranchDeletion(Request[BranchDeletion]):
    place: Place


class BranchDeleted(Record):
    count: int
    fork_point: str


class DeleteBranch(Request[BranchDeleted]):
    place: Place


class CountOwnSteps(Request[int]):
    """How many of a thread's steps the workspace holds."""

    thread: str


class DeleteThread(Request[None]):
    thread: str


class TestSource(Request[str]):
    """A pytest file for one step, to be kept in `folder`."""

    place: Place
    folder: str
    allow: tuple[str, ...] = ()


class SaveTest(Request[str]):
    place: Place
    path: str
    allow: tuple[str, ...] = ()


class ExportFacts(Record):
    is_encrypted: bool
    revision: str
    """Changes whenever an export would."""
    lack: str = ""
    """What an export cannot hold, in a sentence."""


class DescribeExport(Request[ExportFacts]):
    thread: str


class ExportThread(Request[str]):
    thread: str
    path: str
    encrypt: bool | None = None


class ImportOutcome(Record):
    thread: str
    text: str
    is_new: bool
    added: int


class ImportThread(Request[ImportOutcome]):
    path: str
