"""Apply to source: what would be written to the app's store, and the confirmation."""

from collections.abc import Iterator, Sequence

from forkpoint import Application, Step, brief
from forkpoint_ui.page.forms import fields, preview
from forkpoint_ui.page.markup import Child, empty, note, tag
from forkpoint_ui.page.panes import bar, changes
from forkpoint_ui.page.panes.steps import title_of
from forkpoint_ui.page.session import Form, Session

_STEPS_SHOWN = 30


def _steps(title: str, steps: Sequence[Step]) -> Iterator[Child]:
    yield tag("h3", title)
    if len(steps) > _STEPS_SHOWN:
        yield tag(".dim", f"{len(steps) - _STEPS_SHOWN:,} earlier, then:")
    for step in steps[-_STEPS_SHOWN:]:
        yield tag(".line", tag("b", title_of(step)), tag("span.grow", step.summary))


def _content(session: Session, plan: Application) -> Iterator[Child]:
    snapshot = session.snapshot
    kind = "encrypted checkpoint" if plan.is_encrypted else "checkpoint"
    yield note(
        f"This writes {plan.checkpoints:,} {kind}{'' if plan.checkpoints == 1 else 's'} to "
        f"`{plan.destination}`. Your app continues from the last. The long-term store is not written.",
        "warn",
    )
    yield [note(warning, "error") for warning in plan.warnings]
    yield tag("", "Next, for your app: ", tag("b", bar.next_text(snapshot.outermost)))
    if calls := snapshot.outermost.upcoming_calls():
        yield tag("h3", "Tool calls that your app will really make")
    for each in calls:
        again = tag("span.dim", "already ran in this thread") if each.already_ran else None
        yield tag(".line", tag("b", each.call.name), tag("span.grow", brief(each.call.args, 200)), again)
    yield from _steps("Steps", plan.steps)
    if plan.left_behind:
        yield from _steps("Steps of your app that no longer count", plan.left_behind)
    yield tag("h3", "Changes to the thread's newest state")
    yield changes.listing(session, plan.changes, snapshot.unpack) or empty("The state stays as it is.")
    for subgraph, inner in plan.inner_changes.items():
        yield tag("h3", f"Changes inside {subgraph}")
        yield changes.listing(session, inner, snapshot.unpack)


def draw(session: Session, form: Form) -> None:
    # Planned once, so that what is confirmed is what was shown.
    plan = session.memo("apply", (form, session.moves), session.snapshot.apply_to_source)
    fields.say("apply", _content(session, plan))
    row = fields.actions()
    is_sure = row.checkbox("I want to change the source", key=form.key("sure"))
    force = bool(plan.warnings) and row.checkbox("Apply despite the warning", key=form.key("force"))
    is_ready = is_sure and (force or not plan.warnings)
    if row.button("Apply to source", type="primary", key="confirm", disabled=not is_ready):
        plan.confirm(force=force)
        session.tell(f"Applied to `{plan.destination}`.", "good")
        preview.done(session, form)
