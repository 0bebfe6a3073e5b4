"""The selected snapshot's status, what can be done with it, and what the user should know first."""

from collections import Counter
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from forkpoint.service.requests.standing import Standing
from forkpoint_ui.page.markup import Child, button, note, prose, tag
from forkpoint_ui.page.panes import needs, questions, upcoming
from forkpoint_ui.page.panes.controls import Controls
from forkpoint_ui.page.panes.steps import heading_of, short_name
from forkpoint_ui.page.session import Session

_LISTED = 6


def next_text(nodes: Sequence[str]) -> str:
    counts = Counter(map(short_name, nodes))
    return ", ".join(f"{name} ×{count}" if count > 1 else name for name, count in counts.items()) or "nothing"


def _running(standing: Standing) -> Iterator[Markup]:
    status, step, due = standing.status, standing.position.step, standing.position.next
    if standing.has_runs:
        yield button("Stop", "stop", look="primary")
    if status == "running" or not due or standing.is_last_reply:
        return
    if standing.awaits_answer:
        yield button("Answer", "form", "answer", look="primary", key="c")
        return
    is_past = not standing.is_open or (status == "past" and not step.mark)
    verb = "Retry" if status == "failed" else "Replay" if is_past else "Continue"
    yield button(
        verb, "run", step.id, look="primary", key="c", title=f"Run from here: next is {next_text(due)}"
    )
    if status == "paused" and not standing.questions.shown:
        yield button("Decline", "decline", title="Run nothing, and leave the thread paused")
    yield button("Step", "step", step.id, key="s", title="Run one step")


def _replay_all(snapshot_id: str, look: str = "") -> Markup:
    return button("Replay all", "replay_all", snapshot_id, look=look, title="Run finished tasks again too")


def _menu(standing: Standing, controls: Controls) -> Iterator[Markup]:
    step = standing.position.step
    if controls.can_run:
        yield button("Go to a node", "form", "goto", key="g")
        yield button("Send new input", "form", "input", key="i")
        yield button("Breakpoints and context", "form", "options", key="o")
    if controls.can_run and standing.position.next:
        yield _replay_all(step.id)
        yield button("Repeat many times", "form", "repeat")
    if controls.can_run:
        yield button("Bisect: find the deciding step", "form", "bisect", key="h")
        yield button("Check many threads", "form", "check")
    yield button("Compare branches", "compare", key="b")
    yield button("Use as the diff base", "baseline", step.id, title="Or shift-click a step")
    yield button("Note or branch name", "form", "note", key="m")
    if controls.can_run and step.kind == "loop":
        yield button("Save as test", "form", "test", key="t")
    if controls.can_run and step.ours and controls.graph.can_apply:
        yield button("Apply to source", "form", "apply")
    if step.ours:
        yield button("Delete this branch", "form", "delete branch")


def _actions(standing: Standing, controls: Controls) -> Iterator[Markup]:
    if controls.can_run:
        yield from _running(standing)
        yield button("Edit", "form", "edit", key="e", title="Set values exactly")
        yield button("Resume as node", "form", "resume", key="r", title="Give a node's output yourself")
    yield tag("details.menu", tag("summary", "More"), tag("", _menu(standing, controls)))


def _named(outer: Sequence[str], title: str, node: str) -> Child:
    inside = tag("span.dim.outer", f"{' › '.join(outer)} › ") if outer else None
    name = tag("b", title)
    return [
        inside,
        button(name, "node", node, look="quiet", key="v", title="The node's code") if node else name,
    ]


def _title(standing: Standing) -> Child:
    """What failed, or else the step that made the snapshot."""
    if standing.failures:
        first = standing.failures[0]
        return _named(first.names[:-1], short_name(first.names[-1]), first.node)
    step, path = standing.position.step, standing.position.path
    node = ":".join((*path, step.nodes[0])) if step.kind == "loop" and step.nodes else ""
    return _named(step.agents, heading_of(step), node)


def _state(standing: Standing) -> tuple[str, str]:
    """The status, and a few words after it."""
    if standing.is_last_reply:
        return "done", "only middleware ran after this"
    is_plain = standing.status in ("past", "done", "failed", "ready") or not standing.detail
    return standing.status, f"next: {next_text(standing.position.next)}" if is_plain else standing.detail


