"""The open graph, its threads, and what can be done to a thread as a whole."""

from forkpoint.graphs import schema
from forkpoint.service.requests.threads import (
    DescribeGraph,
    DescribeThread,
    ForeignThread,
    GraphFacts,
    Lack,
    ThreadFacts,
    WhatLacks,
)
from forkpoint.service.service import Service, handles
from forkpoint.travel.settings import Lacking
from forkpoint.workspace import trash


@handles
def describe_graph(service: Service, request: DescribeGraph) -> GraphFacts:
    opened = service.opened
    program, error = opened.loaded.program, opened.loaded.error
    source, export = opened.source, opened.export
    inputs = schema.input_fields(program.graph) if program else ()
    return GraphFacts(
        has_graph=program is not None,
        nodes=tuple(dict.fromkeys(node for each in opened.programs for node in each.nodes)),
        takes_messages=any(field.kind == "messages" for field in inputs),
        load_error=str(error or ""),
        load_traceback=error.traceback if error else "",
        source_label=source.label if source else export.name if export else "",
        can_apply=bool(source and source.is_writable),
        allowed_tools=tuple(sorted(opened.allowed_tools())),
    )


@handles
def describe_thread(service: Service, request: DescribeThread) -> ThreadFacts:
    opened, thread = service.opened, request.thread
    has_steps = bool(opened.history(thread, is_urgent=True).ledger.ordered())
    other = opened.other_graph(thread)
    return ThreadFacts(
        has_steps=has_steps,
        foreign=ForeignThread(str(other), other.name or "") if other else None,
        can_undo_delete=trash.last(opened.workspace, thread) is not None,
    )


def lack_record(lacking: Lacking) -> Lack | None:
    if not lacking:
        return None
    has_values = bool(lacking.context or lacking.configurable)
    return Lack(str(lacking), has_values=has_values, has_store=lacking.store)


@handles
def what_lacks(service: Service, request: WhatLacks) -> Lack | None:
    return lack_record(service.opened.settings(request.place.thread, service.point(request.place)).lacking)
