"""Apply to source: what would be written to the app's store, and the confirmation."""

from collections.abc import Iterator

import streamlit as st

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.applying import ApplyPlan, ConfirmApply, LastSteps, PlanApply
from forkpoint_ui.page.forms import fields, preview
from forkpoint_ui.page.markup import Child, empty, note, tag
from forkpoint_ui.page.panes import bar, values
from forkpoint_ui.page.panes.steps import title_of
from forkpoint_ui.page.session import Form, Session
from forkpoint_ui.wording import counted


def _steps(title: str, last: LastSteps) -> Iterator[Child]:
    yield tag("h3", title)
    if last.earlier:
        yield tag(".dim", f"{last.earlier:,} earlier, then:")
    for step in last.steps:
        yield tag(".line", tag("b", title_of(step)), tag("span.grow", step.summary))


def _content(plan: ApplyPlan) -> Iterator[Child]:
    kind = "encrypted checkpoint" if plan.is_encrypted else "checkpoint"
    yield note(
        f"This writes {counted(plan.checkpoints, kind)} to "
        f"`{plan.destination}`. Your app continues from the last. The long-term store is not written.",
        "warn",
    )
    yield [note(warning, "error") for warning in plan.warnings]
    yield tag("", "Next, for your app: ", tag("b", bar.next_text(plan.next)))
    if plan.calls:
        yield tag("h3", "Tool calls that your app will really make")
    for call in plan.calls:
        again = tag("span.dim", "already ran in this thread") if call.already_ran else None
        yield tag(".line", tag("b", call.name), tag("span.grow", call.arguments), again)
    yield from _steps("Steps", plan.steps)
    if plan.left_behind.steps:
        yield from _steps("Steps of your app that no longer count", plan.left_behind)
    yield tag("h3", "Changes to the thread's newest state")
    yield values.changes(plan.changes) or empty("The state stays as it is.")
    for subgraph, inner in plan.inner_changes:
        yield tag("h3", f"Changes inside {subgraph}")
        yield values.changes(inner)


def draw(session: Session, form: Form) -> None:
    # Planned once, so that what is confirmed is what was shown.
    key = form.key("plan", session.selection.moves)
    shown = st.session_state.get(key, "")
    plan = session.ask(PlanApply(session.place, shown, session.folds))
    st.session_state[key] = plan.handle
    fields.say("apply", _content(plan))
    row = fields.actions()
    is_sure = row.checkbox("I want to change the source", key=form.key("sure"))
    force = bool(plan.warnings) and row.checkbox("Apply despite the warning", key=form.key("force"))
    is_ready = is_sure and (force or not plan.warnings)
    if row.button("Apply to source", type="primary", key="confirm", disabled=not is_ready):
        if plan.handle != shown:
            raise ForkpointError("Nothing was written: the plan was worked out again. Read it, then apply.")
        session.ask(ConfirmApply(plan.handle, force))
        session.tell(f"Applied to `{plan.destination}`.", "good")
        preview.done(session, form)
