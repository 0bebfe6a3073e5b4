"""Apply to source: what would be written to the app's store, and the confirmation."""

from forkpoint_ui.forms import fields, preview
from forkpoint_ui.markup import empty, note, tag
from forkpoint_ui.panes import bar, changes
from forkpoint_ui.panes.steps import title_of
from forkpoint_ui.session import Form, Session


def draw(session: Session, form: Form) -> None:
    snapshot = session.snapshot
    # Planned once, so that what is confirmed is what was shown.
    plan = session.memo("apply", (form, session.moves), snapshot.apply_to_source)
    steps = [
        tag(".line", tag("b", title_of(step)), tag("span.grow", step.summary)) for step in plan.steps[-30:]
    ]
    fields.say(
        "apply",
        note(
            f"This writes {plan.checkpoints:,} checkpoint{'s' * (plan.checkpoints != 1)} to "
            f"`{plan.destination}`. Your app continues from the last.",
            "warn",
        ),
        tag("h3", "Steps"),
        steps,
        tag("h3", "Changes to the thread's newest state"),
        changes.listing(session, plan.changes, snapshot.unpack) or empty("The state stays as it is."),
        tag("", "Next, for your app: ", tag("b", bar.next_text(snapshot.outermost))),
    )
    row = fields.actions()
    is_sure = row.checkbox("I want to change the source", key=form.key("sure"))
    if row.button("Apply to source", type="primary", key="confirm", disabled=not is_sure):
        plan.confirm()
        session.tell(f"Applied to `{plan.destination}`.", "good")
        preview.done(session, form)
