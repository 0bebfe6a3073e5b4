"""The passing tabs that lead to other steps: a search, a value's history, and a node."""

from collections.abc import Collection, Iterator

from markupsafe import Markup

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Place
from forkpoint.service.requests.finding import (
    BlameValue,
    Findings,
    SearchSteps,
    ValueHistory,
)
from forkpoint_ui.page.markup import Child, button, join, more, note, tag
from forkpoint_ui.page.panes.controls import Controls
from forkpoint_ui.page.panes.steps import link
from forkpoint_ui.page.session import Session
from forkpoint_ui.wording import counted

_STEPS = 40
_REVISIONS = 20


def _switch(label: str, act: str, argument: str, *, is_on: bool, title: str = "") -> Markup:
    return button(label, act, argument, look="on" if is_on else "", title=title)


def _kinds(current: str) -> Iterator[Markup]:
    for kind in ("text", "condition"):
        yield _switch(kind.capitalize(), "search_as", kind, is_on=kind == current)


def _condition_tools(text: str, controls: Controls, pins: Collection[str]) -> Iterator[Markup]:
    yield button("Jump to where it became true", "became_true", text, look="primary")
    yield _switch("Pin", "pin", text, is_on=text in pins, title="Show its value on the timeline")
    yield _switch("Pause runs on it", "breakpoint", f"when {text}", is_on=controls.breakpoints.when == text)


def hits(found: Findings, kind: str, selected: str, tools: Child = None) -> Markup:
    count = len(found.ids)
    verb = "where it holds" if kind == "condition" else f"that {'brings' if count == 1 else 'bring'} it in"
    return join(
        tag(".line.wrap", _kinds(kind), tag("span.grow"), tools),
        tag("h3", f"{counted(count, 'step')} {verb}"),
        (note(doubt, "warn") for doubt in found.doubts),
        (link(each.step, each.text, selected) for each in found.first),
        more("hits", count - len(found.first)),
    )


def revisions(history: ValueHistory, path: str, selected: str) -> Markup:
    rows = [tag("", "The steps that wrote ", tag("code", path), " on this branch, newest first."), tag("p")]
    for each in history.revisions:
        rows.append(link(each.step, tag("code", each.text), selected))
        if each.inner:
            rows.append(tag(".tree", tag(".tree", link(each.inner, "inside the subgraph", selected))))
    if history.has_more:
        rows.append(button("Show earlier changes", "more", "blame", look="link.more"))
    return join(rows)


def _found(session: Session) -> Findings:
    kind, text = session.inspecting.query
    return session.recall(SearchSteps(session.place.thread, kind, text, session.folds.window("hits", _STEPS)))


def hit_ids(session: Session) -> set[str]:
    try:
        return {*_found(session).ids} if session.inspecting.query else set()
    except ForkpointError:
        # The search's own tab says what is wrong.
        return set()


def draw_search(session: Session) -> Markup:
    kind, text = session.inspecting.query
    try:
        found = _found(session)
    except ForkpointError as error:
        return join(tag(".line", _kinds(kind)), tag("p"), note(str(error), "error"))
    tools = _condition_tools(text, Controls.of(session), session.browsing.pins)
    return hits(found, kind, session.selected, tools if kind == "condition" else None)


def draw_blame(session: Session) -> Markup:
    _, path, start = session.inspecting.view
    request = BlameValue(Place(session.place.thread, start), path, session.folds.window("blame", _REVISIONS))
    return revisions(session.recall(request), path, session.selected)
