"""The selected snapshot's status, what can be done with it, and what the user should know first."""

from collections.abc import Iterator

from markupsafe import Markup

from forkpoint import NOTHING, Snapshot, brief, reviews
from forkpoint_ui.page.markup import Child, button, note, prose, tag
from forkpoint_ui.page.panes import needs, upcoming
from forkpoint_ui.page.panes.steps import node_name, title_of
from forkpoint_ui.page.session import Session

_LISTED = 6


def next_text(snapshot: Snapshot) -> str:
    due = snapshot.next
    named = [
        f"{node_name(n)} ×{due.count(n)}" if due.count(n) > 1 else node_name(n) for n in dict.fromkeys(due)
    ]
    return ", ".join(named) or "nothing"


def _running(snapshot: Snapshot, status: str) -> Iterator[Markup]:
    questions = snapshot.questions
    if snapshot.thread.runs():
        yield button("Stop", "stop", look="primary")
    if status == "running" or not snapshot.next:
        return
    if any(question.pending and not question.stale for question in questions):
        yield button("Answer", "form", "answer", look="primary", key="c")
        return
    is_past = not snapshot.is_open or (status == "past" and not snapshot.step.mark)
    verb = "Retry" if status == "failed" else "Replay" if is_past else "Continue"
    yield button(
        verb,
        "run",
        snapshot.id,
        look="primary",
        key="c",
        title=f"Run from here: next is {next_text(snapshot)}",
    )
    if status == "paused" and not questions:
        yield button("Decline", "decline", title="Run nothing, and leave the thread paused")
    yield button("Step", "step", snapshot.id, key="s", title="Run one step")


def _replay_all(snapshot: Snapshot, **look: str) -> Markup:
    return button("Replay all", "replay_all", snapshot.id, title="Run finished tasks again too", **look)


def _actions(session: Session, snapshot: Snapshot, status: str) -> Iterator[Markup]:
    debugger, step = session.debugger, snapshot.step
    menu = [
        button("Compare branches", "compare", key="b"),
        button("Use as the diff base", "baseline", snapshot.id, title="Or shift-click a step"),
        button("Note or branch name", "form", "note", key="m"),
    ]
    if needs.can_run(session):
        yield from _running(snapshot, status)
        yield button("Edit", "form", "edit", key="e", title="Set values exactly")
        yield button("Resume as node", "form", "resume", key="r", title="Give a node's output yourself")
        menu = [
            button("Go to a node", "form", "goto", key="g"),
            button("Send new input", "form", "input", key="i"),
            button("Breakpoints and context", "form", "options", key="o"),
            *[_replay_all(snapshot)] * bool(snapshot.next),
            *[button("Repeat many times", "form", "repeat")] * bool(snapshot.next),
            *menu,
            *[button("Save as test", "form", "test", key="t")] * (step.kind == "loop"),
            *[button("Apply to source", "form", "apply")] * (step.ours and debugger.can_apply),
        ]
    menu += [button("Delete this branch", "form", "delete branch")] * step.ours
    yield tag("details.menu", tag("summary", "More"), tag("", menu))


def bar(session: Session, snapshot: Snapshot) -> Markup:
    status, step = snapshot.status, snapshot.step
    inside = tag("span.dim", f"{' › '.join(snapshot.path)} › ") if snapshot.path else None
    is_plain = status.name in ("past", "done", "failed", "ready") or not status.detail
    detail = f"next: {next_text(snapshot)}" if is_plain else status.detail
    badge = tag(f"span.badge.{status.name}", status.name) if status.name != "past" else None
    title: Child = tag("b", title_of(step))
    if step.kind == "loop" and step.nodes:
        title = button(
            title,
            "node",
            ":".join((*snapshot.path, step.nodes[0])),
            look="quiet",
            key="v",
            title="The node's code",
        )
    said = tag("span.grow", inside, title, " ", badge, " ", tag("span.dim", detail), title=detail)
    return tag(".bar.line.wrap", said, _actions(session, snapshot, status.name))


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
    if error := session.debugger.load_error:
        yield note([prose(str(error)), tag("pre", error.traceback)], "error")


def _breakpoints(session: Session) -> Child:
    points = session.breakpoints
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
        for name in session.debugger.allowed_tools
    ]
    return tag("p.line.wrap", tag("span.dim", "For runs:"), chips) if chips else None


def banners(session: Session, snapshot: Snapshot) -> Iterator[Child]:
    yield _breakpoints(session)
    yield from needs.banners(session, snapshot)
    if error := snapshot.error:
        yield note([tag("b", error[:2000]), tag("pre", snapshot.traceback)], "error")
    for question in snapshot.questions[:_LISTED]:
        asked = ", ".join(f"{review.name}({brief(review.args, 80)})" for review in reviews(question))
        text = asked or ("an earlier question" if question.value is NOTHING else brief(question.value, 300))
        answered = f" Answered: {brief(question.answer, 120)} " if question.answer is not NOTHING else " "
        again = (
            button("Answer differently", "form", "answer", look="link")
            if not question.pending and needs.can_run(session)
            else None
        )
        stale = "It asked this before your change: Continue asks again." if question.stale else None
        whose = tag("p.dim", prose(question.note)) if question.note else None
        yield note(
            [tag("b", question.node), " asks: ", text, answered, again, stale, whose],
            "warn" if question.pending else "info",
        )
    if session.debugger.has_graph and (kept := snapshot.kept) and snapshot.status.name != "running":
        names = ", ".join(kept[:_LISTED]) + (", …" if len(kept) > _LISTED else "")
        yield note([f"Finished, and not run again from here: {names}. ", _replay_all(snapshot, look="link")])
    yield from upcoming.listing(session, snapshot)
    for node in snapshot.missing_nodes:
        yield note(
            f"This snapshot is about to run `{node}`, which the graph no longer has. Use Go to a node.",
            "warn",
        )
    if snapshot.path and session.debugger.has_graph and (doubt := snapshot.graph_doubt):
        yield note(prose(f"{doubt} So this snapshot can only be read or replayed."), "warn")
    for key in snapshot.inexact:
        yield note(
            f"`{key}` is not exact without the graph: it is a DeltaChannel, shown as its writes appended.",
            "warn",
        )
    if text := snapshot.note:
        yield note([tag("b", "Note: "), text])