def heading(standing: Standing) -> Markup:
    status, detail = _state(standing)
    badge = tag(f"span.badge.{status}", status) if status != "past" else None
    look = ".grow.title.whole-line" if standing.failures else ".grow.title"
    return tag(look, _title(standing), " ", badge, " ", tag("span.dim.detail", detail), title=detail)


def bar(standing: Standing, controls: Controls) -> Markup:
    return tag(".bar.line.wrap", heading(standing), _actions(standing, controls))


def general(session: Session) -> Iterator[Child]:
    """What holds whichever snapshot is selected."""
    if session.notice:
        kind, text = session.notice
        yield tag(
            f".note.line.{kind}",
            tag("span", prose(text)),
            button("Undo", "undo", look="link") if kind == "undoable" else None,
            button("×", "dismiss", look="quiet", title="Dismiss"),
            role="alert",
        )
    if (graph := session.graph_facts).load_error:
        yield note([prose(graph.load_error), tag("pre", graph.load_traceback)], "error")


def for_runs(controls: Controls) -> Child:
    """The breakpoints and the allowed tools, each of which a click removes."""
    points = controls.breakpoints
    kinds = (
        ("before", points.before),
        ("after", points.after),
        ("recorded", points.recorded),
        ("when", [points.when]),
    )
    chips = [
        button(f"{kind} {subject} ×", "breakpoint", f"{kind} {subject}", look="badge.error", title="Remove")
        for kind, subjects in kinds
        for subject in sorted(filter(None, subjects))
    ]
    chips += [
        button(f"allow {name} ×", "disallow", name, look="badge.paused", title="Pause before new calls again")
        for name in controls.graph.allowed_tools
    ]
    return tag("p.line.wrap", tag("span.dim", "For runs:"), chips) if chips else None


def _traceback(standing: Standing) -> Markup | None:
    if not standing.traceback:
        return None
    summary = tag("summary", prose(standing.raised_at or "Traceback"), title="The whole traceback")
    return tag("details.traceback", summary, tag("pre", standing.traceback))


def _errors(standing: Standing) -> Iterator[Markup]:
    """A run keeps the traceback of only one error, so where several tasks failed it stands apart."""
    here, failures = standing.position.step.id, standing.failures
    traceback = _traceback(standing)
    for each in failures:
        is_named = len(failures) > 1 or each.snapshot != here
        name = button(" › ".join(each.names), "jump", each.snapshot, look="link", title="Select its step")
        said = [[name, " raised "] if is_named else None, tag("b", each.error)]
        yield note([said, traceback if len(failures) == 1 else None], "error")
    if standing.error and not failures:
        yield note([tag("b", standing.error), traceback], "error")
    elif traceback and len(failures) > 1:
        yield note(traceback, "error")


def banners(standing: Standing, controls: Controls) -> Iterator[Child]:
    snapshot_id, kept = standing.position.step.id, standing.kept
    yield needs.note_on(standing.lack)
    yield _errors(standing)
    asked = questions.banners(standing.questions, controls.can_run)
    due = upcoming.listing(standing.due, controls, snapshot_id)
    # The banners scroll in a low window, so what the main button acts on comes first.
    yield from (asked, due) if standing.awaits_answer else (due, asked)
    if kept and standing.status != "running":
        names = ", ".join(kept[:_LISTED]) + (", …" if len(kept) > _LISTED else "")
        yield note([f"Finished, and not run again from here: {names}. ", _replay_all(snapshot_id, "link")])
    for node in standing.missing_nodes:
        yield note(
            f"This snapshot is about to run `{node}`, which the graph no longer has. Use Go to a node.",
            "warn",
        )
    if standing.graph_doubt:
        yield note(f"{standing.graph_doubt} So this snapshot can only be read or replayed.", "warn")
    for key in standing.inexact:
        yield note(
            f"`{key}` is not exact without the graph: it is a DeltaChannel, shown as its writes appended.",
            "warn",
        )
    if standing.note:
        yield note([tag("b", "Note: "), standing.note])
