"""The open graph, its threads, and what can be done to a thread as a whole."""

from forkpoint.service.records import Place, Record, Request


class GraphFacts(Record):
    has_graph: bool = True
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
