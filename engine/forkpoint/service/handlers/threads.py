"""The open graph, its threads, and what can be done to a thread as a whole."""

import hashlib

from forkpoint.api.thread import Thread
from forkpoint.demos.services import Services
from forkpoint.graphs import schema
from forkpoint.history import status
from forkpoint.index.selection import Selection, find, needs_index
from forkpoint.opening.listing import has_seen_other_graphs
from forkpoint.service.handlers.focus import focused
from forkpoint.service.records import Place
from forkpoint.service.requests.threads import (
    AcceptEmptyStore,
    AdoptThread,
    DescribeGraph,
    DescribeThread,
    FindSnapshot,
    FindThread,
    ForeignThread,
    GraphFacts,
    IsPaused,
    Lack,
    ListedThread,
    NameServices,
    NewestThread,
    PageThreads,
    PermitTool,
    Pulse,
    RestoreBranch,
    TakePulse,
    ThreadFacts,
    ThreadPage,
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
    return Lack(lacking.text(most=4), has_values=has_values, has_store=lacking.store)


@handles
def what_lacks(service: Service, request: WhatLacks) -> Lack | None:
    return lack_record(service.opened.settings(request.place.thread, service.point(request.place)).lacking)


def _listed(thread: Thread) -> ListedThread:
    overview = thread.overview()
    return ListedThread(
        id=thread.id,
        status=overview.status,
        title=overview.title,
        local=overview.local,
        updated=thread.updated,
        failure=overview.failure,
    )


@handles
def page_threads(service: Service, request: PageThreads) -> ThreadPage:
    opened, offset, limit = service.opened, request.offset, request.limit
    coverage = total = None
    if needs_index(request.search):
        selection = Selection(opened, request.search, wait=False, others=request.others)
        heads, coverage = selection.heads(offset, limit + 1), selection.coverage
        total = selection.count() if selection.is_counted_quickly else None
    else:
        heads = find(opened, request.search, offset=offset, limit=limit + 1, others=request.others)
    if total is None and request.search.strip() and len(heads) <= limit and (heads or not offset):
        total = offset + len(heads)
    return ThreadPage(
        threads=tuple(_listed(Thread(opened, *head)) for head in heads[:limit]),
        has_more=len(heads) > limit,
        has_other_graphs=has_seen_other_graphs(opened),
        coverage=coverage,
        total=total,
    )


@handles
def newest_thread(service: Service, request: NewestThread) -> str | None:
    return next((thread.id for thread in service.debugger.threads(limit=1)), None)


@handles
def find_thread(service: Service, request: FindThread) -> str:
    return service.debugger.thread(request.name).id


@handles
def find_snapshot(service: Service, request: FindSnapshot) -> str:
    snapshot = service.snapshot(request.place)
    return (snapshot if request.place.snapshot else focused(snapshot)).id


@handles
def is_paused(service: Service, request: IsPaused) -> bool:
    return status.status(service.point(request.place)).name == "paused"


def _digest(revision: object) -> str:
    return hashlib.blake2b(ascii(revision).encode(), digest_size=12).hexdigest()


@handles
def take_pulse(service: Service, request: TakePulse) -> Pulse:
    listing = _digest((service.poll.listing(request.newest), request.with_index and service.poll.index()))
    if request.thread is None:
        return Pulse(listing)
    is_running = request.thread in service.opened.runs.copy().values()
    return Pulse(listing, _digest(service.poll.thread(request.thread)), is_running=is_running)


@handles
def name_services(service: Service, request: NameServices) -> list[str]:
    if request.offline:
        return [*Services().labels]
    defaults = service.opened.thread_settings.defaults
    settings = defaults if request.thread is None else service.snapshot(Place(request.thread)).settings()
    return [*Services.chosen(settings.configurable).labels]


@handles
def adopt_thread(service: Service, request: AdoptThread) -> None:
    service.opened.adopt(request.thread)


@handles
def restore_branch(service: Service, request: RestoreBranch) -> str:
    return service.thread(request.thread).undo_delete().id


@handles
def accept_empty_store(service: Service, request: AcceptEmptyStore) -> None:
    service.opened.accept_empty_store()


@handles
def permit_tool(service: Service, request: PermitTool) -> None:
    debugger = service.debugger
    (debugger.allow_tools if request.is_allowed else debugger.disallow_tools)([request.name])
