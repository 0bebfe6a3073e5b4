"""What a snapshot holds, and what its step did."""

from forkpoint.service.records import Folds, Place, Record, Request
from forkpoint.service.requests.timeline import TimelineStep
from forkpoint.service.requests.values import ChangeList, Excerpt, MessageMark, MessageOrTree, ValueTree


class NodeOutput(Record):
    node: str
    stream: str
    """`stdout`, `stderr` or `log`."""
    text: Excerpt


class StepChanges(Record):
    changes: ChangeList
    base: TimelineStep | None = None
    """What they are from, if not the parent."""
    explanation: tuple[str, ...] = ()
    input: ValueTree | None = None
    """The input that waits at this snapshot."""
    printed: tuple[NodeOutput, ...] = ()
    printed_hidden: int = 0
    since: TimelineStep | None = None
    """At a branch's end whose step changed nothing of note, the last step that did. They start there."""
    marks: tuple[MessageMark, ...] = ()
    """The calls that this step left with no result."""


class ReadChanges(Request[StepChanges]):
    place: Place
    folds: Folds = Folds()
    base: str = ""
    """A snapshot of the same thread. Empty for the parent."""


class ChatEntry(Record):
    path: str
    message: MessageOrTree
    is_new: bool = False
    """This step added or changed it."""
    results: tuple["ChatEntry | None", ...] = ()
    """One for each of its calls."""


class ChatWindow(Record):
    """The end of one list of messages."""

    key: str
    part: str
    entries: tuple[ChatEntry, ...]
    earlier: int = 0


class ReadChats(Request[list[ChatWindow]]):
    place: Place
    folds: Folds = Folds()


class LocateArgument(Request[str]):
    """The path of an argument of the latest call with this id."""

    place: Place
    call_id: str
    name: str


class StateChannel(Record):
    key: str
    type: str
    channel: str
    reducer: str


class StateContents(Record):
    values: ValueTree | None
    """None for an empty state."""
    channels: tuple[StateChannel, ...] = ()
    """Empty if the graph is not known."""


class ReadState(Request[StateContents]):
    place: Place
    folds: Folds = Folds()


class TaskFacts(Record):
    node: str
    outcome: str
    """`done`, `failed` or `unfinished`."""
    facts: ValueTree | None = None
    """Its input, output and error, where it has any."""


class TaskList(Record):
    part: str
    """Also its heading."""
    tasks: tuple[TaskFacts, ...] = ()
    hidden: int = 0


class StepTasks(Record):
    made_by: TaskList
    due: TaskList


class ReadTasks(Request[StepTasks]):
    place: Place
    folds: Folds = Folds()


class MadeCall(Record):
    kind: str
    """`model` or `tool`."""
    name: str
    node: str
    output: MessageOrTree
    failed: bool = False
    arguments: ValueTree | None = None
    """A tool's. What a model was asked is `ReadPrompt`'s to tell."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: str = ""
    """In words. Empty for a tool."""
    seconds: float | None = None
    """None if only a message tells of the call."""


class StepCalls(Record):
    calls: tuple[MadeCall, ...] = ()
    hidden: int = 0
    were_recorded: bool = False
    """The step was made here, so it made no other calls."""
    was_answered: bool = False
    """From the recording, in place of running."""
    total: tuple[str, ...] = ()
    """Its tokens and cost, in words."""


class ReadCalls(Request[StepCalls]):
    place: Place
    folds: Folds = Folds()


class StoreEntry(Record):
    name: str
    """The namespace and the key."""
    value: ValueTree | None
    """None if it was deleted."""
    ours: bool = False


class StoreContents(Record):
    entries: tuple[StoreEntry, ...] = ()
    has_more: bool = False


class ReadStore(Request[StoreContents]):
    place: Place
    folds: Folds = Folds()


class ReadRaw(Request[ValueTree]):
    """The stored checkpoint, metadata and writes."""

    place: Place
    folds: Folds = Folds()


class ReadAsPython(Request[str]):
    place: Place
