"""The open graph, its threads, and what can be done to a thread as a whole."""

from datetime import datetime

from forkpoint.service.records import Place, Record, Request


class GraphFacts(Record):
    nodes: tuple[str, ...] = ()
    """Those of subgraphs as `outer:inner`."""
    takes_messages: bool = False
    load_error: str = ""
    load_traceback: str = ""
    source_label: str = ""
    """The source in a few words, without any password. Empty if there is none."""
    can_apply: bool = False
    allowed_tools: tuple[str, ...] = ()


class ForeignThread(Record):
    """A thread that is not the open graph's."""

    reason: str
    """Completes the sentence "This thread ..."."""
    graph: str = ""
    """The name of its graph, if that is known."""


class ThreadFacts(Record):
    has_steps: bool = True
    foreign: ForeignThread | None = None
    can_undo_delete: bool = False


class DescribeGraph(Request[GraphFacts]):
    pass


class DescribeThread(Request[ThreadFacts]):
    thread: str


class Lack(Record):
    """What the app's run had, and a run here would not."""

    text: str
    has_values: bool = False
    """Context or `configurable` values are among it."""
    has_store: bool = False


class WhatLacks(Request[Lack | None]):
    place: Place


class ListedThread(Record):
    id: str
    status: str
    title: str = ""
    """Its first message or input."""
    local: str = ""
    """In a thread that the app wrote: the status of the newest snapshot made here, if there is one."""
    updated: datetime | None = None
    failure: str = ""
    """In a failed thread, the call or node that failed."""


class Coverage(Record):
    """How much of the source and the workspace an answer is drawn from."""

    read: int
    threads: int | None
    """None until they have been listed."""
    damaged: int = 0
    """Of those read, how many only in part."""
    fault: str = ""
    """Why reading has stopped."""
    with_gaps: int = 0
    """Of those read, how many lack steps that were pruned or never stored."""

    @property
    def is_whole(self) -> bool:
        return self.read == self.threads and not self.fault

    @property
    def text(self) -> str:
        total = "the threads" if self.threads is None else f"{self.threads:,} threads"
        if self.is_whole:
            said = "The index covers the only thread." if self.read == 1 else f"The index covers all {total}."
        else:
            said = f"The index covers {self.read:,} of {total} so far, newest first."
        if self.damaged:
            said += f" {self.damaged:,} could not be read in full."
        if self.with_gaps:
            said += f" {self.with_gaps:,} stored only some steps, so nodes, edges and loops are undercounted."
        return f"{said} It has stopped: {self.fault}" if self.fault else said


class ThreadPage(Record):
    threads: tuple[ListedThread, ...]
    has_more: bool = False
    has_other_graphs: bool = False
    """Some thread that has been listed or opened so far is another graph's."""
    coverage: Coverage | None = None
    """None where there is no search."""
    total: int | None = None
    """How many match, if that is known without more reading."""


class PageThreads(Request[ThreadPage]):
    """The graph's threads, newest first; with `others`, those of other graphs in the same store.

    A search does not wait for the index to fill, and `Pulse.listing` changes while it does.
    """

    limit: int
    offset: int = 0
    search: str = ""
    others: bool = False


class NewestThread(Request[str | None]):
    pass


class FindThread(Request[str]):
    """The exact id of a thread, from one that a person typed."""

    name: str


class FindSnapshot(Request[str]):
    """The whole id of a snapshot, from its end. With none, that of the snapshot which the thread opens on."""

    place: Place


class IsPaused(Request[bool]):
    place: Place


class Pulse(Record):
    listing: str
    """Changes when one of the newest threads does."""
    thread: str = ""
    """Changes when the thread does."""
    is_running: bool = False


class TakePulse(Request[Pulse]):
    """Cheap enough to poll."""

    thread: str | None
    newest: int
    with_index: bool = True
    """Whether `Pulse.listing` changes with the index too."""


class NameServices(Request[list[str]]):
    """The model and the search that a demo's thread uses, or that a new one would."""

    thread: str | None = None
    offline: bool = False


class AdoptThread(Request[None]):
    """Count a thread as the open graph's, whose code has changed past recognition."""

    thread: str


class RestoreBranch(Request[str]):
    """Bring back the branch that was deleted last, and give its tip."""

    thread: str


class AcceptEmptyStore(Request[None]):
    pass


class PermitTool(Request[None]):
    name: str
    is_allowed: bool = True
